//! Exporting a model to ONNX.

use std::cell::Cell;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use woodlot_onnx::Labels;
use woodlot_tree::Error;

use crate::encodings::Encodings;
use crate::error::exception;
use crate::model::{Model, bytes_of};

/// The first of these that Python's list can be.
#[derive(FromPyObject)]
pub enum Classes {
    Booleans(Vec<bool>),
    Wholes(Vec<i64>),
    Reals(Vec<f64>),
    Text(Vec<String>),
}

/// Also writes the bytes to any `path`.
#[pyfunction]
pub fn to_onnx<'py>(
    py: Python<'py>,
    model: &Model,
    columns: (Bound<Encodings>, Vec<String>),
    classes: Vec<Classes>,
    path: Option<PathBuf>,
) -> PyResult<Bound<'py, PyBytes>> {
    let labels = |classes| match classes {
        Classes::Booleans(own) => Labels::Booleans(own),
        Classes::Wholes(own) => Labels::Wholes(own),
        Classes::Reals(own) => Labels::Reals(own),
        Classes::Text(own) => Labels::Text(own),
    };
    let (columns, labels) =
        ((&columns.0.get().own, &columns.1[..]), classes.into_iter().map(labels));
    let bytes = py.detach(|| {
        let raised = Cell::new(None);
        let goes_on = |_| {
            let heard = Python::try_attach(|py| py.check_signals());
            heard.is_some_and(|heard| heard.map_err(|error| raised.set(Some(error))).is_ok())
        };
        let bytes = woodlot_onnx::export(&model.0, columns, labels.collect(), &goes_on);
        let bytes = raised.take().map_or_else(|| bytes.map_err(exception), Err)?;
        if let Some(path) = path {
            let written = woodlot_file::replace(&path, |out| out.write_all(&bytes));
            written.map_err(|cause| exception(Error::File { path, cause }))?;
        }
        PyResult::Ok(bytes)
    })?;
    bytes_of(py, &bytes)
}
