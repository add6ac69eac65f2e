//! Draws the thresholds of eight features at a time, and marks the rows that go right of each.

use bytemuck::cast;

use crate::data::cpu::unranked::{Unranked, greatest_up_to};
use crate::data::entry::Entry;
use crate::numeric::random::Key;
use crate::train::cart::cpu::lanes::{Floats, Ints, LANES, first, with_lanes};

/// The most groups of features that are read together.
pub(super) const MAX_GROUPS: usize = 4;
/// Several groups, or short rows, with more lanes of cells than this are read twice, and not kept.
const KEPT: usize = 1 << 15;
/// Each group reads this many rows before the next one does, which finds them in the cache.
const RUN: usize = 128;

/// One feature's cut.
#[derive(Clone, Copy, Default)]
pub(super) struct Drawn {
    pub feature: u32,
    pub varies: bool,
    pub threshold: f64,
    pub missing_left: bool,
    pub any_missing: bool,
    pub rows_right: u32,
}

#[derive(Default)]
pub(super) struct Marker {
    pub cuts: Vec<Drawn>,
    /// For each group and row, a bit for each feature whose cut sends the row right.
    pub rights: Vec<u8>,
    cells: Vec<Ints>,
}

/// What has been seen of each of eight features.
#[derive(Clone, Copy)]
struct Range {
    low: Floats,
    high: Floats,
    /// The greatest bits of a magnitude, which tell of NaN.
    bits: Ints,
}

impl Marker {
    /// Replaces the cuts by those of `features`, in the node with these `entries` and this `key`.
    pub fn mark(&mut self, x: &Unranked, entries: &[Entry], key: Key, features: &[u32]) {
        with_lanes(
            #[inline(always)]
            || self.mark_in_lanes(x, entries, key, features),
        );
    }

    #[inline(always)]
    fn mark_in_lanes(&mut self, x: &Unranked, entries: &[Entry], key: Key, features: &[u32]) {
        let (groups, rows) = (features.len().div_ceil(LANES), entries.len());
        let is_kept = groups * rows <= KEPT || groups == 1 && x.row_bytes() > size_of::<Ints>();
        let stride = if is_kept { rows } else { RUN };
        let cells = first(&mut self.cells, groups * stride);
        let (low, high) = (Floats::all(f32::INFINITY), Floats::all(f32::NEG_INFINITY));
        let mut ranges = [Range { low, high, bits: Ints::all(0) }; MAX_GROUPS];
        for (run, entries) in entries.chunks(RUN).enumerate() {
            for (group, features) in features.chunks(LANES).enumerate() {
                let start = group * stride + if is_kept { run * RUN } else { 0 };
                read(x, entries, features, &mut cells[start..], &mut ranges[group]);
            }
        }

        self.cuts.clear();
        let mut limits = [[Ints::all(0); 2]; MAX_GROUPS];
        for ((features, range), limits) in features.chunks(LANES).zip(&ranges).zip(&mut limits) {
            let [lows, highs]: [[f32; LANES]; 2] = cast([range.low, range.high]);
            let (missing, mut tops, mut missing_right) =
                (is_nan(range.bits).signs(), [0.0; LANES], 0);
            for (lane, &feature) in features.iter().enumerate() {
                // Adding zero turns -0.0 into 0.0.
                let (low, high) = (lows[lane] + 0.0, highs[lane] + 0.0);
                let (threshold, missing_left) = key.random_cut(feature, low, high);
                let (missing_left, any_missing) =
                    (missing_left & (low < high), missing >> lane & 1 == 1);
                let varies = (low < high) | (any_missing & (low == high));
                tops[lane] = greatest_up_to(threshold);
                missing_right |= i32::from(!missing_left) << lane;
                self.cuts.push(Drawn {
                    feature,
                    varies,
                    threshold,
                    missing_left,
                    any_missing,
                    rows_right: 0,
                });
            }
            let own_bit = Ints::all(missing_right) >> Ints::numbered() & Ints::all(1);
            *limits = [cast(tops), Ints::all(0) - own_bit];
        }

        let (rights, mut counts) =
            (first(&mut self.rights, groups * rows), [Ints::all(0); MAX_GROUPS]);
        for (run, entries) in entries.chunks(stride).enumerate() {
            for (group, features) in features.chunks(LANES).enumerate() {
                let cells = &mut cells[group * stride..][..entries.len()];
                if !is_kept {
                    read(x, entries, features, cells, &mut { ranges[group] });
                }
                let ([tops, missing_right], mut count) = (limits[group], counts[group]);
                for (&cells, right) in cells.iter().zip(&mut rights[group * rows + run * stride..])
                {
                    let is_right = cast::<_, Floats>(cells).above(cast(tops))
                        | (is_nan(cells) & missing_right);
                    (*right, count) = (is_right.signs() as u8, count - is_right);
                }
                counts[group] = count;
            }
        }
        let counts: [u32; MAX_GROUPS * LANES] = cast(counts);
        self.cuts.iter_mut().zip(counts).for_each(|(cut, count)| cut.rows_right = count);
    }
}

#[inline(always)]
fn is_nan(cells: Ints) -> Ints {
    (cells & Ints::all(i32::MAX)).above(Floats::all(f32::INFINITY).bits())
}

/// Copies each entry's cells in up to eight `features`, and widens `range` by them.
#[inline(always)]
fn read(x: &Unranked, entries: &[Entry], features: &[u32], cells: &mut [Ints], range: &mut Range) {
    if !x.is_f32() {
        return read_with(entries, cells, range, |row| {
            let mut own = [0.0; LANES];
            own.iter_mut().zip(features).for_each(|(own, &at)| *own = x.cell(row as usize, at));
            cast(own)
        });
    }
    let mut offsets = [0; LANES];
    for (lane, offset) in offsets.iter_mut().enumerate() {
        *offset = x.offset_of(features[lane.min(features.len() - 1)]);
    }
    let are_adjacent =
        (1..LANES).fold(true, |all, lane| all & (offsets[lane] == offsets[0] + 4 * lane as isize));
    // SAFETY: the cells are `f32`, an entry's row is one of the matrix, and each offset is that of a feature.
    unsafe {
        let cell =
            |row: u32, lane: usize| x.row(row).offset(offsets[lane]).cast::<i32>().read_unaligned();
        match features.len() {
            _ if are_adjacent => read_with(entries, cells, range, |row| {
                x.row(row).offset(offsets[0]).cast::<[i32; LANES]>().read_unaligned()
            }),
            ..=2 => read_with(entries, cells, range, |row| {
                [cell(row, 0), cell(row, 1), 0, 0, 0, 0, 0, 0]
            }),
            3..=5 => read_with(entries, cells, range, |row| {
                [cell(row, 0), cell(row, 1), cell(row, 2), cell(row, 3), cell(row, 4), 0, 0, 0]
            }),
            _ => {
                read_with(entries, cells, range, |row| std::array::from_fn(|lane| cell(row, lane)))
            }
        }
    }
}

#[inline(always)]
fn read_with(
    entries: &[Entry],
    cells: &mut [Ints],
    range: &mut Range,
    cells_of: impl Fn(u32) -> [i32; LANES],
) {
    let Range { mut low, mut high, mut bits } = *range;
    for (entry, cells) in entries.iter().zip(cells) {
        *cells = Ints::new(cells_of(entry.row));
        let own: Floats = cast(*cells);
        (low, high, bits) = (own.min(low), own.max(high), bits.max(*cells & Ints::all(i32::MAX)));
    }
    *range = Range { low, high, bits };
}
