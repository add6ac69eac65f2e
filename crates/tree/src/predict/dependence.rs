//! Partial dependence by Friedman's recursion: at a split on another feature, a point goes both ways,
//! in the shares of the training weight.

use crate::data::matrix::Matrix;
use crate::error::{Result, require, try_table};
use crate::model::Model;

impl Model {
    /// For each score and then each row of `grid`, the mean prediction of rows that have its values
    /// for `features`. A booster's leaves out the baseline, and other models give their first number.
    #[doc(hidden)]
    pub fn partial_dependence(&self, grid: &Matrix, features: &[u32]) -> Result<Vec<f64>> {
        require!(
            grid.features() == features.len() && grid.dense().is_some_and(|own| own.gpu.is_none()),
            "the grid must be an array on the host, with a column for each of the features"
        );
        let (_reserve, scores) = (self.reserve(1)?, self.baseline().len().max(1));
        let mut sums: Vec<f64> = try_table(scores, grid.rows())?;
        let whole = if self.sum.is_some() { 1.0 } else { 1.0 / self.trees() as f64 };
        for (index, tree) in self.trees.iter().enumerate() {
            let mut stats = vec![(0.0, 0.0); tree.nodes.len()];
            tree.visit_stats(&self.schema, |at, own| {
                let first = own.channels.first().filter(|channel| channel.index == 0);
                stats[at] = (own.weight, first.map_or(0.0, |channel| channel.value));
            });
            let mut stack = Vec::new();
            for (row, sum) in
                sums[index % scores * grid.rows()..][..grid.rows()].iter_mut().enumerate()
            {
                stack.push((0, whole));
                while let Some((at, share)) = stack.pop() {
                    let node = &tree.nodes[at];
                    let Some(children) = node.children() else {
                        *sum += share * stats[at].1;
                        continue;
                    };
                    match features.iter().position(|&own| own == node.feature()) {
                        Some(column) => {
                            let cell = grid.cell(row, column);
                            let is_right =
                                node.goes_right_exactly(cell, &tree.details, (grid, row, column));
                            stack.push((children[usize::from(is_right)], share));
                        }
                        None => stack
                            .extend(children.map(|own| (own, share * stats[own].0 / stats[at].0))),
                    }
                }
            }
        }
        Ok(sums)
    }
}
