//! A regression forest's quantiles and prediction intervals.
//!
//! Each leaf keeps one of its training targets (`samples`). A new row then gets one target from each
//! tree, and its quantiles are those of these. An interval reaches out from their mean, by a multiple
//! of their spread that the out-of-bag rows settle (`calibration`).

mod calibration;
mod samples;

use woodlot_memory::{Reserve, grow};

use crate::data::dataset::Dataset;
use crate::data::matrix::Matrix;
use crate::error::{Error, Result, require};
use crate::model::{Metadata, Model};
use crate::predict::Prediction;
use crate::runtime::options::Options;
use calibration::Calibration;
use samples::Samples;

/// The rows whose targets are gathered at once.
const GATHERED_ROWS: usize = 256;

/// Gives a regression forest's quantiles and intervals, the same bit for bit on any device.
///
/// ```
/// use woodlot_tree::{Criterion, Dataset, Matrix, Options, Params, Quantiles, fit};
///
/// // The noise grows with the feature.
/// let cells: Vec<f32> = (0..2000).map(|row| (row / 100) as f32).collect();
/// let y: Vec<f64> = (0..2000).map(|row| f64::from(row / 100) * f64::from(row).sin()).collect();
/// let (data, options) = (Dataset::regression(Matrix::from_rows(&cells, 1)?, &y)?, Options::default());
/// let model = fit(&data, &Params::random_forest(Criterion::SquaredError, 50), &options)?.model;
///
/// let quantiles = Quantiles::new(&model, &data, &options)?;
/// let new = Matrix::from_rows(&[2.0f32, 18.0], 1)?;
/// let ends = quantiles.predict_interval(&new, 0.9, &options)?.values;
/// assert!(ends[1] - ends[0] < 8.0 && ends[3] - ends[2] > 30.0);
/// # Ok::<(), woodlot_tree::Error>(())
/// ```
pub struct Quantiles {
    model: Model,
    samples: Samples,
    calibration: Calibration,
}

impl Quantiles {
    /// `data` is what `model` was grown on. A sparse matrix must now be given by rows.
    pub fn new(model: &Model, data: &Dataset, options: &Options) -> Result<Self> {
        require!(
            Self::suit(model) && data.classes.is_empty() && data.outputs == 1,
            "quantiles need a forest that predicts one number"
        );
        let samples = Samples::new(model, data, options)?;
        let calibration = Calibration::new(model, &samples, data, options)?;
        Ok(Self { model: model.clone(), samples, calibration })
    }

    /// Whether `model` is a forest that predicts one number.
    pub fn suit(model: &Model) -> bool {
        model.params().forest.is_some() && model.classes().is_empty() && model.outputs() == 1
    }

    /// For each row, each of these `quantiles`, which are from 0 to 1.
    pub fn predict(&self, x: &Matrix, quantiles: &[f64], options: &Options) -> Result<Prediction> {
        require!(
            !quantiles.is_empty() && quantiles.iter().all(|own| (0.0..=1.0).contains(own)),
            "quantiles must be one or more numbers from 0 to 1, not {quantiles:?}"
        );
        self.by_row(x, options, quantiles.len(), &|targets, values| {
            targets.sort_unstable_by(f64::total_cmp);
            for (value, share) in values.iter_mut().zip(quantiles) {
                *value = between(targets, share * (targets.len() - 1) as f64);
            }
        })
    }

    /// For each row a low and a high end. The targets of a share `coverage` of new rows lie between
    /// them, if those rows are like the training rows.
    pub fn predict_interval(
        &self,
        x: &Matrix,
        coverage: f64,
        options: &Options,
    ) -> Result<Prediction> {
        let reach = self.calibration.reach(coverage)?;
        self.by_row(x, options, 2, &|targets, ends| {
            ends.copy_from_slice(&self.calibration.interval(targets, reach));
        })
    }

    /// `take` makes so many `items` for a row from its target in each tree.
    fn by_row(
        &self,
        x: &Matrix,
        options: &Options,
        items: usize,
        take: &(dyn Fn(&mut [f64], &mut [f64]) + Sync),
    ) -> Result<Prediction> {
        let trees = self.model.trees();
        self.model.by_leaves(x, options, items, &|places, values| {
            let rows = places.len() / trees;
            let at_once = rows.min(GATHERED_ROWS).min(1 + (1 << 16) / trees);
            let mut targets = vec![0.0; at_once * trees];
            for (first, values) in (0..).step_by(at_once).zip(values.chunks_mut(at_once * items)) {
                for (tree, places) in places.chunks(rows).enumerate() {
                    for (own, &place) in targets.chunks_mut(trees).zip(&places[first..]) {
                        own[tree] = self.samples.get(&self.model, tree, place);
                    }
                }
                targets
                    .chunks_mut(trees)
                    .zip(values.chunks_mut(items))
                    .for_each(|(a, b)| take(a, b));
            }
        })
    }

    /// The forest with these among its metadata, so that a file keeps them for [`Quantiles::of`].
    pub fn to_model(&self) -> Result<Model> {
        let (_reserve, mut bytes) = (self.model.reserve(1)?, Vec::new());
        let calibration = self.calibration.to_numbers();
        grow(&mut bytes, 8 * (calibration.len() + Samples::count(&self.model)))?;
        let numbers = calibration.into_iter().chain(self.samples.to_numbers(&self.model));
        numbers.for_each(|number| bytes.extend(number.to_le_bytes()));
        let mut model = self.model.clone();
        model.metadata.sections.insert(Metadata::QUANTILES.into(), bytes);
        Ok(model)
    }

    /// Those that `model` keeps, if it keeps any.
    pub fn of(model: &Model) -> Result<Option<Self>> {
        let Some(bytes) = model.metadata.sections.get(Metadata::QUANTILES) else { return Ok(None) };
        let _reserves = (model.reserve(1)?, Reserve::new(bytes.len() + 8 * model.nodes())?);
        let read = || {
            let (numbers, []) = bytes.as_chunks() else { return None };
            let numbers: Vec<f64> = numbers.iter().map(|&own| f64::from_le_bytes(own)).collect();
            (Self::suit(model) && numbers.iter().all(|own| own.is_finite())).then_some(())?;
            let (own, samples) =
                numbers.split_at(numbers.len().checked_sub(Samples::count(model))?);
            let calibration = Calibration::from_numbers(own)?;
            Some(Self {
                model: model.clone(),
                samples: Samples::from_numbers(model, samples),
                calibration,
            })
        };
        let damaged =
            || Error::Invalid("the model's quantiles are damaged, or of other trees".into());
        read().ok_or_else(damaged).map(Some)
    }
}

impl std::fmt::Debug for Quantiles {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Quantiles({:?})", self.model)
    }
}

/// The value at a `place` among `sorted` ones, on the line between its neighbours.
fn between(sorted: &[f64], place: f64) -> f64 {
    let (low, high) = (sorted[place as usize], sorted[place.ceil() as usize]);
    (low + (high - low) * place.fract()).min(high)
}
