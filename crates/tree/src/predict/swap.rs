//! Where a row ends up in a tree if a group of its features is taken from another row.
//!
//! Most groups change nothing: the row's path does not split on them, or the other row goes the same
//! way. So the row takes its own path once, and a *detour* starts where a group first turns it off.
//! kernels/predict/swap.cu does the same on the GPU.

use super::request::Swaps;
use super::walk::Block;
use crate::model::{Model, Node, Tree};
use crate::runtime::pages::prefetch;

/// How many rows to give [`Walks::take`] at once, so that their cache misses overlap.
pub(crate) const ROWS_AT_ONCE: usize = 64;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(crate) struct Walk {
    pub place: u32,
    pub row: u32,
    pub group: u32,
    /// The next in the list of its row's detours.
    next: u32,
}

#[derive(Default)]
pub(crate) struct Walks {
    all: Vec<Walk>,
    going: Vec<u32>,
}

impl Walks {
    /// Returns the own walk of each of so many `rows`, and the detours for the groups below `count`.
    /// `goes_right(row, is_other, split)` tells the way of a row, or of its other one.
    #[inline]
    pub fn take(
        &mut self,
        tree: &Tree,
        (groups, count): (&[u32], usize),
        rows: usize,
        goes_right: impl Fn(usize, bool, &Node) -> bool,
    ) -> (&[Walk], &[Walk]) {
        let Self { all, going } = self;
        all.clear();
        all.extend((0..rows as u32).map(|row| Walk { place: 0, row, group: NONE, next: NONE }));
        going.extend((0..rows as u32).filter(|_| !tree.nodes[0].is_leaf()));
        let group_of = |split: &Node| groups[split.feature() as usize];
        Self::descend(tree, all, going, |all, own, split| {
            let (group, side) = (group_of(split), goes_right(own, false, split));
            if (group as usize) < count && goes_right(own, true, split) != side {
                let mut earlier = all[own].next;
                while all.get(earlier as usize).is_some_and(|walk| walk.group != group) {
                    earlier = all[earlier as usize].next;
                }
                if earlier == NONE {
                    let place = split.link + u32::from(!side);
                    prefetch(&tree.nodes[place as usize]);
                    all.push(Walk { place, group, ..all[own] });
                    all[own].next = all.len() as u32 - 1;
                }
            }
            side
        });
        going.extend(rows as u32..all.len() as u32);
        Self::descend(tree, all, going, |all, own, split| {
            goes_right(all[own].row as usize, group_of(split) == all[own].group, split)
        });
        all.split_at(rows)
    }

    /// Takes each walk that is `going` one step a round, until all are at their leaves.
    #[inline]
    fn descend(
        tree: &Tree,
        all: &mut Vec<Walk>,
        going: &mut Vec<u32>,
        goes_right: impl Fn(&mut Vec<Walk>, usize, &Node) -> bool,
    ) {
        while !going.is_empty() {
            let mut kept = 0;
            for lane in 0..going.len() {
                let own = going[lane];
                going[kept] = own;
                kept += usize::from(!tree.nodes[all[own as usize].place as usize].is_leaf());
            }
            going.truncate(kept);
            for own in going.iter().map(|&own| own as usize) {
                let split = &tree.nodes[all[own].place as usize];
                all[own].place = split.link + u32::from(goes_right(all, own, split));
                prefetch(tree.nodes.as_ptr().wrapping_add(all[own].place as usize));
            }
        }
    }
}

/// Calls `arrive(tree, version, place of the leaf)` for each version of each row of a block, whose
/// other rows are in the second block. Each version meets the trees in order.
#[inline]
pub(super) fn walk_versions(
    model: &Model,
    blocks: [&Block; 2],
    swaps: &Swaps,
    mut arrive: impl FnMut(usize, usize, usize),
) {
    let (mut walks, mut places, rows) = (Walks::default(), Vec::new(), blocks[0].rows.len());
    for (index, tree) in model.trees.iter().enumerate() {
        for first in (0..rows).step_by(ROWS_AT_ONCE).take_while(|_| blocks[0].goes_on()) {
            let goes_right = |row, is_other: bool, split: &Node| {
                blocks[usize::from(is_other)].goes_right(first + row, tree, split, split.feature())
            };
            let count = ROWS_AT_ONCE.min(rows - first);
            let (own, detours) = walks.take(tree, (swaps.groups, swaps.count), count, goes_right);
            places.clear();
            own.iter().for_each(|walk| places.resize(places.len() + swaps.count, walk.place));
            for walk in detours {
                places[walk.row as usize * swaps.count + walk.group as usize] = walk.place;
            }
            for (version, &place) in (first * swaps.count..).zip(&places) {
                arrive(index, version, place as usize);
            }
        }
    }
}
