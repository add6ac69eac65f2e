//! A borrowed view of features, in whatever type, order and place the caller holds them.

use std::marker::PhantomData;

pub(crate) use crate::dense::Dense;
pub use crate::dense::{Dtype, Element};
use crate::error::{Result, require};
use crate::sparse::Sparse;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Cells<'a> {
    Dense(Dense),
    SparseRows(Sparse<'a>),
    SparseColumns(Sparse<'a>),
}

/// Rows of features, borrowed. NaN marks a missing value; infinity is an error.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    shape: [usize; 2],
    pub(crate) cells: Cells<'a>,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Matrix<'a> {
    /// Views `cells` as one row after another, each `features` long.
    pub fn from_rows<T: Element>(cells: &'a [T], features: usize) -> Result<Self> {
        let rows = count_rows(cells.len(), features)?;
        let size = size_of::<T>() as isize;
        let strides = [features as isize * size, size];
        // SAFETY: the shape covers exactly the borrowed slice.
        Ok(unsafe { Self::from_raw(cells.as_ptr() as usize, T::DTYPE, [rows, features], strides) })
    }

    /// Views `cells` as `features` columns, one after another.
    pub fn from_columns<T: Element>(cells: &'a [T], features: usize) -> Result<Self> {
        let rows = count_rows(cells.len(), features)?;
        let size = size_of::<T>() as isize;
        let strides = [size, rows as isize * size];
        // SAFETY: the shape covers exactly the borrowed slice.
        Ok(unsafe { Self::from_raw(cells.as_ptr() as usize, T::DTYPE, [rows, features], strides) })
    }

    /// Views host memory as `[rows, features]` cells, with `strides` in bytes along each.
    ///
    /// # Safety
    /// Every cell can be read, and none changes, for the lifetime `'a`.
    pub unsafe fn from_raw(
        address: usize,
        dtype: Dtype,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> Self {
        Self::new(shape, Cells::Dense(Dense { address, dtype, shape, strides, gpu: None }))
    }

    /// As [`Matrix::from_raw`], for memory in the primary context of GPU number `gpu`.
    ///
    /// # Safety
    /// Every cell is aligned and can be read, and none changes, for the lifetime `'a`. Work that
    /// writes the cells has finished.
    pub unsafe fn from_raw_on_gpu(
        gpu: usize,
        address: usize,
        dtype: Dtype,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> Self {
        Self::new(shape, Cells::Dense(Dense { address, dtype, shape, strides, gpu: Some(gpu) }))
    }

    /// Views compressed sparse rows (CSR), the sparse form that prediction takes.
    ///
    /// Row `r` holds `values[offsets[r]..offsets[r + 1]]` at the same range of `indices`, which
    /// rise strictly within it. Other cells are zero, and none may be NaN.
    pub fn from_sparse_rows(
        features: usize,
        offsets: &'a [usize],
        indices: &'a [u32],
        values: &'a [f32],
    ) -> Result<Self> {
        let sparse = Sparse::new("row", features, offsets, indices, values)?;
        Ok(Self::new([sparse.lines(), features], Cells::SparseRows(sparse)))
    }

    /// Views compressed sparse columns (CSC), the sparse form that fitting takes. The layout is
    /// that of [`Matrix::from_sparse_rows`], with columns for rows.
    pub fn from_sparse_columns(
        rows: usize,
        offsets: &'a [usize],
        indices: &'a [u32],
        values: &'a [f32],
    ) -> Result<Self> {
        let sparse = Sparse::new("column", rows, offsets, indices, values)?;
        Ok(Self::new([rows, sparse.lines()], Cells::SparseColumns(sparse)))
    }

    fn new(shape: [usize; 2], cells: Cells<'a>) -> Self {
        Self { shape, cells, borrow: PhantomData }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.shape[1]
    }

    /// The bytes that hold all that trees see of a dense cell: its own, or those of an `f32`.
    pub(crate) fn narrow_size(&self) -> usize {
        self.dense().map_or(0, |dense| dense.dtype.size().min(size_of::<f32>()))
    }

    pub(crate) fn dense(&self) -> Option<&Dense> {
        match &self.cells {
            Cells::Dense(dense) => Some(dense),
            _ => None,
        }
    }
}

fn count_rows(cells: usize, features: usize) -> Result<usize> {
    require!(features > 0, "a matrix needs at least one feature");
    require!(
        cells.is_multiple_of(features),
        "{cells} cells do not fill rows of {features} features"
    );
    Ok(cells / features)
}
