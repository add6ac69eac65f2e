//! A cut, the limits on it, and what is asked of a search for the best one.

use super::lanes::first;
use super::measure::Measure;
use crate::data::cpu::column::Column;
use crate::data::entry::Entry;
use crate::model::Node;
use crate::numeric::random::Key;
use crate::numeric::sort::{keep, key_of, place_of};

/// A way to split a node: ranks up to `low` go left.
#[derive(Clone, Copy)]
pub(crate) struct Cut {
    pub score: f64,
    pub feature: u32,
    pub low: u32,
    pub missing_left: bool,
    /// Set where the threshold was drawn, and so is not halfway between two of the node's values.
    pub threshold: Option<f64>,
    /// Halfway between the two sides' predictions, if the feature is constrained.
    pub middle: f64,
}

impl Cut {
    pub const NONE: Self = Self {
        score: f64::NEG_INFINITY,
        feature: 0,
        low: 0,
        missing_left: false,
        threshold: None,
        middle: 0.0,
    };

    pub fn exists(&self) -> bool {
        self.score > f64::NEG_INFINITY
    }

    /// Equal scores go to the feature of first priority, the lowest threshold, and NaN right.
    #[inline(always)]
    pub fn beats(&self, other: &Self, key: Key) -> bool {
        let order = |cut: &Self| (key.priority(cut.feature), cut.low, cut.missing_left);
        self.score > other.score || (self.score == other.score && order(self) < order(other))
    }

    /// As [`part`]. `items` has the rows' ranks, of which `top` is the greatest.
    pub fn part(
        &self,
        [top, missing]: [u32; 2],
        entries: &mut [Entry],
        items: &[u64],
        aside: &mut Vec<Entry>,
    ) -> Sides {
        let mut gap = u32::MAX;
        let lefts = items.iter().map(|&item| key_of(item)).map(|rank| {
            gap = gap.min(rank.wrapping_sub(self.low + 1));
            (rank <= self.low) | (self.missing_left & (rank == missing))
        });
        let left = part(entries, lefts, aside);
        let right = entries.len() - left;
        Sides { left, right, high: self.low + 1 + gap, any_missing: top == missing }
    }

    /// As [`Cut::part`], where the rows that have no item have the rank `zero`. Those that go with them
    /// are moved in runs.
    pub fn part_sparse(
        &self,
        zero: u32,
        entries: &mut [Entry],
        items: &mut Vec<u64>,
        aside: &mut Vec<Entry>,
    ) -> Sides {
        let (rows, zeros_go_left) = (entries.len(), zero <= self.low);
        let ranks =
            items.iter().map(|&item| key_of(item)).chain((items.len() < rows).then_some(zero));
        let gap = ranks.fold(u32::MAX, |gap, rank| gap.min(rank.wrapping_sub(self.low + 1)));
        keep(items, |rank| (rank <= self.low) != zeros_go_left);
        items.sort_unstable_by_key(|&item| place_of(item));
        aside.clear();
        aside.extend(items.iter().map(|&item| entries[place_of(item)]));
        // The rows between one of those and the one before it.
        let run = |at: usize| {
            let start = at.checked_sub(1).map_or(0, |before| place_of(items[before]) + 1);
            start..items.get(at).map_or(rows, |&item| place_of(item))
        };
        let apart = items.len();
        let left = if zeros_go_left {
            (1..=apart).for_each(|at| entries.copy_within(run(at), run(at).start - at));
            entries[rows - apart..].copy_from_slice(aside);
            rows - apart
        } else {
            (0..apart)
                .rev()
                .for_each(|at| entries.copy_within(run(at), run(at).start + apart - at));
            entries[..apart].copy_from_slice(aside);
            apart
        };
        Sides { left, right: rows - left, high: self.low + 1 + gap, any_missing: false }
    }

    /// The split, not yet linked to its children.
    #[inline(always)]
    pub fn node(&self, column: &Column, sides: &Sides) -> Node {
        let half = |rank: u32| column.value(rank).map_or(f64::INFINITY, |own| f64::from(own) / 2.0);
        let threshold = self.threshold.unwrap_or_else(|| half(self.low) + half(sides.high));
        // Where the node saw no missing value, later ones follow most of the rows.
        let missing_left =
            if sides.any_missing { self.missing_left } else { !sides.left_is_smaller() };
        Node::split(self.feature, threshold, missing_left, 0)
    }
}

/// Moves the rows that go left to the front, keeping each side in order, and returns their number.
#[inline(always)]
pub(crate) fn part(
    entries: &mut [Entry],
    lefts: impl Iterator<Item = bool>,
    aside: &mut Vec<Entry>,
) -> usize {
    let (aside, mut left) = (first(aside, entries.len()), 0);
    for (place, goes_left) in (0..entries.len()).zip(lefts) {
        (entries[left], aside[place - left]) = (entries[place], entries[place]);
        left += usize::from(goes_left);
    }
    let rights = &mut entries[left..];
    rights.copy_from_slice(&aside[..rights.len()]);
    left
}

/// What parting a node's rows showed.
pub(crate) struct Sides {
    /// How many rows went each way.
    pub left: usize,
    pub right: usize,
    /// The least rank on the right.
    pub high: u32,
    pub any_missing: bool,
}

impl Sides {
    /// Also true where the sides are equal.
    #[inline(always)]
    pub fn left_is_smaller(&self) -> bool {
        self.left <= self.right
    }
}

/// The least that each side of a cut must have.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub rows: u32,
    pub weight: f64,
}

impl Limits {
    /// Whether a cut may have `rows` of `all` rows, and `weight`, on one side.
    #[inline(always)]
    pub fn allow(&self, node: &Measure, [rows, all]: [u32; 2], weight: u64) -> bool {
        rows.min(all - rows) >= self.rows
            && (self.weight == 0.0
                || node.real_weight(weight.min(node.weight - weight)) >= self.weight)
    }
}

/// What the search of a node has found so far.
pub(crate) struct Found {
    pub best: Cut,
    /// The features that do not vary within the node.
    pub constants: Vec<u32>,
}

impl Default for Found {
    fn default() -> Self {
        Self { best: Cut::NONE, constants: Vec::new() }
    }
}

/// Searches one node. All threads that do so share it.
pub(crate) trait Searcher: Sync {
    /// Memory that one search after another reuses.
    type Scratch: Default;

    /// The most features that one search takes.
    fn at_once(&self) -> usize;

    fn search(&self, features: &[u32], scratch: &mut Self::Scratch, found: &mut Found);
}
