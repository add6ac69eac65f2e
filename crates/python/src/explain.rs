//! SHAP values, of woodlot's models and of scikit-learn's, and what shuffling a column does.

use std::collections::BTreeMap;

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use woodlot_tree::ForeignTree;

use crate::error::exception;
use crate::input::{Features, Target, Weights, dataset};
use crate::jobs::to_numpy;
use crate::model::Model;
use crate::options::Options;
use crate::views::Vector;

#[pyclass(frozen, module = "woodlot._core")]
pub struct Explainer(woodlot_tree::Explainer);

#[pymethods]
impl Explainer {
    /// `columns` has each feature's column.
    #[new]
    fn new(
        py: Python,
        model: &Model,
        columns: Vec<u32>,
        background: Option<Features>,
        options: &Options,
    ) -> PyResult<Self> {
        let background = background.as_ref().map(Features::matrix).transpose()?;
        let explainer = options.run(py, |options| {
            let explainer = woodlot_tree::Explainer::with_columns(&model.0, &columns)?;
            match &background {
                Some(rows) => explainer.with_background(rows, options),
                None => Ok(explainer),
            }
        });
        explainer.map(Self)
    }

    fn expected_values<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        self.0.expected_values().to_vec().into_pyarray(py)
    }

    fn shap_values<'py>(
        &self,
        py: Python<'py>,
        x: Features,
        options: &Options,
    ) -> PyResult<Vector<'py, f64>> {
        let x = x.matrix()?;
        to_numpy(py, options.run(py, |options| self.0.shap_values(&x, options))?)
    }

    fn interaction_values<'py>(
        &self,
        py: Python<'py>,
        x: Features,
        options: &Options,
    ) -> PyResult<Vector<'py, f64>> {
        let x = x.matrix()?;
        to_numpy(py, options.run(py, |options| self.0.interaction_values(&x, options))?)
    }
}

/// The values of each version of each row, or if `as_classes` their likeliest classes.
#[pyfunction]
pub fn predict_swapped<'py>(
    py: Python<'py>,
    model: &Model,
    both: (Features, Features),
    groups: (PyReadonlyArray1<u32>, usize),
    as_classes: bool,
    options: &Options,
) -> PyResult<Bound<'py, PyAny>> {
    let (both, groups) = ([&both.0.matrix()?, &both.1.matrix()?], (groups.0.as_slice()?, groups.1));
    if as_classes {
        let classes = options.run(py, |own| model.0.predict_swapped_classes(both, groups, own))?;
        return to_numpy(py, classes).map(Bound::into_any);
    }
    let values = options.run(py, |options| model.0.predict_swapped(both, groups, options))?;
    to_numpy(py, values).map(Bound::into_any)
}

#[pyfunction]
pub fn out_of_bag_importances<'py>(
    py: Python<'py>,
    model: &Model,
    rows: (Features, Target, Weights),
    columns: Vec<u32>,
    options: &Options,
) -> PyResult<Vector<'py, f64>> {
    let data = dataset(&rows.0, &rows.1, &rows.2)?;
    let falls = options.run(py, |options| model.0.out_of_bag_importances(&data, &columns, options));
    Ok(falls?.into_pyarray(py))
}

/// The columns of a [`ForeignTree`].
#[derive(FromPyObject)]
pub struct Nodes<'py> {
    left: PyReadonlyArray1<'py, i64>,
    right: PyReadonlyArray1<'py, i64>,
    feature: PyReadonlyArray1<'py, i64>,
    threshold: PyReadonlyArray1<'py, f64>,
    missing_left: PyReadonlyArray1<'py, bool>,
    weight: PyReadonlyArray1<'py, f64>,
    values: PyReadonlyArray1<'py, f64>,
    subsets: BTreeMap<usize, Vec<f32>>,
}

impl Nodes<'_> {
    fn tree(&self) -> PyResult<ForeignTree<'_>> {
        Ok(ForeignTree {
            children: [self.left.as_slice()?, self.right.as_slice()?],
            feature: self.feature.as_slice()?,
            threshold: self.threshold.as_slice()?,
            missing_left: self.missing_left.as_slice()?,
            weight: self.weight.as_slice()?,
            values: self.values.as_slice()?,
            subsets: &self.subsets,
        })
    }
}

#[pyfunction]
pub fn model_of_trees(
    py: Python,
    features: usize,
    trees: Vec<Nodes>,
    baseline: Vec<f64>,
    takes_float64: bool,
) -> PyResult<Model> {
    let trees = trees.iter().map(Nodes::tree).collect::<PyResult<Vec<_>>>()?;
    let convert =
        || woodlot_tree::Model::of_foreign_trees(features, &trees, &baseline, takes_float64);
    py.detach(convert).map(Model).map_err(exception)
}
