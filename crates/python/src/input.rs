//! Python's arrays, lent to the core without a copy.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use woodlot_tree::{Dataset, Matrix};

use crate::dlpack::GpuArray;
use crate::dtype::CellType;
use crate::error::{exception, value_error};
use crate::frame::Remainders;
use crate::views::{address_of, pair};

#[derive(FromPyObject)]
pub enum Features<'py> {
    Host(Bound<'py, PyUntypedArray>),
    Gpu(Bound<'py, GpuArray>),
    Exact {
        cells: Bound<'py, PyUntypedArray>,
        remainders: Bound<'py, Remainders>,
    },
    Sparse {
        shape: (usize, usize),
        by_rows: bool,
        offsets: PyReadonlyArray1<'py, usize>,
        indices: PyReadonlyArray1<'py, u32>,
        values: PyReadonlyArray1<'py, f32>,
    },
}

impl Features<'_> {
    pub fn matrix(&self) -> PyResult<Matrix<'_>> {
        match self {
            Self::Host(array) => matrix_of(array),
            Self::Exact { cells, remainders } => {
                let Remainders { wholes, reals } = remainders.get();
                let x = matrix_of(cells)?.with_remainders(wholes);
                x.and_then(|x| x.with_reals(reals)).map_err(exception)
            }
            Self::Gpu(array) => array.get().matrix(),
            Self::Sparse { shape: (rows, features), by_rows, offsets, indices, values } => {
                let py = offsets.py();
                let (offsets, indices) = (offsets.as_slice()?, indices.as_slice()?);
                let values = values.as_slice()?;
                py.detach(|| match by_rows {
                    true => Matrix::from_sparse_rows(*features, offsets, indices, values),
                    false => Matrix::from_sparse_columns(*rows, offsets, indices, values),
                })
                .map_err(exception)
            }
        }
    }
}

fn matrix_of<'a>(array: &'a Bound<PyUntypedArray>) -> PyResult<Matrix<'a>> {
    let (shape, strides) = (pair(array.shape())?, pair(array.strides())?);
    let dtype = CellType::of_numpy(array)?.core;
    // SAFETY: NumPy describes the cells, and the borrow keeps them alive. As with any call that
    // releases the GIL, other threads must not write to them meanwhile.
    Ok(unsafe { Matrix::from_raw(address_of(array), dtype, shape, strides) })
}

#[derive(FromPyObject)]
pub enum Target<'py> {
    Labels(PyReadonlyArray2<'py, u32>),
    Values(PyReadonlyArray2<'py, f64>),
}

pub type Weights<'py> = Option<PyReadonlyArray1<'py, f64>>;

pub fn weights_of<'a>(weights: &'a Weights) -> PyResult<Option<&'a [f64]>> {
    Ok(weights.as_ref().map(PyReadonlyArray1::as_slice).transpose()?)
}

/// Checks the three against one another. `y` is in C order.
pub fn dataset<'a>(x: &'a Features, y: &'a Target, weights: &'a Weights) -> PyResult<Dataset<'a>> {
    let data = match y {
        Target::Labels(labels) => Dataset::classification(x.matrix()?, labels.as_slice()?),
        Target::Values(values) => Dataset::regression(x.matrix()?, values.as_slice()?),
    };
    match weights_of(weights)? {
        Some(weights) => data.and_then(|data| data.with_weights(weights)),
        None => data,
    }
    .map_err(exception)
}

/// A trainer's parameters, from their JSON.
pub fn parameters<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json)
        .map_err(|error| value_error(format!("a parameter is out of range: {error}")))
}
