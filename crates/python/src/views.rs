//! Where an array's cells lie.

use numpy::{PyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use woodlot_array::{Dtype, View};

use crate::error::{array_exception, value_error};

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// Where the array's first cell lies.
pub fn address_of(array: &Bound<PyUntypedArray>) -> usize {
    // SAFETY: the pointer is that of a live NumPy array.
    unsafe { (*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data as usize }
}

/// A view of items whose strides are in bytes.
///
/// # Safety
/// As for [`View::from_raw`].
pub unsafe fn view_of<'a>(
    address: usize,
    dtype: Dtype,
    shape: &[usize],
    strides: &[isize],
    gpu: Option<usize>,
) -> PyResult<View<'a>> {
    let size = dtype.size() as isize;
    if shape.iter().zip(strides).any(|(&length, stride)| length > 1 && stride % size != 0) {
        return Err(value_error("the array's cells are not aligned; pass a copy of it"));
    }
    let strides: Vec<_> = strides.iter().map(|bytes| bytes / size).collect();
    // SAFETY: the caller vouches for the items.
    unsafe { View::from_raw(address as u64, dtype, shape, Some(&strides), gpu) }
        .map_err(array_exception)
}

/// The lengths or the strides of a matrix.
pub fn pair<T: Copy>(axes: &[T]) -> PyResult<[T; 2]> {
    axes.try_into().map_err(|_| value_error(format!("X has {} dimensions, not 2", axes.len())))
}
