//! Adds rows to a histogram.

use super::lists::{Lists, Part};
use super::table::{TILE, Table};
use crate::numeric::lanes::vectorized;
use crate::runtime::pages::prefetch;
use crate::train::boost::histogram::split::{BINS, Sums, Units};
use crate::train::boost::loss::Slope;
use crate::train::boost::rows::place;

/// The rows that pass through one tile after another.
const BLOCK_ROWS: usize = 2048;

/// [`Sums`], which one vector instruction adds.
#[derive(Clone, Copy, Default, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(super) struct Cell([i64; 4]);

impl Cell {
    #[inline(always)]
    pub fn sums(self) -> Sums {
        Sums { gradient: self.0[0], hessian: self.0[1], rows: self.0[2] }
    }

    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.0 = [0, 1, 2, 3].map(|at| self.0[at] + other.0[at]);
    }

    #[inline(always)]
    pub fn subtract(&mut self, other: Self) {
        self.0 = [0, 1, 2, 3].map(|at| self.0[at] - other.0[at]);
    }
}

/// The part of a histogram for one tile of bundles.
pub(super) type Tile = [[Cell; BINS]; TILE];

/// The slopes of one score.
#[derive(Clone, Copy)]
pub(super) struct Slopes<'a> {
    pub all: &'a [Slope],
    pub width: usize,
    pub score: usize,
    pub units: &'a Units,
}

impl Slopes<'_> {
    #[inline(always)]
    fn of(&self, row: usize) -> Cell {
        let [gradient, hessian] = self.all[place(self.width, row, self.score)];
        // SAFETY: the units were chosen so that the sum of all of them is finite, and below 2^63.
        let whole = |x: f64| unsafe { x.to_int_unchecked::<i64>() };
        Cell([whole(gradient * self.units.gradient), whole(hessian * self.units.hessian), 1, 0])
    }
}

/// Rows that are ready to be counted: what each adds, and where its bins start.
#[derive(Default)]
pub(super) struct Block {
    cells: Vec<Cell>,
    starts: Vec<usize>,
}

impl Block {
    /// Makes `tiles`, which start at number `first_tile`, the histogram of the rows in `parts`.
    pub fn count<'a>(
        &mut self,
        (table, lists, slopes): (&Table, &Lists, Slopes),
        parts: impl Iterator<Item = &'a Part>,
        first_tile: usize,
        tiles: &mut [Tile],
    ) {
        let (bins, stride) = (&table.by_row[first_tile * TILE..], table.bundles.len());
        bytemuck::fill_zeroes(tiles);
        vectorized(
            #[inline(always)]
            || {
                for part in parts {
                    let first = part.shard * lists.shard_rows;
                    for rows in lists.rows(part).chunks(BLOCK_ROWS / 2) {
                        let rows = rows.iter().map(|&row| first + usize::from(row));
                        self.starts.extend(rows.clone().map(|row| row * stride));
                        self.cells.extend(rows.map(|row| {
                            prefetch(bins.as_ptr().wrapping_add(row * stride));
                            slopes.of(row)
                        }));
                        if self.cells.len() > BLOCK_ROWS / 2 {
                            self.flush(bins, tiles);
                        }
                    }
                }
                self.flush(bins, tiles);
            },
        );
    }

    #[inline(always)]
    fn flush(&mut self, bins: &[u8], tiles: &mut [Tile]) {
        for (at, tile) in tiles.iter_mut().enumerate() {
            let bins = &bins[at * TILE..];
            for (&start, &cell) in self.starts.iter().zip(&self.cells) {
                let bins: &[u8; TILE] = bins[start..].first_chunk().expect("rows hold whole tiles");
                for (bundle, &bin) in tile.iter_mut().zip(bins) {
                    bundle[usize::from(bin)].add(cell);
                }
            }
        }
        self.starts.clear();
        self.cells.clear();
    }
}
