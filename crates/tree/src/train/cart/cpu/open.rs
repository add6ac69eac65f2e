//! A node that has not been looked at yet, and what it hands down to its children.

use smallvec::SmallVec;

use super::cut::{Found, Sides};
use super::screen::Cells;
use crate::data::dataset::Dataset;
use crate::data::entry::Entry;
use crate::model::Node;
use crate::numeric::random::Key;
use crate::train::cart::job::Job;

/// For each feature that a node draws, the most that it remembers as constant. Each split copies
/// the list, which must not cost more than its search.
const REMEMBERED: usize = 512;

pub(super) struct Open<'a> {
    /// Its part of the tree's list. That holds its rows, rising, unless `cells` does.
    pub entries: &'a mut [Entry],
    pub cells: Option<Box<Cells>>,
    /// Where that part starts.
    start: u32,
    pub is_right: bool,
    pub key: Key,
    pub depth: u32,
    /// What constrained children may predict.
    pub bounds: [f64; 2],
    /// A bit for each of the first features that did not vary in an ancestor.
    constants: SmallVec<[u64; 1]>,
}

impl<'a> Open<'a> {
    pub fn root(seed: u64, entries: &'a mut [Entry], job: &Job) -> Self {
        let features = job.data.x.features().min(REMEMBERED * job.max_features as usize);
        let (bounds, key) = ([f64::NEG_INFINITY, f64::INFINITY], Key::root(seed));
        let constants = SmallVec::from_elem(0, features.div_ceil(64));
        Self { entries, cells: None, start: 0, is_right: false, key, depth: 0, bounds, constants }
    }

    /// Puts the rows in the tree's list, where the leaf that this gives expects them.
    pub fn pending(&mut self) -> Node {
        if let Some(cells) = &self.cells {
            cells.store(self.entries);
        }
        Node::pending(self.start, self.entries.len() as u32)
    }

    /// The first row's entry and its first target.
    #[inline(always)]
    pub fn first(&self, data: &Dataset) -> (Entry, f64) {
        match &self.cells {
            Some(cells) => cells.first(data),
            _ if data.is_binary() => (self.entries[0], self.entries[0].binary_label().into()),
            _ => (self.entries[0], data.y(self.entries[0].row, 0)),
        }
    }

    #[inline(always)]
    pub fn is_constant(&self, feature: u32) -> bool {
        self.constants
            .get(feature as usize / 64)
            .is_some_and(|word| word >> (feature % 64) & 1 == 1)
    }

    /// The children, once the rows have been parted. The larger one comes first, and takes over
    /// this node's cells.
    #[inline(always)]
    pub fn children(
        self,
        found: &Found,
        sides: &Sides,
        smaller: Option<Box<Cells>>,
        monotonic: &[i8],
    ) -> [Self; 2] {
        let Self { entries, cells, start, key, depth, bounds: [low, high], mut constants, .. } =
            self;
        for &feature in &found.constants {
            if let Some(word) = constants.get_mut(feature as usize / 64) {
                *word |= 1 << (feature % 64);
            }
        }
        let cut = &found.best;
        let sign = monotonic.get(cut.feature as usize).copied().unwrap_or(0);
        let child = |is_right: bool, entries, cells, constants| Self {
            entries,
            cells,
            start: start + u32::from(is_right) * sides.left as u32,
            is_right,
            key: key.child(is_right),
            depth: depth + 1,
            bounds: match sign {
                0 => [low, high],
                _ if (sign > 0) == is_right => [cut.middle, high],
                _ => [low, cut.middle],
            },
            constants,
        };
        let ((left, right), right_is_larger) =
            (entries.split_at_mut(sides.left), sides.left_is_smaller());
        let (more, fewer) = if right_is_larger { (right, left) } else { (left, right) };
        let copy = match constants[..] {
            [word] => SmallVec::from_buf([word]),
            _ => SmallVec::from_slice(&constants),
        };
        [
            child(right_is_larger, more, cells, constants),
            child(!right_is_larger, fewer, smaller, copy),
        ]
    }
}
