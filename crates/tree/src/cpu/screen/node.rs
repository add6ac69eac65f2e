//! The screen's search of one node.

use super::bounds::{Binning, Counter};
use super::cells::Cells;
use super::keys::{MISSING_FIRST, Order, Orders};
use super::lanes::{Ints, LANES, first, with_lanes};
use super::pulls::Pulls;
use super::window::Window;
use super::{MAX_WEIGHT, Screen};
use crate::cpu::criteria::{SquaredError, SumScore};
use crate::cpu::cut::{Cut, Found, Limits, Searcher, Sides};
use crate::cpu::measure::Measure;
use crate::cpu::table::NARROW;
use crate::random::Key;

/// The most features that are screened at once, and the most keys that are read for them.
const MAX_FEATURES: usize = 32;
const MAX_KEYS: usize = 1 << 21;

/// What every task of one node shares.
pub(in crate::cpu) struct Screened<'a> {
    pub(super) screen: &'a Screen<'a>,
    pub(super) cells: &'a Cells,
    pub(super) measure: &'a Measure,
    pub(super) pulls: &'a Pulls,
    /// The bits of the node's words in which its rows differ.
    pub(super) varying: &'a [i32; NARROW],
    pub(super) key: Key,
    pub(super) limits: Limits,
    /// A side lighter than the first breaks the limits, and one as heavy as the second keeps them.
    pub(super) possible_weight: i32,
    pub(super) sure_weight: i32,
}

/// Room that one task after another reuses.
#[derive(Default)]
pub(in crate::cpu) struct Scratch {
    pub(super) orders: Orders,
    /// The bits of each cut's estimate or each bin's bound; negative where there is no cut.
    pub(super) estimates: Vec<Ints>,
    pub(super) counter: Counter,
    pub(super) binnings: Vec<Binning>,
    pub(super) window: Window,
    /// A bit for each row that goes left.
    pub(super) lefts: Vec<u8>,
}

impl Searcher for Screened<'_> {
    type Scratch = Scratch;

    fn at_once(&self) -> usize {
        let rows = self.cells.rows;
        if rows <= MAX_KEYS / MAX_FEATURES { MAX_FEATURES } else { MAX_KEYS.div_ceil(rows) }
    }

    fn search(&self, features: &[u32], scratch: &mut Scratch, found: &mut Found) {
        self.list(features, scratch, &mut found.constants);
        match scratch.orders.list.len() {
            0 => {}
            _ if self.pulls.is_small() => with_lanes(
                #[inline(always)]
                || self.by_pairs(scratch, &mut found.best),
            ),
            _ => with_lanes(
                #[inline(always)]
                || self.by_bins(scratch, &mut found.best),
            ),
        }
    }
}

impl Screened<'_> {
    fn list(&self, features: &[u32], scratch: &mut Scratch, constants: &mut Vec<u32>) {
        with_lanes(
            #[inline(always)]
            || scratch.orders.take(self, features, constants),
        );
    }

    /// Marks in `scratch` the rows that go left at `cut`.
    #[inline(always)]
    pub(super) fn sides(&self, cut: &Cut, scratch: &mut Scratch) -> Sides {
        let is_cuts = |order: &Order| order.feature == cut.feature;
        let index = scratch.orders.list.iter().position(is_cuts).unwrap_or_else(|| {
            self.list(&[cut.feature], scratch, &mut Vec::new());
            0
        });
        // The order with missing values on the left, if any, comes next.
        let any_missing = scratch.orders.list.get(index + 1).is_some_and(is_cuts);
        let order = &scratch.orders.list[index + usize::from(cut.missing_left)];
        let keys = scratch.orders.keys(self, order);
        let (mut left, mut high) = (0, Ints::all(i32::MAX));
        for (&words, set) in keys.words.iter().zip(first(&mut scratch.lefts, keys.words.len())) {
            let keys = keys.field.of(words);
            let goes_left = Ints::all(cut.low as i32 + 1).above(keys);
            high = high.min((keys | goes_left) & Ints::all(i32::MAX));
            *set = goes_left.signs() as u8;
            left += set.count_ones() as usize;
        }
        let rows = self.cells.rows;
        left -=
            usize::from(keys.at(rows - 1) <= cut.low as i32) * (keys.words.len() * LANES - rows);
        Sides { left, right: rows - left, high: high.least() as u32, any_missing }
    }

    /// The weights below which a side breaks `limits`, and from which it keeps them.
    #[inline(always)]
    pub(super) fn weights_for(limits: Limits, heaviest: u32) -> [i32; 2] {
        let (rows, weight) = (u64::from(limits.rows), limits.weight as i64 as u64);
        let (possible, sure) =
            (rows.max(weight), ((rows - 1) * u64::from(heaviest)).max(weight) + 1);
        [possible.min(MAX_WEIGHT) as i32, sure.min(MAX_WEIGHT) as i32]
    }

    /// All ones where a cut with `weight` on one side has a side that is lighter than `least`.
    #[inline(always)]
    pub(super) fn is_lighter(&self, weight: Ints, least: i32) -> Ints {
        Ints::all(least).above(weight.min(Ints::all(self.measure.weight as i32) - weight))
    }

    /// The score of the cut with these sums and rows on one side, unless it breaks a limit.
    #[inline(always)]
    pub(super) fn score(&self, sums: (i32, i64), rows: u32) -> f64 {
        let side = self.pulls.side(sums);
        if !self.limits.allow(self.measure, [rows, self.cells.rows as u32], side.weight) {
            return f64::NEG_INFINITY;
        }
        SquaredError::score(self.measure, side, self.pulls.all - side, 1.0, 0.0)
    }

    /// Makes the cut after `key` the best, if it beats that.
    #[inline(always)]
    pub(super) fn offer(&self, order: &Order, key: i32, score: f64, best: &mut Cut) {
        let Order { feature, missing_left, .. } = *order;
        let cut = Cut { score, feature, low: key as u32, missing_left, ..Cut::NONE };
        // The cut that parts the missing values from the rest is made with them on the right.
        if cut.beats(best, self.key) && key != MISSING_FIRST {
            *best = cut;
        }
    }
}
