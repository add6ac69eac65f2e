//! A borrowed view of features, in whatever type, order and place the caller holds them.

use std::marker::PhantomData;
use std::ops::Range;

use crate::data::dense::{Dense, Dtype, Element, nearest_whole};
use crate::data::sparse::Sparse;
use crate::error::{Result, require};
use crate::runtime::device::{KernelTime, Workload};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Storage<'a> {
    Dense(Dense),
    SparseRows(Sparse<'a>),
    SparseColumns(Sparse<'a>),
}

/// Rows of features, borrowed. NaN marks a missing value; infinity is an error, except to a
/// histogram booster.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    shape: [usize; 2],
    pub(crate) storage: Storage<'a>,
    remainders: &'a [Vec<i64>],
    reals: &'a [Vec<f64>],
    pub(crate) takes_infinity: bool,
    /// The same cells on the GPU that is at work, if a host matrix has been uploaded.
    pub(crate) uploaded: Option<Dense>,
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
        Self::new(shape, Storage::Dense(Dense { address, dtype, shape, strides, gpu: None }))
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
        Self::new(shape, Storage::Dense(Dense { address, dtype, shape, strides, gpu: Some(gpu) }))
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
        Ok(Self::new([sparse.lines(), features], Storage::SparseRows(sparse)))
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
        Ok(Self::new([rows, sparse.lines()], Storage::SparseColumns(sparse)))
    }

    fn new(shape: [usize; 2], storage: Storage<'a>) -> Self {
        let (takes_infinity, uploaded) = (false, None);
        Self {
            shape,
            storage,
            remainders: &[],
            reals: &[],
            takes_infinity,
            uploaded,
            borrow: PhantomData,
        }
    }

    /// The same cells, among which infinity is a value if `takes_infinity`.
    pub(crate) fn taking_infinity(self, takes_infinity: bool) -> Self {
        Self { takes_infinity, ..self }
    }

    /// Some of the features of a dense matrix.
    pub(crate) fn columns(&self, features: Range<usize>) -> Self {
        let dense = self.dense().expect("the caller has refused a sparse matrix");
        assert!(features.end <= self.features());
        let shape = [self.rows(), features.len()];
        let part = |all: Dense| Dense { address: all.address_of(0, features.start), shape, ..all };
        let (storage, uploaded) = (Storage::Dense(part(*dense)), self.uploaded.map(part));
        let remainders = self.remainders.get(features.clone()).unwrap_or(&[]);
        let reals = self.reals.get(features).unwrap_or(&[]);
        Self { shape, storage, remainders, reals, uploaded, ..*self }
    }

    /// One cell of a host matrix.
    #[inline]
    pub(crate) fn cell(&self, row: usize, feature: usize) -> f32 {
        let stored = |(indices, values): (&[u32], &[f32]), index: usize| {
            indices.binary_search(&(index as u32)).map_or(0.0, |at| values[at])
        };
        match &self.storage {
            Storage::Dense(dense) => dense.cell(row, feature),
            Storage::SparseRows(sparse) => stored(sparse.line(row), feature),
            Storage::SparseColumns(sparse) => stored(sparse.line(feature), row),
        }
    }

    /// Adds to a host matrix of `f32` what rounding took from its large whole numbers, so that a
    /// few 64-bit columns need not widen all the others.
    ///
    /// `remainders` has a list for each feature. It is empty, or has for each row the true number
    /// less its cell, which is the nearest `f32`.
    pub fn with_remainders(self, remainders: &'a [Vec<i64>]) -> Result<Self> {
        self.check_lists(remainders).map(|()| Self { remainders, ..self })
    }

    /// Adds to a host matrix of `f32` the `f64` values of some features, for a histogram booster.
    /// `reals` has a list for each feature, which is empty or has each row's value.
    pub fn with_reals(self, reals: &'a [Vec<f64>]) -> Result<Self> {
        self.check_lists(reals).map(|()| Self { reals, ..self })
    }

    fn check_lists<T>(&self, lists: &[Vec<T>]) -> Result<()> {
        require!(
            self.dense().is_some_and(|dense| dense.dtype == Dtype::F32 && dense.gpu.is_none()),
            "only a dense matrix of f32 on the host takes remainders or reals"
        );
        require!(
            lists.len() == self.features()
                && lists.iter().all(|list| [0, self.rows()].contains(&list.len())),
            "each feature needs a list, which is empty or has a number for each row"
        );
        Ok(())
    }

    /// Whether `feature` may hold fractions that its `f32` cells do not tell.
    pub(crate) fn may_be_fine(&self, feature: usize) -> bool {
        self.dense().is_some_and(|dense| dense.dtype == Dtype::F64)
            || self.reals.get(feature).is_some_and(|list| !list.is_empty())
    }

    /// A value of a host matrix, as nearly as `f64` holds it.
    #[inline]
    pub(crate) fn real(&self, row: usize, feature: usize) -> f64 {
        if let Some(dense) = self.dense().filter(|dense| dense.outdoes_f32()) {
            return dense.real(row, feature);
        }
        let remainder = self.remainders.get(feature).and_then(|list| list.get(row));
        let rounded =
            || f64::from(self.cell(row, feature)) + remainder.map_or(0.0, |&own| own as f64);
        self.reals.get(feature).and_then(|list| list.get(row)).copied().unwrap_or_else(rounded)
    }

    /// Whether `feature` may hold whole numbers that its `f32` cells do not tell.
    pub(crate) fn may_be_wide(&self, feature: usize) -> bool {
        self.dense().is_some_and(Dense::outdoes_f32)
            || self.remainders.get(feature).is_some_and(|list| !list.is_empty())
    }

    /// The whole number that is nearest to a value of a host matrix, and whether the value is that
    /// number. `cell` is the value as an `f32`.
    #[inline]
    pub(crate) fn exact(&self, row: usize, feature: usize, cell: f32) -> (i128, bool) {
        if let Some(dense) = self.dense().filter(|dense| dense.outdoes_f32()) {
            return dense.exact(row, feature);
        }
        let (whole, is_whole) = nearest_whole(cell.into());
        let remainder = self.remainders.get(feature).and_then(|list| list.get(row));
        (whole.saturating_add(remainder.map_or(0, |&remainder| remainder.into())), is_whole)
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
        self.dense().map_or(0, |dense| dense.narrow_dtype().size())
    }

    /// The cells that a sparse matrix stores; 0 for a dense one.
    pub(crate) fn stored_cells(&self) -> usize {
        match self.storage {
            Storage::SparseRows(sparse) | Storage::SparseColumns(sparse) => sparse.cells(),
            Storage::Dense(_) => 0,
        }
    }

    /// What the choice of device depends on, for a job on which a GPU would save these seconds.
    pub(crate) fn workload(&self, saving: f64) -> Workload {
        let cpu_only = self.dense().is_none().then_some("a sparse matrix");
        Workload {
            holder: self.dense().and_then(|dense| dense.gpu),
            cpu_only,
            saving,
            kernels: KernelTime::default(),
        }
    }

    pub(crate) fn dense(&self) -> Option<&Dense> {
        match &self.storage {
            Storage::Dense(dense) => Some(dense),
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
