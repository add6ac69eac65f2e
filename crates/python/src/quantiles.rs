//! A forest's quantiles and prediction intervals.

use pyo3::prelude::*;

use crate::error::exception;
use crate::input::{Features, Target, Weights, dataset};
use crate::jobs::to_numpy;
use crate::model::Model;
use crate::options::Options;
use crate::views::Vector;

#[pyclass(frozen, module = "woodlot._core")]
pub struct Quantiles(woodlot_tree::Quantiles);

#[pymethods]
impl Quantiles {
    #[new]
    fn new(
        py: Python,
        model: &Model,
        rows: (Features, Target, Weights),
        options: &Options,
    ) -> PyResult<Self> {
        let data = dataset(&rows.0, &rows.1, &rows.2)?;
        options.run(py, |options| woodlot_tree::Quantiles::new(&model.0, &data, options)).map(Self)
    }

    #[staticmethod]
    fn of(py: Python, model: &Model) -> PyResult<Option<Self>> {
        Ok(py.detach(|| woodlot_tree::Quantiles::of(&model.0)).map_err(exception)?.map(Self))
    }

    fn to_model(&self, py: Python) -> PyResult<Model> {
        py.detach(|| self.0.to_model()).map(Model).map_err(exception)
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        x: Features,
        quantiles: Vec<f64>,
        options: &Options,
    ) -> PyResult<Vector<'py, f64>> {
        let x = x.matrix()?;
        to_numpy(py, options.run(py, |options| self.0.predict(&x, &quantiles, options))?)
    }

    fn predict_interval<'py>(
        &self,
        py: Python<'py>,
        x: Features,
        coverage: f64,
        options: &Options,
    ) -> PyResult<Vector<'py, f64>> {
        let x = x.matrix()?;
        to_numpy(py, options.run(py, |options| self.0.predict_interval(&x, coverage, options))?)
    }
}
