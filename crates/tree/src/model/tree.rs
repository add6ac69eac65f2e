//! One tree: its storage, and walks over it that do not depend on how its nodes are laid out.

use std::sync::OnceLock;

use super::criterion::Criterion;
use super::node::Node;
use super::schema::Schema;
use crate::data::matrix::Matrix;

#[derive(Clone)]
pub(crate) struct Tree {
    pub seed: u64,
    pub criterion: Criterion,
    /// Whether nodes are numbered as they lie, in order of expansion, rather than depth first.
    pub best_first: bool,
    pub nodes: Vec<Node>,
    /// What detailed leaves and listed subset splits point into.
    pub details: Vec<f64>,
    /// Each node as the leaf it would be. Empty where that follows from the leaves below it, which
    /// it does unless values are medians, clipped or boosted.
    pub as_leaves: Vec<Node>,
    /// Each [`Node::exact_feature`] that it has, in rising order.
    pub wide_features: Vec<u32>,
    pub has_subsets: bool,
    numbers: OnceLock<Vec<u32>>,
}

impl Tree {
    pub fn new(seed: u64, criterion: Criterion, nodes: Vec<Node>) -> Self {
        let (details, as_leaves, wide_features, numbers) = Default::default();
        Self {
            seed,
            criterion,
            best_first: false,
            nodes,
            details,
            as_leaves,
            wide_features,
            has_subsets: false,
            numbers,
        }
    }

    /// Finds out which kinds of split it has, besides plain ones.
    pub fn note_special_splits(&mut self) {
        self.has_subsets = self.nodes.iter().any(Node::is_subset);
        self.wide_features = distinct(self.nodes.iter().filter_map(Node::exact_feature).collect());
    }

    pub fn bytes(&self) -> usize {
        (self.nodes.capacity() + self.as_leaves.capacity()) * size_of::<Node>()
            + self.details.capacity() * size_of::<f64>()
    }

    /// The most memory that reading its statistics, numbering, tidying or pruning it takes.
    pub fn working_bytes(&self) -> usize {
        self.nodes.len() * 128 + 2 * size_of_val(&self.details[..])
    }

    /// The places of the nodes: each before its children, left before right.
    pub fn depth_first(&self) -> impl Iterator<Item = usize> {
        let mut stack = vec![0];
        std::iter::from_fn(move || {
            let at = stack.pop()?;
            stack.extend(self.nodes[at].children().into_iter().flatten().rev());
            Some(at)
        })
    }

    /// Writes the place of the leaf that each of some `rows` of the host matrix `x` reaches.
    pub fn find_leaves(&self, x: &Matrix, rows: &[u32], leaves: &mut [u32]) {
        // Several rows take a step before any takes the next, so that their cache misses overlap.
        for (rows, leaves) in rows.chunks(64).zip(leaves.chunks_mut(64)) {
            leaves.fill(0);
            while leaves.iter().any(|&at| !self.nodes[at as usize].is_leaf()) {
                for (at, &row) in leaves.iter_mut().zip(rows) {
                    let (node, row) = (&self.nodes[*at as usize], row as usize);
                    if !node.is_leaf() {
                        let feature = node.feature() as usize;
                        let (cell, place) = (x.cell(row, feature), (x, row, feature));
                        *at = node.link
                            + u32::from(node.goes_right_exactly(cell, &self.details, place));
                    }
                }
            }
        }
    }

    /// The places of the nodes of one kind, in rising order. Splits and leaves come in no order that a
    /// processor could guess, so a loop over this list beats one that asks each node.
    pub(super) fn places_of(&self, is_wanted: impl Fn(&Node) -> bool) -> Vec<u32> {
        let (mut places, mut count) = (vec![0; self.nodes.len()], 0);
        for (node, at) in self.nodes.iter().zip(0..) {
            places[count] = at;
            count += usize::from(is_wanted(node));
        }
        places.truncate(count);
        places
    }

    /// Where the node at each place comes in [`Tree::depth_first`]. Two passes over the nodes as they
    /// lie take less time than that walk.
    pub(super) fn depth_first_numbers(&self) -> Vec<u32> {
        // At first each has the count of the nodes from it down.
        let mut numbers = vec![1; self.nodes.len()];
        let splits = self.places_of(|node| !node.is_leaf());
        let splits = splits.iter().map(|&at| [at as usize, self.nodes[at as usize].link as usize]);
        splits
            .clone()
            .rev()
            .for_each(|[at, left]| numbers[at] += numbers[left] + numbers[left + 1]);
        numbers[0] = 0;
        for [at, left] in splits {
            numbers[left + 1] = numbers[at] + 1 + numbers[left];
            numbers[left] = numbers[at] + 1;
        }
        numbers
    }

    pub fn is_numbered(&self) -> bool {
        self.numbers.get().is_some()
    }

    /// The number that users see for the node at each place.
    pub fn numbers(&self) -> &[u32] {
        // Filled outside the lock, which a fork could otherwise leave held.
        self.numbers.get().unwrap_or_else(|| {
            let numbers = match self.best_first {
                true => (0..self.nodes.len() as u32).collect(),
                false => self.depth_first_numbers(),
            };
            self.numbers.get_or_init(|| numbers)
        })
    }

    /// The details that a node points to, if any.
    #[inline]
    pub fn details_of(&self, node: &Node, schema: &Schema) -> &[f64] {
        if !node.is_leaf() {
            return node.list().map_or(&[], |list| &self.details[list]);
        }
        node.details().map_or(&[], |at| &self.details[at..at + 2 + schema.values_in_details(node)])
    }

    /// Passes each channel in which `leaf` predicts something, and that value, to `take`.
    #[inline(always)]
    pub fn leaf_values(&self, leaf: &Node, schema: &Schema, mut take: impl FnMut(usize, f64)) {
        let rest = self.details_of(leaf, schema).get(2..);
        match (schema.classifies(), rest) {
            (true, None) => take(leaf.value as u32 as usize, 1.0),
            (true, Some(pairs)) => {
                pairs.chunks_exact(2).for_each(|p| take(p[0] as u32 as usize, p[1]))
            }
            (false, rest) => {
                take(0, leaf.value);
                (1..).zip(rest.unwrap_or_default()).for_each(|(at, &value)| take(at, value));
            }
        }
    }

    /// The training weight that reached `leaf`.
    #[inline]
    pub fn leaf_weight(&self, leaf: &Node) -> f64 {
        leaf.details().map_or(leaf.link.into(), |at| self.details[at])
    }

    /// Hashes the nodes depth first, leaving out where children and details lie.
    pub fn digest(&self, schema: &Schema) -> blake3::Hash {
        let mut words: Vec<u64> = Vec::with_capacity(2 * self.nodes.len() + self.details.len());
        for node in self.depth_first().map(|at| &self.nodes[at]) {
            let details = self.details_of(node, schema);
            let node = node.list().map_or(*node, |list| node.with_list(0..list.len()));
            let weight = if node.is_leaf() && details.is_empty() { node.link } else { 0 };
            words.extend([node.value.to_bits(), u64::from(node.tag) << 32 | u64::from(weight)]);
            words.extend_from_slice(bytemuck::cast_slice(details));
        }
        blake3::hash(bytemuck::cast_slice(&words))
    }

    /// The same tree in a layout that depends on nothing but the tree, and without the nodes that no
    /// split leads to.
    pub fn tidied(&self, schema: &Schema) -> Self {
        let mut tidy = Self::new(self.seed, self.criterion, vec![Node::default()]);
        let mut details = Vec::new();
        let mut moved = |node: &Node| {
            let start = details.len();
            details.extend_from_slice(self.details_of(node, schema));
            match node.is_leaf() {
                _ if details.len() == start => *node,
                true => Node::detailed(node.value, node.rows(), start as u32),
                false => node.with_list(start..details.len()),
            }
        };
        let mut stack = vec![(0, 0)];
        while let Some((from, to)) = stack.pop() {
            let node = &self.nodes[from];
            let link = tidy.nodes.len();
            tidy.nodes[to] = match node.children() {
                None => moved(node),
                Some([left, right]) => {
                    tidy.nodes.extend([Node::default(); 2]);
                    stack.extend([(right, link + 1), (left, link)]);
                    Node { link: link as u32, ..moved(node) }
                }
            };
            if let Some(as_leaf) = self.as_leaves.get(from) {
                tidy.as_leaves.resize(tidy.nodes.len(), Node::default());
                tidy.as_leaves[to] = if node.is_leaf() { tidy.nodes[to] } else { moved(as_leaf) };
            }
        }
        Self {
            details,
            wide_features: self.wide_features.clone(),
            has_subsets: self.has_subsets,
            ..tidy
        }
    }
}

/// Each feature once, in rising order.
pub(super) fn distinct(mut features: Vec<u32>) -> Vec<u32> {
    features.sort_unstable();
    features.dedup();
    features.shrink_to_fit();
    features
}
