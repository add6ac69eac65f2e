//! What a fit learns from, before the target has added any feature.

use anyhow::Result;
use woodlot_table::{Encodings, Features};
use woodlot_tree::Model;

use super::boosting::Recipe;
use super::parameters::Parameters;
use super::task::Targets;

pub struct Rows {
    pub cells: Features,
    pub encodings: Encodings,
    pub truth: Targets,
    /// The user's own, without those of the classes.
    pub weights: Option<Vec<f64>>,
    /// Those of the columns, and of the targets.
    pub names: Vec<String>,
    pub targets: Vec<String>,
    /// A sign for each column, or none.
    pub monotonic: Vec<i8>,
    /// The columns that get subset splits.
    pub categorical: Vec<u32>,
}

impl Rows {
    /// What `parameters` train on these rows, and with which weights.
    pub fn recipe(
        &self,
        parameters: &Parameters,
        earlier: Option<&Model>,
    ) -> Result<(Recipe, Option<Vec<f64>>)> {
        let (mut weights, rows) = (self.weights.clone(), self.cells.rows);
        let mut recipe =
            parameters.recipe(&self.truth, &self.targets, rows, &mut weights, earlier)?;
        if !self.monotonic.is_empty() {
            recipe.tree().monotonic = self.monotonic.clone();
        }
        recipe.tree().categorical = self.categorical.clone();
        Ok((recipe, weights))
    }

    /// A copy of some rows.
    pub fn part(&self, rows: &[usize]) -> Self {
        fn take<T: Copy>(all: &[T], rows: &[usize], width: usize) -> Vec<T> {
            rows.iter().flat_map(|row| &all[row * width..][..width]).copied().collect()
        }
        let truth = match &self.truth {
            Targets::Values(values) => Targets::Values(take(values, rows, self.targets.len())),
            Targets::Labels { labels, names } => {
                Targets::Labels { labels: take(labels, rows, names.len()), names: names.clone() }
            }
        };
        Self {
            cells: self.cells.part(rows.iter().copied()),
            encodings: self.encodings.clone(),
            truth,
            weights: self.weights.as_ref().map(|all| take(all, rows, 1)),
            names: self.names.clone(),
            targets: self.targets.clone(),
            monotonic: self.monotonic.clone(),
            categorical: self.categorical.clone(),
        }
    }
}
