//! What a model takes and what it predicts.

use serde::{Deserialize, Serialize};

use super::node::Node;
use crate::data::dataset::Dataset;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schema {
    pub features: usize,
    pub outputs: usize,
    /// The number of classes in each output; empty for regression.
    pub classes: Vec<u32>,
}

impl Schema {
    pub fn of(data: &Dataset) -> Self {
        Self { features: data.x.features(), outputs: data.outputs, classes: data.classes.clone() }
    }

    /// That of a booster's trees.
    pub fn of_one_number(features: usize) -> Self {
        Self { features, outputs: 1, classes: Vec::new() }
    }

    pub fn classifies(&self) -> bool {
        !self.classes.is_empty()
    }

    /// The numbers predicted for a row, called channels: one a class, or one an output.
    pub fn width(&self) -> usize {
        self.classes.iter().map(|&classes| classes as usize).sum::<usize>().max(self.outputs)
    }

    /// How many numbers follow the weight and the impurity in the details of `leaf`.
    #[inline]
    pub fn values_in_details(&self, leaf: &Node) -> usize {
        if self.classifies() { 2 * leaf.value as usize } else { self.outputs - 1 }
    }
}
