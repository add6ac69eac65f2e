//! Which rows each node has.
//!
//! The rows are cut into shards, each with a list that is reordered on its own. So threads move rows
//! without meeting, and a row's number takes two bytes.

use std::ops::Range;

use woodlot_memory::{map_with, zeros};

use crate::error::Result;
use crate::numeric::random::Key;
use crate::train::boost::histogram::split::{GrowingNode, Rules, Split};
use crate::train::boost::loss::CHUNK;

/// The rows whose moving is worth a task of its own.
const ROWS_A_TASK: usize = 2048;

/// A node's rows in one shard.
#[derive(Clone)]
pub(super) struct Part {
    pub shard: usize,
    pub places: Range<usize>,
}

pub(super) struct Lists {
    /// A multiple of [`CHUNK`].
    pub shard_rows: usize,
    /// One shard after another. Each counts its rows from its first.
    rows: Vec<u16>,
}

impl Lists {
    pub fn new(rows: usize, threads: usize) -> Result<Self> {
        let shard_rows = (rows / (4 * threads)).next_multiple_of(CHUNK).clamp(2 * CHUNK, 1 << 13);
        Ok(Self { shard_rows, rows: zeros(rows)? })
    }

    pub fn rows(&self, part: &Part) -> &[u16] {
        &self.rows[part.shard * self.shard_rows..][part.places.clone()]
    }

    /// Starts a tree. Returns the rows that its round draws with `key`, and the others.
    pub fn reset(&mut self, rules: &Rules, key: Key) -> [Vec<Part>; 2] {
        let shard_rows = self.shard_rows;
        let shards = self.rows.chunks_mut(shard_rows).enumerate();
        sides(map_with(shards, |spare, (shard, list)| {
            list.iter_mut().zip(0..).for_each(|(row, number)| *row = number);
            let drawn = match rules.last_drawn {
                u64::MAX => list.len(),
                _ => partition(list, spare, |row| rules.draws(key, shard * shard_rows + row)),
            };
            (Part { shard, places: 0..list.len() }, drawn)
        }))
    }

    /// The two sides of the rows in `parts`. `column` has the bins of the split's feature.
    pub fn split(&mut self, parts: Vec<Part>, split: &Split, column: &[u8]) -> [Vec<Part>; 2] {
        let goes_left: [bool; 256] = std::array::from_fn(|bin| split.sends_left(bin as u8));
        let rows: usize = parts.iter().map(|part| part.places.len()).sum();
        let step = parts.len().div_ceil(rows / ROWS_A_TASK + 1);
        let (mut shards, mut next) = (self.rows.chunks_mut(self.shard_rows), 0);
        let mut lists: Vec<(Part, &mut [u16])> = Vec::with_capacity(parts.len());
        for part in parts {
            let shard = shards.nth(part.shard - next).expect("the parts are in order");
            next = part.shard + 1;
            lists.push((part.clone(), &mut shard[part.places]));
        }
        let moved = map_with(lists.chunks_mut(step), |spare, lists| {
            let one = |(part, list): &mut (Part, &mut [u16])| {
                let bins = &column[part.shard * self.shard_rows..];
                (part.clone(), partition(list, spare, |row| goes_left[usize::from(bins[row])]))
            };
            lists.iter_mut().map(one).collect::<Vec<_>>()
        });
        sides(moved.into_iter().flatten())
    }

    /// Writes each row's leaf. `held` has the parts that no child has taken over, with their node.
    pub fn find_leaves(
        &self,
        nodes: &[GrowingNode],
        held: impl Iterator<Item = (usize, Part)>,
        by_column: &[u8],
        leaves: &mut [u32],
    ) {
        let (rows, mut by_shard) =
            (leaves.len(), vec![Vec::new(); leaves.len().div_ceil(self.shard_rows)]);
        held.for_each(|(node, part)| by_shard[part.shard].push((node, part)));
        map_with(leaves.chunks_mut(self.shard_rows).zip(by_shard), |(), (leaves, parts)| {
            for (node, part) in parts {
                let (list, first) = (
                    self.rows(&part).iter().map(|&row| usize::from(row)),
                    part.shard * self.shard_rows,
                );
                match nodes[node].children {
                    0 => list.for_each(|row| leaves[row] = node as u32),
                    _ => list.for_each(|row| {
                        leaves[row] = leaf_below(nodes, node, by_column, rows, first + row) as u32;
                    }),
                }
            }
        });
    }
}

/// The leaf that `row` reaches from `node`. `bins` has `rows` bins of one feature after another.
#[inline]
pub(super) fn leaf_below(
    nodes: &[GrowingNode],
    mut node: usize,
    bins: &[u8],
    rows: usize,
    row: usize,
) -> usize {
    while let GrowingNode { split, children: left @ 1.., .. } = &nodes[node] {
        let goes_left = split.sends_left(bins[split.feature as usize * rows + row]);
        node = *left as usize + usize::from(!goes_left);
    }
    node
}

/// Moves the rows that go left to the front, keeping each side's order, and returns their number.
#[inline]
fn partition(list: &mut [u16], spare: &mut Vec<u16>, goes_left: impl Fn(usize) -> bool) -> usize {
    spare.resize(list.len(), 0);
    let mut left = 0;
    let mut put = |list: &mut [u16], at: usize, (row, is_left): (u16, bool)| {
        // Writing to both sides costs less than a branch that cannot be foreseen.
        (list[left], spare[at - left]) = (row, row);
        left += usize::from(is_left);
    };
    let read = |list: &[u16], at: usize| (list[at], goes_left(list[at].into()));
    // A read may wait for the writes before it, so several rows are read before any is written.
    let whole = list.len() / 8 * 8;
    for first in (0..whole).step_by(8) {
        let rows: [_; 8] = std::array::from_fn(|at| read(list, first + at));
        (first..).zip(rows).for_each(|(at, row)| put(list, at, row));
    }
    for at in whole..list.len() {
        let row = read(list, at);
        put(list, at, row);
    }
    let right = list.len() - left;
    list[left..].copy_from_slice(&spare[..right]);
    left
}

/// Cuts each part after so many rows, and keeps the pieces that have any.
fn sides(cuts: impl IntoIterator<Item = (Part, usize)>) -> [Vec<Part>; 2] {
    let mut sides = [Vec::new(), Vec::new()];
    for (Part { shard, places }, left) in cuts {
        let middle = places.start + left;
        for (side, places) in sides.iter_mut().zip([places.start..middle, middle..places.end]) {
            side.extend((!places.is_empty()).then_some(Part { shard, places }));
        }
    }
    sides
}
