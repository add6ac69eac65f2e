//! What the target adds to a frame's features.

use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use woodlot_features::{Job, Y, choose, open_columns, repeat};
use woodlot_table::Features;
use woodlot_tree::{Criterion, Params};

use crate::encodings::Encodings;
use crate::error::value_error;
use crate::frame::{Encoded, Remainders, copied, to_python};
use crate::input::{Target, Weights, weights_of};
use crate::options::Options;

/// The kind of fit that the features are for.
#[derive(FromPyObject)]
pub struct Purpose {
    is_forest: bool,
    /// Whether its trees join earlier ones, whose derived features they must have.
    joins: bool,
    splitter: String,
    categorical: Vec<u32>,
    monotonic: Vec<i8>,
}

impl Purpose {
    fn params(&self) -> PyResult<Params> {
        let mut params = Params::random_forest(Criterion::Gini, 1);
        params.forest = params.forest.filter(|_| self.is_forest);
        params.splitter =
            serde_json::from_value(self.splitter.as_str().into()).map_err(value_error)?;
        (params.categorical, params.monotonic) = (self.categorical.clone(), self.monotonic.clone());
        Ok(params)
    }
}

/// The features of a fit and their encodings, from those that `Reader.learn` gave; `None` if they
/// stay as they are.
#[pyfunction]
pub fn derive<'py>(
    encoded: (PyReadonlyArray2<'py, f32>, Option<PyRef<Remainders>>),
    encodings: &Encodings,
    y: Target,
    weights: Weights,
    purpose: Purpose,
    options: &Options,
) -> PyResult<Option<(Encoded<'py>, Encodings)>> {
    let (cells, remainders) = encoded;
    let (py, params, columns) = (cells.py(), purpose.params()?, encodings.own.features.len());
    let is_settled = match purpose.joins {
        true => encodings.own.derived.is_empty(),
        false => open_columns(&encodings.own, &params).is_empty(),
    };
    if is_settled {
        return Ok(None);
    } else if cells.shape()[1] != columns || !cells.is_fortran_contiguous() {
        return Err(value_error("these are not the features of those encodings"));
    }
    let (remainders, reals) = match remainders {
        Some(all) => (
            all.wholes.iter().map(|own| copied(own)).collect::<PyResult<_>>()?,
            all.reals.iter().map(|own| copied(own)).collect::<PyResult<_>>()?,
        ),
        None => (vec![Vec::new(); columns], vec![Vec::new(); columns]),
    };
    let mut features =
        Features { rows: cells.shape()[0], cells: copied(cells.as_slice()?)?, remainders, reals };
    let y = match &y {
        Target::Labels(labels) => Y::Labels(labels.as_slice()?),
        Target::Values(values) => Y::Values(values.as_slice()?),
    };
    let (job, _reserve) = (Job { y, weights: weights_of(&weights)? }, encodings.reserve()?);
    let mut own = encodings.own.clone();
    options.run(py, |options| match purpose.joins {
        true => repeat(&mut features, &own, job),
        false => choose(&mut features, &mut own, job, &params, options),
    })?;
    Ok(Some((to_python(py, features)?, own.into())))
}
