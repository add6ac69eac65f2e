//! Weights for classes, as the command and Python both apply them.

use super::limits::MAX_CLASSES;
use crate::error::{Result, require};

/// How the classes of one output are weighted.
#[derive(Clone, Debug)]
pub enum ClassWeights {
    /// A weight for each class.
    Given(Vec<f64>),
    /// Each class gets the same total.
    Balanced {
        /// Whether the rows' weights are evened out, and not their number.
        by_weight: bool,
    },
}

/// Each row's weight times those of its classes. There is a rule for each output.
pub fn with_class_weights(
    labels: &[u32],
    rules: &[ClassWeights],
    weights: Option<&[f64]>,
) -> Result<Vec<f64>> {
    let rows = labels.len() / rules.len().max(1);
    require!(weights.is_none_or(|own| own.len() == rows), "the weights do not match {rows} rows");
    let mut result = woodlot_memory::filled(1.0, rows)?;
    weights.inspect(|own| result.copy_from_slice(own));
    for (output, rule) in rules.iter().enumerate() {
        let labels = labels.iter().skip(output).step_by(rules.len()).map(|&own| own as usize);
        let classes = labels.clone().max().map_or(0, |top| top + 1);
        require!(classes <= MAX_CLASSES, "a label is past the limit of {MAX_CLASSES} classes");
        let factors = match rule {
            ClassWeights::Given(factors) => factors.clone(),
            ClassWeights::Balanced { by_weight } => {
                let mut totals = vec![0.0; classes];
                for (row, label) in labels.clone().enumerate() {
                    totals[label] += weights.filter(|_| *by_weight).map_or(1.0, |own| own[row]);
                }
                // A class without weight gets any finite factor: its rows are dropped.
                let all = pairwise_sum(&totals);
                let factor =
                    |&own: &f64| all / (classes as f64 * if own > 0.0 { own } else { 1.0 });
                totals.iter().map(factor).collect()
            }
        };
        require!(
            factors.len() >= classes,
            "{} weights do not match {classes} classes",
            factors.len()
        );
        result.iter_mut().zip(labels).for_each(|(weight, label)| *weight *= factors[label]);
    }
    Ok(result)
}

/// Adds in NumPy's order: by halves, down to runs that are added in eight lanes.
pub fn pairwise_sum(values: &[f64]) -> f64 {
    if values.len() > 128 {
        let (first, second) = values.split_at(values.len() / 16 * 8);
        return pairwise_sum(first) + pairwise_sum(second);
    }
    let (eights, rest) = values.as_chunks::<8>();
    let lane = |at: usize| eights.iter().fold(0.0, |sum, eight| sum + eight[at]);
    let half = |at: usize| (lane(at) + lane(at + 1)) + (lane(at + 2) + lane(at + 3));
    rest.iter().fold(half(0) + half(4), |sum, value| sum + value)
}
