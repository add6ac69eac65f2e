//! Where a row ends up in a tree if a group of its features is taken from another row.
//!
//! Most groups change nothing: the row's path does not split on them, or the other row goes the same
//! way. So the row takes its own path once, and a *detour* starts where a group first turns it off.
//! kernels/predict/swap.cu does the same on the GPU.

use super::request::Swaps;
use super::walk::Block;
use crate::model::{Model, Node, Tree};
use crate::runtime::pages::prefetch;

/// How many rows to give [`Walks::take`] at once, so that their cache misses overlap. Each has a bit
/// of one word.
pub(crate) const ROWS_AT_ONCE: usize = 64;

#[derive(Clone, Copy, Default)]
pub(crate) struct Walk {
    pub place: u32,
    pub row: u32,
    pub group: u32,
}

#[derive(Default)]
pub(crate) struct Walks {
    own: Vec<Walk>,
    detours: Vec<Walk>,
    going: Vec<u32>,
    /// For each group, a bit for each row that has its detour. All are clear between calls.
    started: Vec<u64>,
}

impl Walks {
    /// Returns the own walk of each of some `rows`, and the detours for the groups below `count`.
    ///
    /// `rows` has the cells of each row and of its other one, which are empty if they are sparse.
    /// `goes_right(row, is_other, split)` tells the way where those do not.
    pub fn take(
        &mut self,
        tree: &Tree,
        groups: (&[u32], usize),
        rows: &[[&[f32]; 2]],
        goes_right: &dyn Fn(usize, bool, &Node) -> bool,
    ) -> (&[Walk], &[Walk]) {
        if tree.has_subsets || !tree.wide_features.is_empty() || rows[0][0].is_empty() {
            self.walk(tree, groups, rows.len(), goes_right);
        } else {
            self.walk(tree, groups, rows.len(), |row, is_other, split| {
                split.goes_right(rows[row][usize::from(is_other)][split.feature() as usize])
            });
        }
        (&self.own, &self.detours)
    }

    /// Each walk takes one step a round, with no branch that depends on the data.
    #[inline(never)]
    fn walk(
        &mut self,
        tree: &Tree,
        (groups, count): (&[u32], usize),
        rows: usize,
        goes_right: impl Fn(usize, bool, &Node) -> bool,
    ) {
        let (Self { own, detours, going, started }, nodes) = (self, &tree.nodes[..]);
        own.clear();
        own.extend((0..rows as u32).map(|row| Walk { row, ..Walk::default() }));
        going.extend(0..rows as u32);
        started.resize(count + 1, 0);
        let mut found = 0;
        while drop_ended(nodes, own, going) {
            detours.resize(detours.len().max(found + going.len()), Walk::default());
            for &row in going.iter() {
                let split = &nodes[own[row as usize].place as usize];
                let [side, other] =
                    [false, true].map(|is_other| goes_right(row as usize, is_other, split));
                let group = groups[split.feature() as usize].min(count as u32);
                let (bit, started) =
                    (u64::from(side != other) << row, &mut started[group as usize]);
                detours[found] = Walk { place: split.link + u32::from(other), row, group };
                found += usize::from((bit & !*started != 0) & (group < count as u32));
                *started |= bit;
                own[row as usize].place = split.link + u32::from(side);
                prefetch(nodes.as_ptr().wrapping_add(split.link as usize + usize::from(side)));
            }
        }
        detours.truncate(found);
        detours.iter().for_each(|walk| started[walk.group as usize] = 0);
        going.extend(0..found as u32);
        while drop_ended(nodes, detours, going) {
            for &at in going.iter() {
                let walk = &mut detours[at as usize];
                let split = &nodes[walk.place as usize];
                let is_other = groups[split.feature() as usize] == walk.group;
                walk.place = split.link + u32::from(goes_right(walk.row as usize, is_other, split));
                prefetch(nodes.as_ptr().wrapping_add(walk.place as usize));
            }
        }
    }
}

/// Keeps in `going` the walks that are not at a leaf, and returns whether there are any.
#[inline]
fn drop_ended(nodes: &[Node], walks: &[Walk], going: &mut Vec<u32>) -> bool {
    let mut kept = 0;
    for lane in 0..going.len() {
        going[kept] = going[lane];
        kept += usize::from(!nodes[walks[going[lane] as usize].place as usize].is_leaf());
    }
    going.truncate(kept);
    kept > 0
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
    let mut pairs = Vec::new();
    for (index, tree) in model.trees.iter().enumerate() {
        for first in (0..rows).step_by(ROWS_AT_ONCE).take_while(|_| blocks[0].goes_on()) {
            let goes_right = |row, is_other: bool, split: &Node| {
                blocks[usize::from(is_other)].goes_right(first + row, tree, split, split.feature())
            };
            pairs.clear();
            pairs.extend(
                (first..rows.min(first + ROWS_AT_ONCE))
                    .map(|row| blocks.map(|own| own.cells_of(row))),
            );
            let (own, detours) = walks.take(tree, (swaps.groups, swaps.count), &pairs, &goes_right);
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
