//! What the fits of a search share: ranks, and the models that are parts of others.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use woodlot_tree::{Dataset, Params, RankedData};

use crate::error::{exception, warn};
use crate::input::{Features, Target, Weights, dataset, parameters};
use crate::jobs::{Grown, grown};
use crate::model::Model;
use crate::options::Options;

/// The targets and weights of all the rows, and the rows to learn from, if not all.
#[derive(FromPyObject)]
pub struct Rows<'py>(Target<'py>, Weights<'py>, Option<PyReadonlyArray1<'py, u32>>);

impl Rows<'_> {
    fn of<'a>(&'a self, x: &'a Features) -> PyResult<Dataset<'a>> {
        let data = dataset(x, &self.0, &self.1)?;
        let Some(subset) = &self.2 else { return Ok(data) };
        data.with_rows(subset.as_slice()?).map_err(exception)
    }
}

#[pyclass(frozen, module = "woodlot._core")]
pub struct Ranked {
    /// It borrows from `x`, and so is dropped first.
    ranks: RankedData<'static>,
    x: Py<PyAny>,
}

#[pymethods]
impl Ranked {
    /// For so many `fits` like that of `rows` and `params`.
    #[new]
    fn new(
        x: Bound<PyAny>,
        rows: Rows,
        params: &str,
        fits: usize,
        options: &Options,
    ) -> PyResult<Self> {
        let (features, params): (Features, Params) = (x.extract()?, parameters(params)?);
        let data = rows.of(&features)?;
        let mut ranks =
            options.run(x.py(), |options| RankedData::for_fits(&data, &params, fits, options))?;
        warn(x.py(), ranks.notice.take())?;
        // SAFETY: the ranks borrow only the cells that `x` owns, and no one writes to those while a
        // search runs.
        let ranks = unsafe { std::mem::transmute::<RankedData, RankedData<'static>>(ranks) };
        Ok(Self { ranks, x: x.unbind() })
    }

    /// As the module's `fit`.
    fn fit(
        &self,
        py: Python,
        rows: Rows,
        params: &str,
        missing_left: Vec<u32>,
        options: &Options,
    ) -> PyResult<Grown> {
        let (features, params): (Features, Params) = (self.x.extract(py)?, parameters(params)?);
        let data = rows.of(&features)?.with_ranks(&self.ranks).map_err(exception)?;
        let fit = options.run(py, |options| woodlot_tree::fit(&data, &params, options))?;
        grown(py, fit, &missing_left)
    }
}

/// The model that `params` would give on the data of `whole`, if it is a part of that.
#[pyfunction]
pub fn part_of(
    py: Python,
    whole: &Model,
    params: &str,
    options: &Options,
) -> PyResult<Option<Model>> {
    let part = if whole.0.rounds() > 0 {
        whole.0.boosted_part(&parameters(params)?).map_err(exception)
    } else {
        let params: Params = parameters(params)?;
        options.run(py, |options| whole.0.part(&params, options))
    };
    Ok(part?.map(Model))
}
