//! Training a booster.

use std::cell::Cell;

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use woodlot_tree::{BoostParams, Extras};

use crate::error::exception;
use crate::input::{Features, Target, Weights, dataset, parameters};
use crate::jobs::{Grown, grown};
use crate::model::Model;
use crate::options::Options;
use crate::views::Vector;

type Rows<'py> = (Features<'py>, Target<'py>, Weights<'py>);

/// As [`Extras`]. `after_round` returns whether to go on.
#[derive(FromPyObject)]
pub struct Given<'py> {
    validation: Option<Rows<'py>>,
    earlier: Option<Bound<'py, Model>>,
    start: Option<PyReadonlyArray2<'py, f64>>,
    after_round: Option<Py<PyAny>>,
}

/// As `fit`, for a booster.
#[pyfunction]
pub fn boost(
    py: Python,
    rows: Rows,
    params: &str,
    given: Given,
    missing_left: Vec<u32>,
    options: &Options,
) -> PyResult<Grown> {
    let params: BoostParams = parameters(params)?;
    let data = dataset(&rows.0, &rows.1, &rows.2)?;
    let validation = given.validation.as_ref().map(|(x, y, weights)| dataset(x, y, weights));
    let (validation, earlier) = (validation.transpose()?, given.earlier.as_ref().map(Bound::get));
    let start = given.start.as_ref().map(PyReadonlyArray2::as_slice).transpose()?;
    let ask = given.after_round.as_ref();
    let (fit, raised) = options.run(py, |options| {
        let raised = Cell::new(None);
        let after_round = |model: &woodlot_tree::Model| {
            let call = |py: Python| {
                ask.map(|ask| ask.bind(py).call1((Model(model.clone()),))?.is_truthy())
            };
            let answer = Python::try_attach(call).flatten();
            answer.is_some_and(|own| own.map_err(|error| raised.set(Some(error))) == Ok(true))
        };
        let mut extras = Extras::default();
        (extras.validation, extras.start) = (validation.as_ref(), start);
        extras.earlier = earlier.map(|model| &model.0);
        extras.after_round = ask.map(|_| &after_round as _);
        Ok((woodlot_tree::boost_with(&data, &params, &extras, options)?, raised.take()))
    })?;
    raised.map_or_else(|| grown(py, fit, &missing_left), Err)
}

/// Whether a booster holds out each row. A regression has no `labels`.
#[pyfunction]
pub fn held_out<'py>(
    rows: usize,
    labels: PyReadonlyArray1<'py, u32>,
    fraction: f64,
    seed: u64,
) -> PyResult<Vector<'py, bool>> {
    let marks = woodlot_tree::held_out(rows, labels.as_slice()?, fraction, seed);
    Ok(marks.map_err(exception)?.into_pyarray(labels.py()))
}
