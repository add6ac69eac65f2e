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

/// Not a power of two, which would put all of a row's tiles in one set of the cache.
const TILE_STRIDE: usize = BLOCK_ROWS + 16;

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
    fn of(&self, row: u32) -> &Slope {
        &self.all[place(self.width, row as usize, self.score)]
    }
}

/// Rows on their way into a histogram. While one block of them is counted, the next is fetched.
#[derive(Default)]
pub(super) struct Block {
    /// What each row adds, in whole numbers.
    terms: Vec<[i64; 2]>,
    /// Their bins in one tile after another, [`TILE_STRIDE`] apart.
    bins: Vec<[u8; TILE]>,
    next_rows: Vec<u32>,
}

/// Where rows are fetched from.
#[derive(Clone, Copy)]
struct Source<'a> {
    /// A row's bins are `stride` tiles after those of the row before.
    bins: &'a [[u8; TILE]],
    stride: usize,
    slopes: Slopes<'a>,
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
        let bins = &table.by_row.as_chunks().0[first_tile..];
        let source = Source { bins, stride: table.bundles.len() / TILE, slopes };
        bytemuck::fill_zeroes(tiles);
        self.bins.resize(tiles.len() * TILE_STRIDE, [0; TILE]);
        for part in parts {
            let first = (part.shard * lists.shard_rows) as u32;
            for rows in lists.rows(part).chunks(BLOCK_ROWS / 2) {
                self.next_rows.extend(rows.iter().map(|&row| first + u32::from(row)));
                if self.next_rows.len() >= BLOCK_ROWS / 2 {
                    self.advance(source, tiles);
                }
            }
        }
        self.advance(source, tiles);
        self.advance(source, tiles);
    }

    /// Counts this block, and makes the next rows the block.
    fn advance(&mut self, source: Source, tiles: &mut [Tile]) {
        vectorized(
            #[inline(always)]
            || self.add_to(tiles, source),
        );
        let Source { bins, stride, slopes } = source;
        // SAFETY: the units were chosen so that the sum of all slopes is finite, and below 2^63.
        let whole = |x: f64| unsafe { x.to_int_unchecked::<i64>() };
        let Units { gradient, hessian, .. } = *slopes.units;
        let slopes = self.next_rows.iter().map(|&row| slopes.of(row));
        self.terms.clear();
        self.terms
            .extend(slopes.map(|slope| [whole(slope[0] * gradient), whole(slope[1] * hessian)]));
        for (at, &row) in self.next_rows.iter().enumerate() {
            let tiles = self.bins[at..].iter_mut().step_by(TILE_STRIDE);
            tiles.zip(&bins[row as usize * stride..]).for_each(|(own, bins)| *own = *bins);
        }
        self.next_rows.clear();
    }

    #[inline(always)]
    fn add_to(&self, tiles: &mut [Tile], source: Source) {
        const RUN: usize = 32;
        // If the compiler saw these two numbers, it would add a cell in two instructions.
        let (count, [one, zero]) = (tiles.len(), std::hint::black_box([1, 0]));
        let mut ahead = self.next_rows.chunks(RUN.div_ceil(count));
        for (tile, bins) in tiles.iter_mut().zip(self.bins.chunks(TILE_STRIDE)) {
            for (bins, terms) in bins.chunks(RUN).zip(self.terms.chunks(RUN)) {
                for &row in ahead.next().unwrap_or_default() {
                    let first = source.bins.as_ptr().wrapping_add(row as usize * source.stride);
                    (0..count).step_by(64 / TILE).for_each(|at| prefetch(first.wrapping_add(at)));
                    prefetch(first.wrapping_add(count - 1));
                    prefetch(source.slopes.of(row));
                }
                for (&bins, &[gradient, hessian]) in bins.iter().zip(terms) {
                    for (bundle, bin) in tile.iter_mut().zip(bins) {
                        bundle[usize::from(bin)].add(Cell([gradient, hessian, one, zero]));
                    }
                }
            }
        }
    }
}
