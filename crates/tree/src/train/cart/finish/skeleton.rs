//! A tree as a builder leaves it.

use std::ops::Range;

use crate::data::entry::Entry;
use crate::model::Node;

/// Splits, plain leaves, and pending leaves that still need their statistics.
#[derive(Default)]
pub(crate) struct Skeleton {
    pub nodes: Vec<Node>,
    /// The tree's rows, grouped by leaf. May be empty if no leaf is pending.
    pub entries: Vec<Entry>,
    /// Each split's gain, where the builder grew more than `max_leaf_nodes` allows.
    pub gains: Vec<f64>,
}

pub(super) fn range_of(pending: &Node) -> Range<u32> {
    pending.value as u32..pending.value as u32 + pending.rows()
}

/// The entries below each node of a skeleton whose leaves are all pending.
pub(super) fn ranges(nodes: &[Node]) -> Vec<Range<u32>> {
    let mut ranges = vec![0..0; nodes.len()];
    for (at, node) in nodes.iter().enumerate().rev() {
        ranges[at] = match node.children() {
            Some([left, right]) => ranges[left].start..ranges[right].end,
            None => range_of(node),
        };
    }
    ranges
}

pub(super) fn copy_leaves(as_leaves: &[Node], nodes: &mut [Node]) {
    for (node, leaf) in nodes.iter_mut().zip(as_leaves).filter(|(node, _)| node.is_leaf()) {
        *node = *leaf;
    }
}
