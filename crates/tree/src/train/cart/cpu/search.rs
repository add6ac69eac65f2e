//! One task: the best cut of one node on one feature.

use super::bins::{Bin, Bins};
use super::cut::{Cut, Found, Limits, Searcher};
use super::measure::Measure;
use super::order::{Method, Orderer};
use super::tallies::{Corners, Tally};
use crate::data::cpu::columns::Columns;
use crate::data::cpu::sparse::Directory;
use crate::data::cpu::unranked::Unranked;
use crate::data::entry::Entry;
use crate::numeric::fixed::bit_length;
use crate::numeric::lanes::vectorized;
use crate::numeric::random::Key;
use crate::numeric::sort::{Sorter, item, keep, key_of, place_of};
use crate::runtime::control::Control;
use crate::runtime::pages::prefetch;
use crate::train::cart::params::Splitter;

/// What every task of one node shares.
pub(crate) struct Search<'a, T> {
    pub columns: Columns<'a>,
    pub entries: &'a [Entry],
    /// Of the entries, if the columns are sparse.
    pub directory: &'a Directory,
    pub measure: &'a Measure,
    pub tally: &'a T,
    pub key: Key,
    pub splitter: Splitter,
    pub limits: Limits,
    pub monotonic: &'a [i8],
    pub categorical: &'a [u32],
    pub method: Method,
    /// What constrained children may predict.
    pub bounds: [f64; 2],
    pub control: &'a Control,
}

/// Memory that one task after another reuses.
#[derive(Default)]
pub(crate) struct Scratch<T: Tally> {
    pub items: Vec<u64>,
    sorter: Sorter,
    orderer: Orderer,
    bins: Bins<T>,
    left: T::Left,
}

/// The columns that are asked for together, if they are sparse or the node has few rows.
const AT_ONCE: usize = 8;
const FEW_ROWS: usize = 128;
/// The most ranks that are counted rather than sorted; their bins stay in the cache.
const MAX_BINS: usize = 1 << 14;
/// Counting beats sorting up to this many ranks for each row.
const RANKS_A_ROW: usize = 4;
/// From this many rows on, bins that hold several ranks are worth bounding.
const BOUNDED_ROWS: usize = 64;
/// Those bins take about 2^this rows each, up to 2^that bins.
const BIN_ROW_BITS: i32 = 3;
const MAX_BOUNDED_BIN_BITS: i32 = 10;

/// Which rows of a feature a sweep moves across, and where they stand.
#[derive(Clone, Copy)]
pub(crate) struct Pass {
    pub feature: u32,
    pub missing_left: bool,
    /// Whether the rows that have moved are those right of the cut.
    pub mirrored: bool,
    pub threshold: Option<f64>,
}

impl<T: Tally> Searcher for Search<'_, T> {
    type Scratch = Scratch<T>;

    fn at_once(&self) -> usize {
        if self.is_sparse() || self.keys_ahead().is_some() { AT_ONCE } else { 1 }
    }

    fn search(&self, features: &[u32], scratch: &mut Scratch<T>, found: &mut Found) {
        let Found { best, constants } = found;
        if self.is_sparse() && !self.directory.is_listed() {
            // Each of these reads needs the one before, and few are in the cache.
            features.iter().for_each(|&feature| self.columns.prefetch(feature));
            features.iter().for_each(|&own| self.columns.sparse(own).prefetch(self.directory));
        }
        for (at, &feature) in features.iter().enumerate() {
            if let Some((x, &next)) = self.keys_ahead().zip(features.get(at + 1)) {
                let offset = x.offset_of(next);
                self.entries
                    .iter()
                    .for_each(|own| prefetch(x.row(own.row).wrapping_offset(offset)));
            }
            if self.directory.lacks(feature) || !self.feature(feature, scratch, best) {
                constants.push(feature);
            }
        }
    }
}

impl<T: Tally> Search<'_, T> {
    fn is_sparse(&self) -> bool {
        matches!(self.columns, Columns::SparseKeys(_) | Columns::SparseRanks(_))
    }

    /// The matrix, if one feature's cells should be asked for while another is searched.
    #[inline]
    fn keys_ahead(&self) -> Option<&Unranked> {
        match self.columns {
            Columns::DenseKeys(x) if self.entries.len() <= FEW_ROWS => Some(x),
            _ => None,
        }
    }

    #[inline]
    fn is_categorical(&self, feature: u32) -> bool {
        self.categorical.binary_search(&feature).is_ok()
    }

    /// As a column's `gather`, into the scratch's items. Categories get their ranks in this node.
    #[inline]
    fn gather(&self, feature: u32, scratch: &mut Scratch<T>) -> (u32, u32) {
        let (column, items) = (&self.columns.get(feature), &mut scratch.items);
        let (low, high) = column.gather(self.entries, items);
        if low == high || !self.is_categorical(feature) {
            return (low, high);
        }
        let key = self.key.categories(feature);
        (0, scratch.orderer.reorder(self.method, key, self.measure, column, items))
    }

    /// Gives the node's rows items in the scratch, and returns the greatest rank. Those of a dense column
    /// are in order, and the zeros of a sparse one get none.
    pub fn gather_for_parting(&self, feature: u32, scratch: &mut Scratch<T>) -> u32 {
        match self.columns.get(feature).sparse() {
            None => self.gather(feature, scratch).1,
            Some(own) => own.gather(feature, self.entries, self.directory, &mut scratch.items).1,
        }
    }

    /// Improves `best` if `feature` can, and returns whether the feature varies within the node.
    fn feature(&self, feature: u32, scratch: &mut Scratch<T>, best: &mut Cut) -> bool {
        let column = &self.columns.get(feature);
        let Scratch { bins, left, .. } = scratch;
        let pass = Pass { feature, missing_left: false, mirrored: false, threshold: None };
        let has_fewer_parts = |ranks: usize, most: usize| {
            self.tally.channels().is_some_and(|channels| ranks * channels <= most.min(MAX_BINS))
        };
        if has_fewer_parts(column.top() as usize + 1, self.entries.len())
            && self.splitter == Splitter::Best
            && column.sparse().is_none()
            && !self.is_categorical(feature)
        {
            bins.count_column(self.tally, column, self.entries);
            self.sweep_bins(pass, bins, None, left, best);
            return bins.filled.len() > 1;
        }
        // A sparse column's zeros are left out: they are whatever has not been moved.
        let (low, high) = match column.sparse() {
            None => self.gather(feature, scratch),
            Some(sparse) => {
                sparse.gather(feature, self.entries, self.directory, &mut scratch.items)
            }
        };
        let Scratch { items, sorter, bins, left, .. } = scratch;
        if low == high {
            return false;
        }
        let zero = column.sparse().filter(|_| items.len() < self.entries.len()).map(|s| s.zero);
        if zero.is_some() && items.len() < self.limits.rows as usize {
            // The zeros stay together, and the other side would be too small.
            return true;
        }
        let ranks = (high - low) as usize + 1;
        let may_bound = items.len() >= BOUNDED_ROWS && zero.is_none() && high != column.missing();
        if self.splitter == Splitter::Random {
            self.draw(pass, items, [low, high], zero, left, best);
        } else if let Some(corners) = T::CORNERS
            && may_bound
            && ranks > items.len().min(MAX_BINS)
        {
            self.bound(pass, [low, high], corners, scratch, best);
        } else if has_fewer_parts(ranks, RANKS_A_ROW * items.len()) {
            bins.count(self.tally, items, [low, high], 0);
            self.sweep_bins(pass, bins, zero, left, best);
        } else {
            sorter.sort(items, low, high);
            self.tally.expect(left, items);
            self.sweep_all(pass, items, zero, |left, place| self.add(left, place), left, best);
        }
        true
    }

    #[inline(always)]
    fn sweep_bins(
        &self,
        pass: Pass,
        bins: &Bins<T>,
        zero: Option<u32>,
        buffer: &mut T::Left,
        best: &mut Cut,
    ) {
        self.sweep_all(
            pass,
            &bins.filled,
            zero,
            |left, place| bins.add(self.tally, self.measure, left, place),
            buffer,
            best,
        );
    }

    /// Moves one row left.
    #[inline]
    pub(super) fn add(&self, left: &mut T::Left, place: usize) -> u32 {
        self.tally.add(self.measure, left, self.tally.load(place));
        1
    }

    /// Sorts only the rows in bins that could hold a cut as good as the best that is known.
    fn bound(
        &self,
        pass: Pass,
        [low, high]: [u32; 2],
        corners: Corners<T::Load>,
        Scratch { items, sorter, bins, .. }: &mut Scratch<T>,
        best: &mut Cut,
    ) {
        let bin_bits = (bit_length(items.len() as u64) - BIN_ROW_BITS).min(MAX_BOUNDED_BIN_BITS);
        let shift = (bit_length((high - low).into()) - bin_bits).max(0) as u32;
        bins.count(self.tally, items, [low, high], shift);
        // A cut between bins has its true score, though not its true ranks.
        let (mut known, add_bin) =
            (*best, |left: &mut T::Left, place| bins.add(self.tally, self.measure, left, place));
        self.sweep(pass, Bin::default(), bins.filled.iter(), add_bin, &mut known);
        let Some(([low, high], ahead)) =
            bins.window(self.tally, self.measure, corners, known.score)
        else {
            return;
        };
        keep(items, |rank| rank.wrapping_sub(low) <= high - low);
        sorter.sort(items, low, high);
        self.sweep(pass, ahead, items.iter(), |left, place| self.add(left, place), best);
    }

    /// Tries every cut of the sorted `items`. `add` moves an item left and returns its rows.
    #[inline]
    fn sweep_all(
        &self,
        pass: Pass,
        items: &[u64],
        zero: Option<u32>,
        add: impl Fn(&mut T::Left, usize) -> u32 + Copy,
        buffer: &mut T::Left,
        best: &mut Cut,
    ) {
        let starting_with = |mut tally: T::Left, moved: &[u64]| {
            self.tally.clear(&mut tally);
            let rows = moved.iter().map(|&item| add(&mut tally, place_of(item))).sum();
            Bin { rows, sums: tally }
        };
        let below = |rank| items.split_at(items.partition_point(|&item| key_of(item) < rank));
        let start = starting_with(std::mem::take(buffer), &[]);
        if let Some(zero) = zero {
            let ((negative, positive), zeros) = (below(zero), [item(zero, 0)]);
            let used = self.sweep(pass, start, negative.iter().chain(&zeros), add, best);
            let (pass, falling) = (Pass { mirrored: true, ..pass }, positive.iter().rev());
            *buffer = self.sweep(pass, starting_with(used, &[]), falling.chain(&zeros), add, best);
            return;
        }
        *buffer = self.sweep(pass, start, up_to_last_cut(items), add, best);
        let missing = self.columns.get(pass.feature).missing();
        if key_of(items[items.len() - 1]) == missing {
            let (present, absent) = below(missing);
            let start = starting_with(std::mem::take(buffer), absent);
            *buffer = self.sweep(
                Pass { missing_left: true, ..pass },
                start,
                up_to_last_cut(present),
                add,
                best,
            );
        }
    }

    /// Moves `items` across after the rows in `start`, and scores each cut between two ranks.
    /// Returns the tally for reuse.
    #[inline(always)]
    fn sweep<'i>(
        &self,
        pass: Pass,
        start: Bin<T::Left>,
        items: impl Iterator<Item = &'i u64>,
        add: impl Fn(&mut T::Left, usize) -> u32,
        best: &mut Cut,
    ) -> T::Left {
        if !T::CHEAP {
            return self.sweep_here(pass, start, items, add, best);
        }
        // Without AVX, turning a sum into a float may wait for the last cut's division.
        vectorized(
            #[inline(always)]
            move || self.sweep_here(pass, start, items, add, best),
        )
    }

    #[inline(always)]
    fn sweep_here<'i>(
        &self,
        pass: Pass,
        start: Bin<T::Left>,
        mut items: impl Iterator<Item = &'i u64>,
        add: impl Fn(&mut T::Left, usize) -> u32,
        best: &mut Cut,
    ) -> T::Left {
        let Bin { mut rows, sums: mut left } = start;
        let Some(&(mut last)) = items.next() else { return left };
        for &next in items {
            rows += add(&mut left, place_of(last));
            // A slow sweep ends early on request. The fit then fails, and never uses its result.
            if !T::CHEAP
                && let Err(_stopped) = self.control.check()
            {
                break;
            }
            let differs = key_of(next) != key_of(last);
            if T::CHEAP || (differs && self.tally.may_reach(self.measure, &left, best.score)) {
                let score = self.tally.score(self.measure, &left);
                if std::hint::select_unpredictable(differs, score, f64::NAN) >= best.score {
                    self.consider(pass, score, &left, rows, [key_of(last), key_of(next)], best);
                }
            }
            last = next;
        }
        left
    }

    /// Makes the cut after `rows` rows the best, if it beats that and keeps the limits.
    #[inline(always)]
    pub(super) fn consider(
        &self,
        pass: Pass,
        score: f64,
        left: &T::Left,
        rows: u32,
        ranks: [u32; 2],
        best: &mut Cut,
    ) {
        if !self.limits.allow(self.measure, [rows, self.entries.len() as u32], T::weight(left)) {
            return;
        }
        let Pass { feature, missing_left, threshold, .. } = pass;
        let low = ranks[usize::from(pass.mirrored)];
        let mut cut = Cut { score, feature, low, missing_left, threshold, middle: 0.0 };
        if let Some(&sign) = self.monotonic.get(feature as usize).filter(|&&sign| sign != 0)
            && let Some(predictions) = self.tally.predictions(self.measure, left)
        {
            let scale = self.measure.scales[0];
            let [moved, rest] = predictions.map(|fixed| scale.origin + fixed / scale.factor);
            let (lower, upper) =
                if (sign > 0) != pass.mirrored { (moved, rest) } else { (rest, moved) };
            if !(self.bounds[0] <= lower && lower <= upper && upper <= self.bounds[1]) {
                return;
            }
            cut.middle = (lower + upper) / 2.0;
        }
        if cut.beats(best, self.key) {
            *best = cut;
        }
    }
}

/// The sorted `items` up to the first of the greatest rank, after which there is no cut.
#[inline(always)]
fn up_to_last_cut(items: &[u64]) -> std::slice::Iter<'_, u64> {
    let [.., before, last] = *items else { return items.iter() };
    if key_of(before) != key_of(last) {
        return items.iter();
    }
    items[..=items.partition_point(|&item| key_of(item) < key_of(last))].iter()
}
