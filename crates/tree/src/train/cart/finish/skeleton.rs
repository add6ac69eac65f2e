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
    /// Whether there are pending leaves that have no entries. The halves of their value's bits are
    /// then the whole weights of two classes, the first one's in the lower.
    pub is_tallied: bool,
}

pub(super) fn range_of(pending: &Node) -> Range<u32> {
    pending.value as u32..pending.value as u32 + pending.rows()
}

/// Each node as one pending leaf, for a skeleton whose leaves are all pending.
pub(super) fn as_pending(nodes: &[Node], is_tallied: bool) -> Vec<Node> {
    let mut leaves = nodes.to_vec();
    for (at, node) in nodes.iter().enumerate().rev() {
        if let Some([left, right]) = node.children().map(|own| own.map(|at| leaves[at])) {
            let both = f64::from_bits(left.value.to_bits().wrapping_add(right.value.to_bits()));
            let value = if is_tallied { both } else { left.value };
            leaves[at] = Node { value, ..Node::pending(0, left.rows() + right.rows()) };
        }
    }
    leaves
}

pub(super) fn copy_leaves(as_leaves: &[Node], nodes: &mut [Node]) {
    for (node, leaf) in nodes.iter_mut().zip(as_leaves).filter(|(node, _)| node.is_leaf()) {
        *node = *leaf;
    }
}
