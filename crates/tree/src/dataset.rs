//! Features, targets and weights, checked against one another.

use crate::error::{Result, require};
use crate::matrix::Matrix;

/// The most rows that a fit takes.
pub const MAX_ROWS: usize = (1 << 31) - 1;
/// The most features that a fit takes.
pub const MAX_FEATURES: usize = 1 << 25;
/// The most classes in one output.
pub const MAX_CLASSES: usize = 1_000_000;
/// The largest size of a target or a weight. Weighted sums of squares then stay finite.
pub const MAX_MAGNITUDE: f64 = 1e90;

/// One row's outputs after another's.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Target<'a> {
    Labels(&'a [u32]),
    Values(&'a [f64]),
}

/// What a fit learns from.
#[derive(Clone, Debug)]
pub struct Dataset<'a> {
    pub(crate) x: Matrix<'a>,
    pub(crate) target: Target<'a>,
    pub(crate) outputs: usize,
    /// The number of classes in each output; empty for regression.
    pub(crate) classes: Vec<u32>,
    pub(crate) weights: Option<&'a [f64]>,
}

impl<'a> Dataset<'a> {
    /// Labels count from 0. For several outputs, give one row's labels after another's.
    pub fn classification(x: Matrix<'a>, labels: &'a [u32]) -> Result<Self> {
        let outputs = count_outputs(&x, labels.len())?;
        let mut classes = Vec::with_capacity(outputs);
        for output in 0..outputs {
            let top = labels[output..].iter().step_by(outputs).fold(0, |top, &l| l.max(top));
            require!(
                (top as usize) < MAX_CLASSES,
                "label {top} is past the limit of {MAX_CLASSES} classes; is this a regression?"
            );
            classes.push(top + 1);
        }
        require!(
            classes.iter().map(|&count| u64::from(count)).sum::<u64>() <= u32::MAX.into(),
            "the outputs have more than {} classes in all",
            u32::MAX
        );
        Ok(Self { x, target: Target::Labels(labels), outputs, classes, weights: None })
    }

    /// For several outputs, give one row's values after another's.
    pub fn regression(x: Matrix<'a>, values: &'a [f64]) -> Result<Self> {
        let outputs = count_outputs(&x, values.len())?;
        for (at, value) in values.iter().enumerate() {
            require!(
                value.abs() <= MAX_MAGNITUDE,
                "Input y contains {value:e} at row {}; a target cannot be NaN, infinity or larger \
                 than {MAX_MAGNITUDE:e}",
                at / outputs
            );
        }
        Ok(Self { x, target: Target::Values(values), outputs, classes: Vec::new(), weights: None })
    }

    /// Gives each row a weight. Rows of weight zero are left out; with bootstrap, the weights are
    /// the chances of being drawn.
    pub fn with_weights(self, weights: &'a [f64]) -> Result<Self> {
        check_weights(weights, self.x.rows())?;
        Ok(Self { weights: Some(weights), ..self })
    }

    /// The target of `row` in `output`; a label comes as its number.
    #[inline]
    pub(crate) fn y(&self, row: u32, output: usize) -> f64 {
        let at = row as usize * self.outputs + output;
        match self.target {
            Target::Labels(labels) => f64::from(labels[at]),
            // Adding zero turns -0.0 into 0.0, so that equal targets have equal bits.
            Target::Values(values) => values[at] + 0.0,
        }
    }

    /// The labels; empty for regression.
    pub(crate) fn labels(&self) -> &'a [u32] {
        match self.target {
            Target::Labels(labels) => labels,
            Target::Values(_) => &[],
        }
    }

    /// Whether the target is one label that is 0 or 1, which the builders treat as a number.
    pub(crate) fn is_binary(&self) -> bool {
        matches!(self.classes[..], [1 | 2])
    }
}

pub(crate) fn check_shape(rows: usize, features: usize) -> Result<()> {
    require!((1..=MAX_ROWS).contains(&rows), "a fit takes 1 to {MAX_ROWS} rows, not {rows}");
    require!(
        (1..=MAX_FEATURES).contains(&features),
        "a fit takes 1 to {MAX_FEATURES} features, not {features}"
    );
    Ok(())
}

fn count_outputs(x: &Matrix, targets: usize) -> Result<usize> {
    let rows = x.rows();
    check_shape(rows, x.features())?;
    require!(
        targets > 0 && targets.is_multiple_of(rows),
        "{targets} targets do not match {rows} rows"
    );
    Ok(targets / rows)
}

pub(crate) fn check_weights(weights: &[f64], rows: usize) -> Result<()> {
    require!(weights.len() == rows, "{} weights do not match {rows} rows", weights.len());
    for (row, weight) in weights.iter().enumerate() {
        require!(
            (0.0..=MAX_MAGNITUDE).contains(weight),
            "row {row} has weight {weight:e}; a weight cannot be negative, NaN or larger than \
             {MAX_MAGNITUDE:e}"
        );
    }
    require!(
        weights.iter().any(|&weight| weight > 0.0),
        "every weight is zero; at least one row needs a non-zero weight"
    );
    Ok(())
}
