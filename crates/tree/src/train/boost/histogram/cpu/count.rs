//! Adds rows to a histogram.

use super::lists::{Lists, Part};
use super::table::{Bundle, TILE, Table};
use crate::numeric::lanes::vectorized;
use crate::runtime::pages::prefetch;
use crate::train::boost::histogram::split::{BINS, Sums, Units};
use crate::train::boost::loss::Slope;
use crate::train::boost::rows::place;

/// The rows that pass through one tile after another.
const BLOCK_ROWS: usize = 2048;

/// Not a power of two, which would put all of a row's tiles in one set of the cache.
const TILE_STRIDE: usize = BLOCK_ROWS + 16;

/// The rows that are counted between two requests for memory.
const RUN: usize = 64;

/// The tiles in a line of the cache.
const LINE_TILES: usize = 64 / TILE;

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
    pub units: Units,
}

impl Slopes<'_> {
    #[inline(always)]
    fn of(&self, row: u32) -> &Slope {
        &self.all[place(self.width, row as usize, self.score)]
    }

    /// What a row adds, in whole numbers.
    #[inline(always)]
    fn terms(&self, row: u32) -> [i64; 2] {
        // SAFETY: the units were chosen so that the sum of all slopes is finite, and below 2^63.
        let whole = |x: f64| unsafe { x.to_int_unchecked::<i64>() };
        let [gradient, hessian] = *self.of(row);
        [whole(gradient * self.units.gradient), whole(hessian * self.units.hessian)]
    }
}

/// Rows on their way into a histogram. While one block of them is counted, the next is fetched.
#[derive(Default)]
pub(super) struct Block {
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
    bundles: &'a [[Bundle; TILE]],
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
        let (bundles, stride) = (&table.bundles[first_tile * TILE..], table.bundles.len() / TILE);
        let source = Source { bins, stride, bundles: bundles.as_chunks().0, slopes };
        for (cells, bundle) in tiles.as_flattened_mut().iter_mut().zip(bundles) {
            bytemuck::fill_zeroes(&mut cells[..bundle.cells]);
        }
        if let [tile] = tiles {
            // Each row is read only once, so it is counted as it comes.
            return vectorized(
                #[inline(always)]
                move || {
                    for part in parts {
                        let first = (part.shard * lists.shard_rows) as u32;
                        let list = lists.rows(part);
                        let rows = list.iter().enumerate().map(|(at, &row)| {
                            let later = list[(at + RUN).min(list.len() - 1)];
                            prefetch(slopes.of(first + u32::from(later)));
                            let row = first + u32::from(row);
                            (bins[row as usize * stride], slopes.terms(row))
                        });
                        add_rows(tile, &source.bundles[0], rows);
                    }
                },
            );
        }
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
        let Source { bins, stride, slopes, .. } = source;
        self.terms.clear();
        self.terms.extend(self.next_rows.iter().map(move |&row| slopes.terms(row)));
        let blocks = self.bins.as_chunks_mut::<TILE_STRIDE>().0;
        for (at, &row) in (0..TILE_STRIDE).zip(&self.next_rows) {
            let bins = &bins[row as usize * stride..][..blocks.len()];
            blocks.iter_mut().zip(bins).for_each(|(block, bins)| block[at] = *bins);
        }
        self.next_rows.clear();
    }

    #[inline(always)]
    fn add_to(&self, tiles: &mut [Tile], source: Source) {
        let count = tiles.len();
        // The processor itself fetches short rows that lie close together.
        let span = self.next_rows.last().map_or(0, |last| last.abs_diff(self.next_rows[0]));
        let are_close = span as usize * source.stride <= LINE_TILES * self.next_rows.len();
        let mut ahead = self.next_rows.chunks(RUN.div_ceil(count));
        let bins = self.bins.chunks(TILE_STRIDE).zip(source.bundles);
        for (tile, (bins, bundles)) in tiles.iter_mut().zip(bins) {
            for (bins, terms) in bins.chunks(RUN).zip(self.terms.chunks(RUN)) {
                for &row in ahead.next().unwrap_or_default() {
                    prefetch(source.slopes.of(row));
                    if are_close {
                        continue;
                    }
                    let first = source.bins.as_ptr().wrapping_add(row as usize * source.stride);
                    (0..count).step_by(LINE_TILES).for_each(|at| prefetch(first.wrapping_add(at)));
                    prefetch(first.wrapping_add(count - 1));
                }
                add_rows(tile, bundles, bins.iter().copied().zip(terms.iter().copied()));
            }
        }
    }
}

/// Adds each row's terms to its bins, in those of the tile's `bundles` that have cells.
#[inline(always)]
fn add_rows(
    tile: &mut Tile,
    bundles: &[Bundle; TILE],
    rows: impl Iterator<Item = ([u8; TILE], [i64; 2])>,
) {
    // If the compiler saw these two numbers, it would add a cell in two instructions.
    let [one, zero] = std::hint::black_box([1, 0]);
    macro_rules! add_to_first {
        ($width:expr) => {
            for (bins, [gradient, hessian]) in rows {
                for (cells, bin) in tile[..$width].iter_mut().zip(bins) {
                    cells[usize::from(bin)].add(Cell([gradient, hessian, one, zero]));
                }
            }
        };
    }
    match bundles.each_ref().map(|bundle| bundle.cells) {
        [_, 0, ..] => add_to_first!(1),
        [_, _, 0, _] => add_to_first!(2),
        [.., 0] => add_to_first!(3),
        _ => add_to_first!(TILE),
    }
}
