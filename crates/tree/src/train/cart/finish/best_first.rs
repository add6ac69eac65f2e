//! Growth under `max_leaf_nodes`: always make the waiting split that gains most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::Node;

/// Nodes that could be split. Of equal gains, the node made first comes out first.
pub(crate) struct Frontier<T> {
    waiting: BTreeMap<(Reverse<u64>, usize), T>,
    splits_left: usize,
}

impl<T> Frontier<T> {
    pub fn new(max_leaves: usize) -> Self {
        Self { waiting: BTreeMap::new(), splits_left: max_leaves - 1 }
    }

    /// Whether a node added now could still be split.
    pub fn is_open(&self) -> bool {
        self.splits_left > 0
    }

    pub fn push(&mut self, place: usize, gain: f64, split: T) {
        // Numbers that are not negative sort as their bits do.
        self.waiting.insert((Reverse(gain.max(0.0).abs().to_bits()), place), split);
    }

    pub fn pop(&mut self) -> Option<(usize, T)> {
        self.splits_left = self.splits_left.checked_sub(1)?;
        self.waiting.pop_first().map(|((_, place), split)| (place, split))
    }
}

/// Keeps the splits of a larger tree that best-first growth would have made, in that order.
pub(super) fn select(
    grown: &[Node],
    gains: &[f64],
    max_leaves: usize,
    is_tallied: bool,
) -> Vec<Node> {
    let leaves = super::skeleton::as_pending(grown, is_tallied);
    let (mut nodes, mut frontier) = (Vec::new(), Frontier::new(max_leaves));
    let add = |nodes: &mut Vec<Node>, frontier: &mut Frontier<Node>, from: usize| {
        if !grown[from].is_leaf() {
            frontier.push(nodes.len(), gains[from], grown[from]);
        }
        nodes.push(leaves[from]);
    };
    add(&mut nodes, &mut frontier, 0);
    while let Some((place, split)) = frontier.pop() {
        nodes[place] = Node { link: nodes.len() as u32, ..split };
        for child in split.children().into_iter().flatten() {
            add(&mut nodes, &mut frontier, child);
        }
    }
    nodes
}
