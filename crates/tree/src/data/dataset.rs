//! Features, targets and weights, checked against one another.

use super::limits::{MAX_CLASSES, MAX_MAGNITUDE, check_shape, check_weights};
use super::matrix::Matrix;
use super::ranked::RankedData;
use crate::error::{Result, require};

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
    /// The rows to learn from, rising, if not all.
    pub(crate) subset: Option<&'a [u32]>,
    pub(crate) ranks: Option<&'a RankedData<'a>>,
}

impl<'a> Dataset<'a> {
    /// Labels count from 0. For several outputs, give one row's labels after another's.
    pub fn classification(x: Matrix<'a>, labels: &'a [u32]) -> Result<Self> {
        let outputs = count_outputs(&x, labels.len())?;
        let classes = count_classes(labels, outputs, 0..x.rows())?;
        Ok(Self { classes, ..Self::new(x, Target::Labels(labels), outputs) })
    }

    fn new(x: Matrix<'a>, target: Target<'a>, outputs: usize) -> Self {
        Self { x, target, outputs, classes: Vec::new(), weights: None, subset: None, ranks: None }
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
        Ok(Self::new(x, Target::Values(values), outputs))
    }

    /// Gives each row a weight. Rows of weight zero are left out; with bootstrap, the weights are
    /// the chances of being drawn.
    pub fn with_weights(self, weights: &'a [f64]) -> Result<Self> {
        check_weights(weights, self.x.rows())?;
        Ok(Self { weights: Some(weights), ..self })
    }

    /// Learns only from `rows`, which must rise. The model is the one that those rows give alone.
    pub fn with_rows(mut self, rows: &'a [u32]) -> Result<Self> {
        require!(
            rows.is_sorted_by(|a, b| a < b)
                && rows.last().is_some_and(|&last| (last as usize) < self.x.rows()),
            "a subset needs at least one row, in rising order and below {}",
            self.x.rows()
        );
        self.subset = Some(rows);
        if let Target::Labels(labels) = self.target {
            self.classes = count_classes(labels, self.outputs, self.rows())?;
        }
        Ok(self)
    }

    /// Takes its features from `ranks`, so that a fit need not rank them again.
    pub fn with_ranks(self, ranks: &'a RankedData<'a>) -> Result<Self> {
        let [own, its] = [self.x, ranks.x].map(|x| (x.rows(), x.features()));
        require!(own == its, "the ranks are of a matrix of shape {its:?}, not {own:?}");
        Ok(Self { x: ranks.x, ranks: Some(ranks), ..self })
    }

    /// The rows to learn from.
    pub(crate) fn rows(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        let count = self.subset.map_or(self.x.rows(), <[u32]>::len);
        (0..count).map(|place| self.subset.map_or(place, |rows| rows[place] as usize))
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

fn count_outputs(x: &Matrix, targets: usize) -> Result<usize> {
    let rows = x.rows();
    check_shape(rows, x.features())?;
    require!(
        targets > 0 && targets.is_multiple_of(rows),
        "{targets} targets do not match {rows} rows"
    );
    Ok(targets / rows)
}

/// For each output, one more than the highest label among `rows`.
fn count_classes(
    labels: &[u32],
    outputs: usize,
    rows: impl Iterator<Item = usize> + Clone,
) -> Result<Vec<u32>> {
    let mut classes = Vec::with_capacity(outputs);
    for output in 0..outputs {
        let top = rows.clone().fold(0, |top, row| labels[row * outputs + output].max(top));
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
    Ok(classes)
}
