//! SHAP values, of woodlot's models and of scikit-learn's.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use woodlot_tree::ForeignTree;

use crate::error::exception;
use crate::input::Features;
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
    fn new(py: Python, model: &Model, columns: Vec<u32>) -> PyResult<Self> {
        let explainer = py.detach(|| woodlot_tree::Explainer::with_columns(&model.0, &columns));
        explainer.map(Self).map_err(exception)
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
