//! Small forests on a sample of the rows, which show whether further features do harm.
//!
//! They do where the codes already fix the target, as a timetable fixes a flight's destination: the
//! trees then spend their draws and their splits on noise. They also do where an effect takes the
//! place of other columns, as a country's does of its income: a new country is then predicted from
//! nothing.

use std::cmp::Ordering;

use woodlot_memory::Reserve;
use woodlot_table::Features;
use woodlot_tree::{
    Criterion, Dataset, Device, Error, Matrix, MaxFeatures, Model, Options, Params, Result,
};

use crate::truth::{Truth, Y, scramble};

const TREES: usize = 24;

/// A sample has about this many rows, or fewer if their features and predictions are too many.
const ROWS: usize = 20_000;
const CELLS: usize = 1 << 20;

/// A single tree's own fit is too quick to pay for more than these.
const FEW_TREES: usize = 2;
const FEW_ROWS: usize = 4_000;

/// A target is noisy if a trial leaves more than this share of its variance.
const NOISY: f64 = 1.0 / 3.0;

/// The further share that effects may lose, for a clear target and for a noisy one. So few trees
/// suffer about this much more from a blurred feature than a whole forest does.
const TOLERANCES: [f64; 2] = [0.005, 0.02];

/// What the calendar may lose. It gains most on later dates, and out-of-bag rows are not later.
pub const CALENDAR_TOLERANCE: f64 = 0.03;

/// Among few rows, a handful can decide a trial by luck. Effects must gain this many rows' share.
const LUCKY_ROWS: f64 = 4.0;

/// On new categories, a feature may lose this share, and this many times what it gains on known ones.
const UNSEEN_TOLERANCE: f64 = 0.12;
const UNSEEN_TO_GAIN: f64 = 2.0;

/// A feature on trial.
pub trait Candidate {
    fn cell(&self, row: usize) -> f32;

    /// If its column is likely to bring new categories: that column, and this feature's cell for them.
    fn unseen(&self) -> Option<(usize, f32)>;
}

pub struct Trial<'a> {
    rows: Vec<usize>,
    /// The features that have been accepted, one after another.
    cells: Vec<f32>,
    labels: Vec<u32>,
    values: Vec<f64>,
    weights: Option<Vec<f64>>,
    params: Params,
    options: Options<'a>,
    /// The forest with those features, unless none can be grown, and its loss.
    forest: Option<Model>,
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
        let most = if given.forest.is_some() { ROWS } else { FEW_ROWS };
        let share = most.min(CELLS / (columns + width * outputs)) as f64 / weighed().count() as f64;
        let rows: Vec<_> =
            weighed().filter(|&row| scramble(row) as f64 <= share * u64::MAX as f64).collect();

        let cells = (0..columns).flat_map(|at| sample(features.column(at), 1, &rows)).collect();
        let (labels, values) = match truth.y {
            Y::Labels(all) => (sample(all, outputs, &rows), Vec::new()),
            Y::Values(all) => (Vec::new(), sample(all, outputs, &rows)),
        };
        let weights = truth.weights.map(|_| rows.iter().map(|&row| truth.weight(row)).collect());
        let mut params = Params::random_forest(criterion, TREES);
        if given.forest.is_none() {
            params = Params::random_forest(criterion, FEW_TREES);
            params.max_features = MaxFeatures::All;
        }
        (params.splitter, params.categorical) = (given.splitter, given.categorical.clone());
        let mut own = Options::default();
        (own.device, own.threads, own.monitor) = (Device::Cpu, options.threads, options.monitor);
        let mut trial = Self {
            rows,
            cells,
            labels,
            values,
            weights,
            params,
            options: own,
            forest: None,
            loss: 0.0,
        };
        (trial.forest, trial.loss) = trial.grow()?;
        Ok(trial)
    }

    pub fn is_noisy(&self) -> bool {
        self.loss > NOISY
    }

    /// What effects may lose and still be accepted.
    pub fn tolerance(&self) -> f64 {
        TOLERANCES[usize::from(self.is_noisy())] - LUCKY_ROWS / self.rows.len() as f64
    }

    /// Those of `candidates` that are safe on new categories, or none if together they lose more than
    /// `tolerance`.
    pub fn accepted<C: Candidate>(
        &mut self,
        mut candidates: Vec<C>,
        tolerance: f64,
    ) -> Result<Vec<C>> {
        let (before, rows) = (self.cells.len(), self.rows.len());
        while !candidates.is_empty() {
            woodlot_memory::grow(&mut self.cells, candidates.len() * rows)?;
            for candidate in &candidates {
                self.cells.extend(self.rows.iter().map(|&row| candidate.cell(row)));
            }
            let (forest, loss) = self.grow()?;
            let Some((with, without)) = forest.as_ref().zip(self.forest.clone()) else { break };
            if loss.partial_cmp(&(self.loss + tolerance)).is_none_or(Ordering::is_gt) {
                break;
            }
            let most_harm = UNSEEN_TOLERANCE + UNSEEN_TO_GAIN * (self.loss - loss).max(0.0);
            let (tried, mut safe) = (candidates.len(), Vec::new());
            for (candidate, feature) in candidates.into_iter().zip(before / rows..) {
                let mut harm = 0.0;
                if let Some((column, cell)) = candidate.unseen() {
                    harm = self.loss_with(with, &[(column, f32::NAN), (feature, cell)])?;
                    // No loss is below 0, so a small one needs no comparison.
                    if harm > most_harm {
                        let plain = self.loss_with(&without, &[(column, f32::NAN)])?;
                        // Where this column alone tells a clear target, it displaces no other.
                        harm = if plain >= 1.0 && !self.is_noisy() { 0.0 } else { harm - plain };
                    }
                }
                safe.extend((harm <= most_harm).then_some(candidate));
            }
            if safe.len() == tried {
                (self.forest, self.loss) = (forest, self.loss.min(loss));
                return Ok(safe);
            }
            self.cells.truncate(before);
            candidates = safe;
        }
        self.cells.truncate(before);
        Ok(Vec::new())
    }

    /// A forest and its loss, or none and NaN. The fit itself will say why, of its own rows.
    fn grow(&self) -> Result<(Option<Model>, f64)> {
        let grown = self.dataset(&self.cells).and_then(|data| {
            let model = woodlot_tree::fit(&data, &self.params, &self.options)?.model;
            let loss = self.out_of_bag_loss(&model, &data)?;
            Ok((Some(model), loss))
        });
        match grown {
            Err(Error::Invalid(_)) => Ok((None, f64::NAN)),
            grown => grown,
        }
    }

    /// The loss of `forest` if some features have one cell in every row.
    fn loss_with(&self, forest: &Model, fixed: &[(usize, f32)]) -> Result<f64> {
        let rows = self.rows.len();
        let mut cells = woodlot_memory::zeros(forest.features() * rows)?;
        cells.copy_from_slice(&self.cells[..forest.features() * rows]);
        fixed.iter().for_each(|&(feature, cell)| cells[feature * rows..][..rows].fill(cell));
        self.out_of_bag_loss(forest, &self.dataset(&cells)?)
    }

    fn dataset<'s>(&'s self, cells: &'s [f32]) -> Result<Dataset<'s>> {
        let x = Matrix::from_columns(cells, cells.len() / self.rows.len().max(1))?;
        let y =
            if self.labels.is_empty() { Y::Values(&self.values) } else { Y::Labels(&self.labels) };
        y.dataset(x, self.weights.as_deref())
    }

    /// The squared error of the predicted values or probabilities, as a share of that of their mean.
    fn out_of_bag_loss(&self, model: &Model, data: &Dataset) -> Result<f64> {
        let (rows, predicted) =
            (self.rows.len(), model.predict_out_of_bag(data, &self.options)?.values);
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
