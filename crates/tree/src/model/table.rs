//! A tree spelled out as one column for each property of a node.

use std::collections::{BTreeMap, BTreeSet};

use super::schema::Schema;
use super::stats::Channel;
use super::tree::Tree;
use crate::error::{Result, try_table};

/// One tree, with an entry for each node in every column.
///
/// Nodes are numbered as scikit-learn numbers them: depth first and left first, or in order of
/// expansion under `max_leaf_nodes`. The root is 0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TreeTable {
    /// The child that takes rows at or below the threshold; -1 for a leaf.
    pub left: Vec<i64>,
    /// The other child; -1 for a leaf.
    pub right: Vec<i64>,
    /// The feature that is compared; -2 for a leaf.
    pub feature: Vec<i64>,
    /// What it is compared with; -2 for a leaf, and NaN for a subset split.
    pub threshold: Vec<f64>,
    /// For each split between whole numbers that `f32` merges: the node, and the greatest number
    /// that goes left. Its `threshold` is a half more, as nearly as `f64` holds that.
    pub whole_thresholds: BTreeMap<usize, i128>,
    /// The splits of a histogram booster that compare float64. Others round a value to `f32` first.
    pub fine_splits: BTreeSet<usize>,
    /// For each subset split: the node, and the categories, rising, that go to the side where
    /// missing values do not. Every other value goes with the missing ones.
    pub subsets: BTreeMap<usize, Vec<f32>>,
    /// Whether rows that miss the feature go left.
    pub missing_left: Vec<bool>,
    /// The impurity, averaged over the outputs.
    pub impurity: Vec<f64>,
    /// The distinct training rows that reached the node.
    pub rows: Vec<u32>,
    /// Their weight.
    pub weight: Vec<f64>,
    /// What the node predicts: [`Model::width`](super::Model::width) numbers for each.
    pub values: Vec<f64>,
    /// The most splits from the root to a leaf.
    pub depth: usize,
}

impl TreeTable {
    pub(super) fn new(tree: &Tree, schema: &Schema) -> Result<Self> {
        let width = schema.width();
        let mut values = try_table(tree.nodes.len(), width)?;
        let table = Self::without_values(tree, schema, |number, channels| {
            channels.iter().for_each(|channel| {
                values[number * width + channel.index as usize] = channel.value
            });
        });
        Ok(Self { values, ..table })
    }

    /// Gives `take` each node's number and what it predicts, and leaves `values` empty.
    pub(super) fn without_values(
        tree: &Tree,
        schema: &Schema,
        mut take: impl FnMut(usize, &[Channel]),
    ) -> Self {
        let (nodes, numbers) = (tree.nodes.len(), tree.numbers());
        let mut table = Self {
            left: vec![-1; nodes],
            right: vec![-1; nodes],
            feature: vec![-2; nodes],
            threshold: vec![-2.0; nodes],
            whole_thresholds: BTreeMap::new(),
            fine_splits: BTreeSet::new(),
            subsets: BTreeMap::new(),
            missing_left: vec![false; nodes],
            impurity: vec![0.0; nodes],
            rows: vec![0; nodes],
            weight: vec![0.0; nodes],
            values: Vec::new(),
            depth: 0,
        };
        let mut heights = vec![0; nodes];
        tree.visit_stats(schema, |at, stats| {
            let (node, number) = (&tree.nodes[at], numbers[at] as usize);
            if let Some([left, right]) = node.children() {
                table.left[number] = numbers[left].into();
                table.right[number] = numbers[right].into();
                table.feature[number] = node.feature().into();
                table.threshold[number] = node.threshold();
                table.whole_thresholds.extend(node.whole_threshold().map(|whole| (number, whole)));
                table
                    .subsets
                    .extend(node.is_subset().then(|| (number, node.categories(&tree.details))));
                table.fine_splits.extend(node.is_fine().then_some(number));
                table.missing_left[number] = node.missing_left();
                heights[at] = 1 + heights[left].max(heights[right]);
            }
            table.impurity[number] = stats.impurity;
            table.rows[number] = stats.rows;
            table.weight[number] = stats.weight;
            take(number, &stats.channels);
        });
        Self { depth: heights[0], ..table }
    }
}
