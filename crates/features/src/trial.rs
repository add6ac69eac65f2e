//! Small forests on a sample of the rows, which show whether further features do harm.
//!
//! They do where the codes already fix the target, as a timetable fixes a flight's destination: the
//! trees then spend their draws and their splits on noise.

use woodlot_memory::Reserve;
use woodlot_table::Features;
use woodlot_tree::{Criterion, Device, Error, Matrix, Options, Params, Result};

use crate::truth::{Truth, Y, scramble};

const TREES: usize = 24;

/// A sample has about this many rows, or fewer if their features and predictions are too many.
const ROWS: usize = 20_000;
const CELLS: usize = 1 << 20;

/// A target is noisy if a trial leaves more than this share of its variance.
const NOISY: f64 = 1.0 / 3.0;

/// The further share that effects may lose, for a clear target and for a noisy one. So few trees
/// suffer about this much more from a blurred feature than a whole forest does.
const TOLERANCES: [f64; 2] = [0.005, 0.02];

/// What the calendar may lose. It gains most on later dates, and out-of-bag rows are not later.
pub const CALENDAR_TOLERANCE: f64 = 0.03;

/// Among few rows, a handful can decide a trial by luck. Effects must gain this many rows' share.
const LUCKY_ROWS: f64 = 4.0;

pub struct Trial<'a> {
    rows: Vec<usize>,
    /// The features that have been accepted, one after another.
    cells: Vec<f32>,
    labels: Vec<u32>,
    values: Vec<f64>,
    weights: Option<Vec<f64>>,
    params: Params,
    options: Options<'a>,
    /// The loss with those features.
    loss: f64,
}

impl<'a> Trial<'a> {
    pub fn new(
        features: &Features,
        truth: &Truth,
        given: &Params,
        options: &Options<'a>,
    ) -> Result<Self> {
        let (columns, outputs) = (features.remainders.len(), truth.outputs);
        let (criterion, width) = match truth.y {
            Y::Labels(all) => {
                (Criterion::Gini, all.iter().max().map_or(1, |&top| top as usize + 1))
            }
            Y::Values(_) => (Criterion::SquaredError, 1),
        };
        let _reserve = Reserve::new(16 * CELLS.min(features.cells.len()))?;
        let weighed = || (0..features.rows).filter(|&row| truth.weight(row) > 0.0);
        let share = ROWS.min(CELLS / (columns + width * outputs)) as f64 / weighed().count() as f64;
        let rows: Vec<_> =
            weighed().filter(|&row| scramble(row) as f64 <= share * u64::MAX as f64).collect();

        let cells = (0..columns).flat_map(|at| sample(features.column(at), 1, &rows)).collect();
        let (labels, values) = match truth.y {
            Y::Labels(all) => (sample(all, outputs, &rows), Vec::new()),
            Y::Values(all) => (Vec::new(), sample(all, outputs, &rows)),
        };
        let weights = truth.weights.map(|_| rows.iter().map(|&row| truth.weight(row)).collect());
        let mut params = Params::random_forest(criterion, TREES);
        (params.splitter, params.categorical) = (given.splitter, given.categorical.clone());
        let mut own = Options::default();
        (own.device, own.threads, own.monitor) = (Device::Cpu, options.threads, options.monitor);
        let mut trial =
            Self { rows, cells, labels, values, weights, params, options: own, loss: 0.0 };
        trial.loss = trial.measure()?;
        Ok(trial)
    }

    pub fn is_noisy(&self) -> bool {
        self.loss > NOISY
    }

    /// What effects may lose and still be accepted.
    pub fn tolerance(&self) -> f64 {
        TOLERANCES[usize::from(self.is_noisy())] - LUCKY_ROWS / self.rows.len() as f64
    }

    /// Tries `count` more features, whose `cell` is given by their number and a row's.
    pub fn accepts(
        &mut self,
        count: usize,
        tolerance: f64,
        cell: impl Fn(usize, usize) -> f32,
    ) -> Result<bool> {
        let before = self.cells.len();
        woodlot_memory::grow(&mut self.cells, count * self.rows.len())?;
        (0..count).for_each(|at| self.cells.extend(self.rows.iter().map(|&row| cell(at, row))));
        let loss = self.measure()?;
        let accepts = loss <= self.loss + tolerance;
        if accepts {
            self.loss = self.loss.min(loss);
        } else {
            self.cells.truncate(before);
        }
        Ok(accepts)
    }

    /// The loss, or NaN if a forest cannot be grown. The fit itself will say why, of its own rows.
    fn measure(&self) -> Result<f64> {
        match self.out_of_bag_loss() {
            Err(Error::Invalid(_)) => Ok(f64::NAN),
            loss => loss,
        }
    }

    /// The squared error of the predicted values or probabilities, as a share of that of their mean.
    fn out_of_bag_loss(&self) -> Result<f64> {
        let rows = self.rows.len();
        let x = Matrix::from_columns(&self.cells, self.cells.len() / rows.max(1))?;
        let y =
            if self.labels.is_empty() { Y::Values(&self.values) } else { Y::Labels(&self.labels) };
        let data = y.dataset(x, self.weights.as_deref())?;
        let model = woodlot_tree::fit(&data, &self.params, &self.options)?.model;
        let predicted = model.predict_out_of_bag(&data, &self.options)?.values;

        let (width, outputs) = (model.width(), model.outputs());
        let mut truth = woodlot_memory::zeros::<f64>(rows * width)?;
        truth[..self.values.len()].copy_from_slice(&self.values);
        for (labels, mut rest) in self.labels.chunks(outputs).zip(truth.chunks_mut(width)) {
            for (&label, &classes) in labels.iter().zip(model.classes()) {
                rest[label as usize] = 1.0;
                rest = &mut rest[classes as usize..];
            }
        }
        let scored = || (0..rows).filter(|row| !predicted[row * width].is_nan());
        let weight = |row: usize| self.weights.as_ref().map_or(1.0, |all| all[row]);
        let mean = |of: &dyn Fn(usize) -> f64| {
            scored().map(|row| weight(row) * of(row)).sum::<f64>()
                / scored().map(weight).sum::<f64>()
        };
        let (mut error, mut variance, square) = (0.0, 0.0, |own: f64| own * own);
        for at in 0..width {
            let truth = |row| truth[row * width + at];
            let centre = mean(&truth);
            error += mean(&|row| square(predicted[row * width + at] - truth(row)));
            variance += mean(&|row| square(centre - truth(row)));
        }
        Ok(error / variance)
    }
}

/// The `width` items of each of `rows`.
fn sample<T: Copy>(all: &[T], width: usize, rows: &[usize]) -> Vec<T> {
    rows.iter().flat_map(|row| &all[row * width..][..width]).copied().collect()
}
