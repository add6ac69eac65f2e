//! The screen's search of one node: which method it takes, and the sides of the cut that it finds.

use super::classes::Classes;
use super::keys::Order;
use super::node::Screened;
use super::scratch::Scratch;
use super::targets::Targets;
use super::variance::Residuals;
use crate::train::cart::cpu::cut::{Cut, Found, Searcher, Sides};
use crate::train::cart::cpu::lanes::{Ints, LANES, first, with_lanes};

/// The most features that are screened at once, and the most keys that are read for them.
const MAX_FEATURES: usize = 32;
const MAX_KEYS: usize = 1 << 21;

/// A screened node with its targets.
pub(crate) struct Search<'a> {
    pub(super) node: Screened<'a>,
    pub(super) targets: Either<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Either<'a> {
    Variance(&'a Residuals),
    Classes(&'a Classes),
}

impl Searcher for Search<'_> {
    type Scratch = Scratch;

    fn at_once(&self) -> usize {
        let rows = self.node.cells.rows;
        if rows <= MAX_KEYS / MAX_FEATURES { MAX_FEATURES } else { MAX_KEYS.div_ceil(rows) }
    }

    fn search(&self, features: &[u32], scratch: &mut Scratch, found: &mut Found) {
        self.node.list(features, scratch, &mut found.constants);
        match self.targets {
            _ if scratch.orders.list.is_empty() => {}
            Either::Variance(targets) => self.node.search(targets, scratch, &mut found.best),
            Either::Classes(targets) => self.node.search(targets, scratch, &mut found.best),
        }
    }
}

impl Screened<'_> {
    #[inline(always)]
    fn search(&self, targets: &impl Targets, scratch: &mut Scratch, best: &mut Cut) {
        match targets.is_small() {
            true => with_lanes(
                #[inline(always)]
                || self.by_pairs(targets, scratch, best),
            ),
            false => with_lanes(
                #[inline(always)]
                || self.by_bins(targets, scratch, best),
            ),
        }
    }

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
}
