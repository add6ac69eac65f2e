//! The statistics of a tree's inner nodes, which follow from those of its leaves.

use super::narrow::Narrow;
use super::node::Node;
use super::schema::Schema;
use super::stats::{Channel, NodeStats};
use super::tree::Tree;
use crate::numeric::fixed::{exponent_above, power2};

/// A tree, and its nodes' statistics if they are narrow. Others are computed on each visit.
pub(crate) struct TreeStats<'a> {
    tree: &'a Tree,
    schema: &'a Schema,
    narrow: Vec<Narrow>,
}

impl TreeStats<'_> {
    /// As [`Tree::visit_stats`], for the places that are `wanted`.
    pub fn visit(&self, wanted: impl Fn(usize) -> bool, mut visit: impl FnMut(usize, &NodeStats)) {
        let Self { tree, schema, narrow } = self;
        if narrow.is_empty() && tree.as_leaves.is_empty() {
            return tree.walk_stats(schema, &mut |at, own| {
                if wanted(at) {
                    visit(at, own)
                }
            });
        }
        let mut stats = NodeStats::default();
        for at in (0..tree.nodes.len()).rev().filter(|&at| wanted(at)) {
            match tree.as_leaves.get(at).unwrap_or(&tree.nodes[at]) {
                leaf if leaf.is_leaf() => tree.read_stats(leaf, schema, &mut stats),
                _ => narrow[at].write(&mut stats, schema.classifies()),
            }
            visit(at, &stats);
        }
    }

    /// Each node's weight times its impurity, and the root's weight.
    pub fn costs(&self) -> (Vec<f64>, f64) {
        if let all @ [root, ..] = &self.narrow[..] {
            return (all.iter().map(|own| own.weight * own.impurity).collect(), root.weight);
        }
        let (mut costs, mut weight) = (vec![0.0; self.tree.nodes.len()], 0.0);
        self.visit(
            |_| true,
            |at, stats| (costs[at], weight) = (stats.weight * stats.impurity, stats.weight),
        );
        (costs, weight)
    }
}

impl Tree {
    /// Writes the statistics of `leaf` over `stats`.
    #[inline]
    fn read_stats(&self, leaf: &Node, schema: &Schema, stats: &mut NodeStats) {
        let weight = self.leaf_weight(leaf);
        (stats.rows, stats.weight) = (leaf.rows(), weight);
        stats.impurity = leaf.details().map_or(0.0, |at| self.details[at + 1]);
        stats.channels.clear();
        self.leaf_values(leaf, schema, |channel, value| {
            stats.channels.push(Channel::new(channel as u32, value, value * weight));
        });
    }

    pub fn stats<'a>(&'a self, schema: &'a Schema) -> TreeStats<'a> {
        TreeStats { tree: self, schema, narrow: self.narrow_stats(schema) }
    }

    /// Calls `visit` with the place and statistics of every node, children before their parent.
    pub fn visit_stats(&self, schema: &Schema, visit: impl FnMut(usize, &NodeStats)) {
        self.stats(schema).visit(|_| true, visit);
    }

    /// Each node's, or none if they are not narrow or do not follow from the leaves.
    fn narrow_stats(&self, schema: &Schema) -> Vec<Narrow> {
        if schema.outputs > 1 || schema.width() > 2 || !self.as_leaves.is_empty() {
            return Vec::new();
        }
        let of_leaf = |leaf: &Node| {
            let (weight, rows) = (self.leaf_weight(leaf), leaf.rows());
            let impurity = leaf.details().map_or(0.0, |at| self.details[at + 1]);
            let mut own = Narrow { rows, weight, impurity, ..Narrow::default() };
            self.leaf_values(leaf, schema, |at, value| {
                own.add_channel(at, value, schema.classifies())
            });
            own
        };
        let mut all = vec![Narrow::default(); self.nodes.len()];
        for at in self.places_of(Node::is_leaf) {
            all[at as usize] = of_leaf(&self.nodes[at as usize]);
        }
        for at in self.places_of(|node| !node.is_leaf()).into_iter().rev() {
            let left = self.nodes[at as usize].link as usize;
            all[at as usize] = Narrow::join(&all[left], &all[left + 1], self.criterion);
        }
        all
    }

    /// Holds the statistics of one path at a time, however many channels they have.
    fn walk_stats(&self, schema: &Schema, visit: &mut dyn FnMut(usize, &NodeStats)) {
        let mut stack = vec![NodeStats::default()];
        // In reverse depth-first order, a split finds its left child's statistics on top of its
        // right's. Those from `held` on are only room, which is used again.
        let mut order = vec![0; self.nodes.len()];
        self.depth_first_numbers().into_iter().zip(0..).for_each(|(n, at)| order[n as usize] = at);
        let mut held = 0;
        for at in order.into_iter().rev().map(|at: u32| at as usize) {
            if held == stack.len() {
                stack.push(NodeStats::default());
            }
            if self.nodes[at].is_leaf() {
                self.read_stats(&self.nodes[at], schema, &mut stack[held]);
                held += 1;
            } else if let [right, left, spare] = &mut stack[held - 2..=held] {
                right.absorb(left, &mut spare.channels, self.criterion, schema.outputs);
                held -= 1;
            }
            visit(at, &stack[held - 1]);
        }
    }

    /// For each feature that the tree splits on, how far those splits lower the cost. Also the
    /// root's weight.
    pub fn impurity_falls(&self, schema: &Schema) -> (Vec<(u32, f64)>, f64) {
        let (costs, weight) = self.stats(schema).costs();
        // Whole numbers, whose sums do not depend on where the nodes lie.
        let most = costs.iter().map(|&own| exponent_above(own)).fold(i32::MIN, i32::max);
        let (unit, factor) = (power2(most - 47), power2(47 - most));
        let (mut sums, low_unit) = (vec![0u128; schema.features], power2(48));
        for at in self.places_of(|node| !node.is_leaf()) {
            let (node, left) = (&self.nodes[at as usize], self.nodes[at as usize].link as usize);
            let fall = (costs[at as usize] - costs[left] - costs[left + 1]).max(0.0) * factor;
            let low = (fall - (fall as i64) as f64) * low_unit;
            sums[node.feature() as usize] += ((fall as i64 as u128) << 48) + low as i64 as u128;
        }
        let falls = (0..).zip(sums).filter(|own| own.1 > 0);
        (falls.map(|(feature, sum)| (feature, sum as f64 / low_unit * unit)).collect(), weight)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Criterion;

    #[test]
    fn narrow_statistics_have_the_bits_of_a_walk() {
        let mut random = fastrand::Rng::with_seed(0);
        for &criterion in &Criterion::ALL[..4] {
            let classes = if criterion.classifies() { vec![2] } else { Vec::new() };
            let schema = Schema { features: 1, outputs: 1, classes };
            let splits = (0..200).map(|at| Node::split(0, 0.0, false, 2 * at + 1));
            let mut tree = Tree::new(0, criterion, splits.collect());
            for _ in 0..=200 {
                let (weight, share) = (random.f64() + 0.1, f64::from(random.u8(..4)) / 3.0);
                let shares = [(0, 1.0 - share), (1, share)].into_iter().take(schema.width());
                let present = shares.filter(|own| own.1 > 0.0 || !schema.classifies());
                let channels = present.map(|(at, value)| Channel::new(at, value, 0.0)).collect();
                let stats = NodeStats { rows: 2, weight, impurity: random.f64(), channels };
                tree.nodes.push(stats.to_leaf(&schema, &mut tree.details).unwrap());
            }
            let figures = |own: &NodeStats| {
                let values = own.channels.iter().map(|its| (its.index, its.value, its.total));
                (own.rows, own.weight, own.impurity, Vec::from_iter(values))
            };
            let mut walked = vec![Default::default(); tree.nodes.len()];
            tree.walk_stats(&schema, &mut |at, own| walked[at] = figures(own));
            assert_eq!(tree.narrow_stats(&schema).len(), walked.len());
            tree.visit_stats(&schema, |at, own| assert_eq!(figures(own), walked[at]));
        }
    }
}
