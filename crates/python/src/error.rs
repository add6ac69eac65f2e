//! The core's errors and notices as Python's exceptions and warnings.

use std::ffi::CString;
use std::fmt::Display;

use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyRuntimeWarning, PyValueError};
use pyo3::prelude::*;
use woodlot_tree::Error;

pub fn exception(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error {
        Error::Invalid(_) | Error::CpuOnly(_) | Error::Format(_) => PyValueError::new_err(message),
        Error::Gpu(woodlot_gpu::Error::OutOfMemory { .. })
        | Error::GpuMemory { .. }
        | Error::ForestTooLarge { .. }
        | Error::Memory { .. } => PyMemoryError::new_err(message),
        // Python picks the subclass, such as FileNotFoundError, from the number or the kind.
        Error::File { path, cause } => match cause.raw_os_error().filter(|_| cfg!(unix)) {
            Some(errno) => PyOSError::new_err((errno, cause.to_string(), path.into_os_string())),
            None => std::io::Error::new(cause.kind(), message).into(),
        },
        _ => PyRuntimeError::new_err(message),
    }
}

pub fn array_exception(error: woodlot_array::Error) -> PyErr {
    match error {
        woodlot_array::Error::Invalid(message) => PyValueError::new_err(message),
        woodlot_array::Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        woodlot_array::Error::Gpu(error) => exception(error),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

pub fn value_error(cause: impl Display) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

pub fn warn(py: Python, notice: Option<String>) -> PyResult<()> {
    let Some(notice) = notice else { return Ok(()) };
    PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &CString::new(notice)?, 1)
}
