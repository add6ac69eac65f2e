//! One screened node, and the limits on a cut in it.

use super::cells::Cells;
use super::keys::{MISSING_FIRST, Order};
use super::shared::{MAX_WEIGHT, Screen};
use crate::numeric::random::Key;
use crate::train::cart::cpu::cut::{Cut, Limits};
use crate::train::cart::cpu::lanes::Ints;
use crate::train::cart::cpu::measure::Measure;
use crate::train::cart::cpu::row_table::NARROW;

/// What every task of one node shares.
pub(crate) struct Screened<'a> {
    pub(super) screen: &'a Screen<'a>,
    pub(super) cells: &'a Cells,
    pub(super) measure: &'a Measure,
    /// The bits of the node's words in which its rows differ.
    pub(super) varying: &'a [i32; NARROW],
    pub(super) key: Key,
    pub(super) limits: Limits,
    /// A side lighter than the first breaks the limits, and one as heavy as the second keeps them.
    pub(super) possible_weight: i32,
    pub(super) sure_weight: i32,
}

impl Screened<'_> {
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

    /// Whether a cut with so many `rows` and that `weight` on one side keeps the limits.
    #[inline(always)]
    pub(super) fn allows(&self, rows: u32, weight: u64) -> bool {
        self.limits.allow(self.measure, [rows, self.cells.rows as u32], weight)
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
