//! The calls that read rows: fits and predictions.

use numpy::{Element, IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use woodlot_tree::{Bootstrap, ClassWeights, Criterion, Fit, MaxFeatures, Params, Prediction};

use crate::dlpack::GpuArray;
use crate::error::{exception, value_error, warn};
use crate::input::{Features, Target, Weights, dataset, parameters, weights_of};
use crate::model::Model;
use crate::options::Options;
use crate::views::Vector;

/// The model, the device that grew it, and the name and the seconds of each stretch of the fit.
pub type Grown = (Model, String, Vec<(&'static str, f64)>);

#[pyfunction]
pub fn check_size(rows: usize, features: usize, trees: usize) -> PyResult<()> {
    woodlot_tree::check_size(rows, features, trees).map_err(exception)
}

/// The offsets, indices and values of a CSR matrix as CSC, or the reverse.
#[pyfunction]
pub fn in_other_form<'py>(
    py: Python<'py>,
    x: Features<'py>,
    options: &Options,
) -> PyResult<(Vector<'py, usize>, Vector<'py, u32>, Vector<'py, f32>)> {
    let x = x.matrix()?;
    let (offsets, indices, values) = options.run(py, |options| x.in_other_form(options))?;
    Ok((offsets.into_pyarray(py), indices.into_pyarray(py), values.into_pyarray(py)))
}

/// Stops a forest that arrives in parts, once it is plain that it will not fit in memory.
#[pyclass(frozen, module = "woodlot._core")]
pub struct SizeEstimate(woodlot_tree::SizeEstimate);

#[pymethods]
impl SizeEstimate {
    #[new]
    fn new(trees: usize) -> Self {
        Self(woodlot_tree::SizeEstimate::new(trees, 0))
    }

    fn add(&self, part: &Model) -> PyResult<()> {
        self.0.add_part(&part.0).map_err(exception)
    }
}

/// Missing values of the features `missing_left` go left at every split.
#[pyfunction]
pub fn fit(
    py: Python,
    x: Features,
    y: Target,
    weights: Weights,
    params: &str,
    missing_left: Vec<u32>,
    options: &Options,
) -> PyResult<Grown> {
    let params: Params = parameters(params)?;
    let data = dataset(&x, &y, &weights)?;
    grown(py, options.run(py, |options| woodlot_tree::fit(&data, &params, options))?, &missing_left)
}

pub fn grown(py: Python, mut fit: Fit, missing_left: &[u32]) -> PyResult<Grown> {
    if !missing_left.is_empty() {
        py.detach(|| fit.model.send_missing_left(missing_left));
    }
    warn(py, fit.notice)?;
    let phases = fit.phases.iter().map(|phase| (phase.name, phase.time.as_secs_f64())).collect();
    Ok((Model(fit.model), fit.device.to_string(), phases))
}

#[pyfunction]
pub fn predict<'py>(
    py: Python<'py>,
    model: &Model,
    x: Features,
    options: &Options,
) -> PyResult<Vector<'py, f64>> {
    let x = x.matrix()?;
    to_numpy(py, options.run(py, |options| model.0.predict(&x, options))?)
}

#[pyfunction]
pub fn predict_classes<'py>(
    py: Python<'py>,
    model: &Model,
    x: Features,
    options: &Options,
) -> PyResult<Vector<'py, u32>> {
    let x = x.matrix()?;
    to_numpy(py, options.run(py, |options| model.0.predict_classes(&x, options))?)
}

pub fn to_numpy<T: Element>(py: Python, prediction: Prediction<T>) -> PyResult<Vector<T>> {
    warn(py, prediction.notice)?;
    Ok(prediction.values.into_pyarray(py))
}

/// As `predict`, leaving the values in `shape` on the GPU that holds `x`.
#[pyfunction]
pub fn predict_on_gpu(
    py: Python,
    model: &Model,
    x: &GpuArray,
    shape: Vec<usize>,
    options: &Options,
) -> PyResult<GpuArray> {
    let matrix = x.matrix()?;
    let values = options.run(py, |options| model.0.predict_on_gpu(&matrix, options))?;
    x.beside(values, shape)
}

#[pyfunction]
pub fn predict_out_of_bag<'py>(
    py: Python<'py>,
    model: &Model,
    x: Features,
    y: Target,
    weights: Weights,
    options: &Options,
) -> PyResult<Vector<'py, f64>> {
    let data = dataset(&x, &y, &weights)?;
    to_numpy(py, options.run(py, |options| model.0.predict_out_of_bag(&data, options))?)
}

#[pyfunction]
pub fn was_grown_on(
    py: Python,
    model: &Model,
    x: Features,
    y: Target,
    weights: Weights,
    options: &Options,
) -> PyResult<bool> {
    let data = dataset(&x, &y, &weights)?;
    options.run(py, |options| model.0.was_grown_on(&data, options))
}

#[pyfunction]
pub fn apply<'py>(
    py: Python<'py>,
    model: &Model,
    x: Features,
    options: &Options,
) -> PyResult<Vector<'py, i64>> {
    let x = x.matrix()?;
    to_numpy(py, options.run(py, |options| model.0.apply_as(&x, options))?)
}

#[pyfunction]
pub fn partial_dependence<'py>(
    py: Python<'py>,
    model: &Model,
    grid: Features,
    features: Vec<u32>,
) -> PyResult<Vector<'py, f64>> {
    let grid = grid.matrix()?;
    let sums = py.detach(|| model.0.partial_dependence(&grid, &features));
    Ok(sums.map_err(exception)?.into_pyarray(py))
}

/// The offsets, nodes and roots of `woodlot_tree::Paths`.
#[pyfunction]
pub fn decision_paths<'py>(
    py: Python<'py>,
    model: &Model,
    x: Features,
    options: &Options,
) -> PyResult<[Vector<'py, usize>; 3]> {
    let x = x.matrix()?;
    let paths = options.run(py, |options| model.0.decision_paths(&x, options))?;
    Ok([paths.offsets, paths.nodes, paths.roots].map(|part| part.into_pyarray(py)))
}

/// The rows that the bootstrap draws for the tree of each seed.
#[pyfunction]
pub fn draw_rows<'py>(
    py: Python<'py>,
    rows: usize,
    draws: usize,
    weights: Weights,
    seeds: Vec<u64>,
) -> PyResult<Vec<Vector<'py, u32>>> {
    let bootstrap = Bootstrap::new(rows, draws, weights_of(&weights)?).map_err(exception)?;
    let draw = |seed| {
        py.check_signals()?;
        let mut drawn = Vec::new();
        woodlot_memory::grow(&mut drawn, draws).map_err(exception)?;
        py.detach(|| drawn.extend(bootstrap.draw(seed)));
        Ok(drawn.into_pyarray(py))
    };
    seeds.into_iter().map(draw).collect()
}

#[pyfunction]
pub fn drawn_features(rule: &str, features: usize) -> PyResult<usize> {
    Ok(serde_json::from_str::<MaxFeatures>(rule).map_err(value_error)?.of(features))
}

/// The names of the criteria for classes, or for numbers.
#[pyfunction]
pub fn criteria(classifies: bool) -> Vec<&'static str> {
    Criterion::ALL
        .iter()
        .filter(|own| own.classifies() == classifies)
        .map(|own| own.name())
        .collect()
}

/// Each output has a weight for each class, or `None` to balance its classes: their weights if
/// `by_weight`, and else their rows.
#[pyfunction]
pub fn with_class_weights<'py>(
    labels: PyReadonlyArray2<'py, u32>,
    given: Vec<Option<Vec<f64>>>,
    weights: Weights,
    by_weight: bool,
) -> PyResult<Vector<'py, f64>> {
    let rule =
        |own: Option<_>| own.map_or(ClassWeights::Balanced { by_weight }, ClassWeights::Given);
    let rules: Vec<_> = given.into_iter().map(rule).collect();
    let weights =
        woodlot_tree::with_class_weights(labels.as_slice()?, &rules, weights_of(&weights)?);
    Ok(weights.map_err(exception)?.into_pyarray(labels.py()))
}

#[pyfunction]
pub fn check_values(criterion: &str, y: PyReadonlyArray2<f64>, is_forest: bool) -> PyResult<()> {
    let criterion = serde_json::from_value(criterion.into()).map_err(value_error)?;
    woodlot_tree::check_values(criterion, y.as_slice()?.iter().copied(), is_forest)
        .map_err(exception)
}
