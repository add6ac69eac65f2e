//! One task: the best cut of one node on one feature.

use super::measure::Measure;
use super::ranks::Column;
use super::sort::{Sorter, item, key_of, place_of};
use super::tallies::Tally;
use crate::params::Splitter;
use crate::random::Key;
use crate::sample::Entry;

/// A way to split a node: ranks up to `low` go left, and those from `high` go right.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub score: f64,
    pub feature: u32,
    pub low: u32,
    pub high: u32,
    pub missing_left: bool,
    /// Set where the threshold was drawn, and so is not halfway between the two ranks' values.
    pub threshold: Option<f64>,
    /// Halfway between the two sides' predictions, if the feature is constrained.
    pub middle: f64,
}

impl Cut {
    pub const NONE: Self = Self {
        score: f64::NEG_INFINITY,
        feature: 0,
        low: 0,
        high: 0,
        missing_left: false,
        threshold: None,
        middle: 0.0,
    };

    pub fn exists(&self) -> bool {
        self.score > f64::NEG_INFINITY
    }

    /// Equal scores go to the feature of first priority, the lowest threshold, and NaN right.
    pub fn beats(&self, other: &Self, key: Key) -> bool {
        let order = |cut: &Self| (key.priority(cut.feature), cut.low, cut.missing_left);
        self.score > other.score || (self.score == other.score && order(self) < order(other))
    }
}

/// What every task of one node shares.
pub(super) struct Search<'a, T> {
    pub columns: &'a [Column],
    pub entries: &'a [Entry],
    pub measure: &'a Measure,
    pub tally: &'a T,
    pub key: Key,
    pub splitter: Splitter,
    pub min_leaf_rows: u32,
    pub min_leaf_weight: f64,
    pub monotonic: &'a [i8],
    /// What constrained children may predict.
    pub bounds: [f64; 2],
}

/// Room that one task after another reuses.
#[derive(Default)]
pub(super) struct Scratch<T: Tally> {
    pub items: Vec<u64>,
    sorter: Sorter,
    /// For each rank: its rows, and their tally.
    bins: Vec<(u32, T::Left)>,
    left: T::Left,
}

/// The most ranks that are counted rather than sorted; their bins stay in the cache.
const MAX_BINS: usize = 1 << 14;

/// Which rows of a feature a sweep moves across, and where they stand.
#[derive(Clone, Copy)]
struct Pass {
    feature: u32,
    missing_left: bool,
    /// Whether the rows that have moved are those right of the cut.
    mirrored: bool,
    threshold: Option<f64>,
}

impl<T: Tally> Search<'_, T> {
    /// Improves `best` if `feature` can, and returns whether the feature varies within the node.
    pub fn feature(&self, feature: u32, scratch: &mut Scratch<T>, best: &mut Cut) -> bool {
        let column = &self.columns[feature as usize];
        let Scratch { items, sorter, bins, left } = scratch;
        // A sparse column's zeros are left out: they are whatever has not been moved.
        let (low, high) = match column.sparse() {
            None => column.gather(self.entries, items),
            Some(sparse) => {
                items.clear();
                sparse.visit(self.entries, |item| items.push(item))
            }
        };
        if low == high {
            return false;
        }
        let zero = column.sparse().filter(|_| items.len() < self.entries.len()).map(|s| s.zero);
        let pass = Pass { feature, missing_left: false, mirrored: false, threshold: None };
        let ranks = (high - low) as usize + 1;
        if self.splitter == Splitter::Random {
            self.draw(pass, items, [low, high], zero, left, best);
        } else if let Some(merge) = T::MERGE.filter(|_| ranks <= MAX_BINS.min(2 * items.len())) {
            self.count(items, bins, low, ranks);
            let add = |left: &mut T::Left, bin: usize| {
                merge(left, &bins[bin].1);
                bins[bin].0
            };
            self.sweep_all(pass, items, zero, add, left, best);
        } else {
            sorter.sort(items, low, high);
            let add = |left: &mut T::Left, place: usize| {
                self.tally.add(self.measure, left, place);
                1
            };
            self.sweep_all(pass, items, zero, add, left, best);
        }
        true
    }

    /// Tallies the rows of each rank, and replaces `items` by the bins that hold any, in order.
    fn count(&self, items: &mut Vec<u64>, bins: &mut Vec<(u32, T::Left)>, low: u32, ranks: usize) {
        bins.clear();
        bins.resize(ranks, Default::default());
        for &item in items.iter() {
            let (rows, tally) = &mut bins[(key_of(item) - low) as usize];
            *rows += 1;
            self.tally.add(self.measure, tally, place_of(item));
        }
        items.resize(ranks, 0);
        let mut filled = 0;
        for (bin, (rows, _)) in bins.iter().enumerate() {
            items[filled] = item(low + bin as u32, bin);
            filled += usize::from(*rows > 0);
        }
        items.truncate(filled);
    }

    /// Tries every cut of the sorted `items`. `add` moves an item left and returns its rows.
    #[inline]
    fn sweep_all(
        &self,
        pass: Pass,
        items: &[u64],
        zero: Option<u32>,
        add: impl Fn(&mut T::Left, usize) -> u32 + Copy,
        left: &mut T::Left,
        best: &mut Cut,
    ) {
        if let Some(zero) = zero {
            let (negative, positive) = items.split_at(items.partition_point(|&i| key_of(i) < zero));
            let zeros = [item(zero, 0)];
            self.sweep(pass, &[], negative.iter().chain(&zeros), add, left, best);
            let mirrored = Pass { mirrored: true, ..pass };
            return self.sweep(mirrored, &[], positive.iter().rev().chain(&zeros), add, left, best);
        }
        self.sweep(pass, &[], items.iter(), add, left, best);
        let missing = self.columns[pass.feature as usize].missing();
        if key_of(items[items.len() - 1]) == missing {
            let (present, absent) = items.split_at(items.partition_point(|&i| key_of(i) < missing));
            self.sweep(
                Pass { missing_left: true, ..pass },
                absent,
                present.iter(),
                add,
                left,
                best,
            );
        }
    }

    /// Starts with `moved` across, and scores the cut wherever the rank changes among `items`.
    #[inline]
    fn sweep<'i>(
        &self,
        pass: Pass,
        moved: &[u64],
        mut items: impl Iterator<Item = &'i u64>,
        add: impl Fn(&mut T::Left, usize) -> u32,
        room: &mut T::Left,
        best: &mut Cut,
    ) {
        let Some(&(mut last)) = items.next() else { return };
        // A tally that is a local variable can stay in registers.
        let mut left = std::mem::take(room);
        self.tally.clear(&mut left);
        let mut rows: u32 = moved.iter().map(|&item| add(&mut left, place_of(item))).sum();
        for &next in items {
            rows += add(&mut left, place_of(last));
            if key_of(next) != key_of(last) {
                self.consider(pass, &left, rows, [key_of(last), key_of(next)], best);
            }
            last = next;
        }
        *room = left;
    }

    /// Tries one threshold, drawn between the least and the greatest value in the node.
    fn draw(
        &self,
        pass: Pass,
        items: &mut Vec<u64>,
        [low, high]: [u32; 2],
        zero: Option<u32>,
        left: &mut T::Left,
        best: &mut Cut,
    ) {
        let column = &self.columns[pass.feature as usize];
        let (missing, values) = (column.missing(), &column.values);
        let present = items.iter().map(|&item| key_of(item)).filter(|&rank| rank != missing);
        let top = if high == missing { present.fold(low, u32::max) } else { high };
        let (threshold, missing_left) = match top == low {
            true => (f64::INFINITY, false),
            false => self.key.random_cut(pass.feature, values[low as usize], values[top as usize]),
        };
        let between = &values[low as usize + 1..=top as usize];
        let cut = low + between.partition_point(|&value| f64::from(value) <= threshold) as u32;
        let mirrored = zero.is_some_and(|zero| zero <= cut);

        let mut rows = 0;
        for at in 0..items.len() {
            let rank = key_of(items[at]);
            items[rows] = items[at];
            rows += usize::from(((rank <= cut) | (missing_left & (rank == missing))) != mirrored);
        }
        self.tally.clear(left);
        items[..rows].iter().for_each(|&item| self.tally.add(self.measure, left, place_of(item)));
        let pass = Pass { missing_left, mirrored, threshold: Some(threshold), ..pass };
        self.consider(pass, left, rows as u32, [cut, cut], best);
    }

    #[inline(always)]
    fn consider(&self, pass: Pass, left: &T::Left, rows: u32, ranks: [u32; 2], best: &mut Cut) {
        if rows < self.min_leaf_rows || self.entries.len() as u32 - rows < self.min_leaf_rows {
            return;
        }
        let score = self.tally.score(self.measure, left);
        if score < best.score {
            return;
        }
        let Pass { feature, missing_left, threshold, .. } = pass;
        let [low, high] = if pass.mirrored { [ranks[1], ranks[0]] } else { ranks };
        let mut cut = Cut { score, feature, low, high, missing_left, threshold, middle: 0.0 };
        if self.min_leaf_weight > 0.0 {
            let lighter = T::weight(left).min(self.measure.weight - T::weight(left));
            if self.measure.real_weight(lighter) < self.min_leaf_weight {
                return;
            }
        }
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
