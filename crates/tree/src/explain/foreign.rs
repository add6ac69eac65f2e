//! A model made of another library's trees, so that they can be explained.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::data::limits::{MAX_MAGNITUDE, check_shape};
use crate::error::{Result, require};
use crate::model::{Criterion, Link, Model, Node, Schema, Sum, Tree};
use crate::train::cart::params::Params;

/// One tree, with an entry for each node in every column. The root is 0.
#[derive(Clone, Copy, Debug)]
pub struct ForeignTree<'a> {
    /// The left child and the right one; negative for a leaf.
    pub children: [&'a [i64]; 2],
    /// What a split compares.
    pub feature: &'a [i64],
    /// A value that is at most this goes left.
    pub threshold: &'a [f64],
    /// Whether NaN goes left.
    pub missing_left: &'a [bool],
    /// The training weight that reached the node.
    pub weight: &'a [f64],
    /// The same number of values for each node.
    pub values: &'a [f64],
    /// For each subset split, the categories that go to the side where NaN does not, rising.
    pub subsets: &'a BTreeMap<usize, Vec<f32>>,
}

impl Model {
    /// A regressor that adds its `trees` in turn to the scores of a `baseline`, or without one takes
    /// their mean. Unless it `takes_float64`, it rounds a value to `f32` before it compares.
    #[doc(hidden)]
    pub fn of_foreign_trees(
        features: usize,
        trees: &[ForeignTree],
        baseline: &[f64],
        takes_float64: bool,
    ) -> Result<Model> {
        check_shape(1, features)?;
        let outputs = trees.first().and_then(|own| own.values.len().checked_div(own.weight.len()));
        let schema = Schema { features, outputs: outputs.unwrap_or(0), classes: Vec::new() };
        require!(
            schema.outputs > 0 && (baseline.is_empty() || schema.outputs == 1),
            "a model needs a tree with values, and a booster's trees have one each"
        );
        let trees = trees.iter().map(|tree| tree.convert(&schema, takes_float64).map(Arc::new));
        let trees = trees.collect::<Result<_>>()?;
        let (link, takes_infinity) = (Link::Identity, takes_float64);
        let sum = Sum { baseline: baseline.to_vec(), link, classes: Vec::new(), takes_infinity };
        let training = Arc::new(Params::tree(Criterion::SquaredError));
        Ok(Self {
            sum: (!baseline.is_empty()).then_some(sum),
            ..Self::new(schema, training, trees)
        })
    }
}

impl ForeignTree<'_> {
    fn convert(&self, schema: &Schema, takes_float64: bool) -> Result<Tree> {
        let (count, [left, right]) = (self.weight.len(), self.children);
        let lengths = [
            left.len(),
            right.len(),
            self.feature.len(),
            self.threshold.len(),
            self.missing_left.len(),
        ];
        require!(
            lengths == [count; 5] && count > 0 && self.values.len() == count * schema.outputs,
            "a tree's columns differ in length"
        );
        let mut tree = Tree::new(0, Criterion::SquaredError, Vec::new());
        let mut sources = vec![0];
        while let Some(&at) = sources.get(tree.nodes.len()) {
            require!(at < count && sources.len() <= count, "a tree's children do not form a tree");
            let node = if left[at] < 0 {
                let values = &self.values[at * schema.outputs..][..schema.outputs];
                require!(
                    self.weight[at] > 0.0 && self.weight[at].is_finite(),
                    "leaf {at} has the weight {}, and SHAP values need positive weights",
                    self.weight[at]
                );
                require!(
                    values.iter().all(|own| own.abs() <= MAX_MAGNITUDE),
                    "leaf {at} has a value that is NaN, or larger than {MAX_MAGNITUDE:e}"
                );
                let start = tree.details.len();
                Node::check_offset(start)?;
                tree.details.extend([self.weight[at], 0.0].iter().chain(&values[1..]));
                Node::detailed(values[0], 1, start as u32)
            } else {
                let (feature, threshold) = (self.feature[at], self.threshold[at]);
                require!(
                    (0..schema.features as i64).contains(&feature)
                        && (!threshold.is_nan() || self.subsets.contains_key(&at)),
                    "node {at} has no feature or no threshold"
                );
                let link = sources.len() as u32;
                sources.extend([left[at] as usize, right[at] as usize]);
                let split = Node::split(feature as u32, threshold, self.missing_left[at], link);
                match self.subsets.get(&at) {
                    Some(categories) => split.with_subset(categories, &mut tree.details)?,
                    None if takes_float64 => split.into_fine(),
                    None => split,
                }
            };
            tree.nodes.push(node);
        }
        tree.note_special_splits();
        Ok(tree)
    }
}
