//! A borrowed view of features, in whatever type, order and place the caller holds them.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use crate::error::{Result, require};
use crate::sparse::Sparse;

/// A number that a [`Matrix`] can hold. Trees see every one as the nearest `f32`.
pub trait Element: sealed::Cell {
    /// The name of this type at run time.
    const DTYPE: Dtype;
}

mod sealed {
    pub trait Cell: Copy + Sync {
        fn to_f32(self) -> f32;
    }
}
use sealed::Cell;

macro_rules! dtypes {
    ($($name:ident: $type:ty = $convert:expr,)+) => {
        /// The type of a matrix's cells. Booleans are `U8`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Dtype {
            $(#[doc = concat!("`", stringify!($type), "`")] $name,)+
        }

        impl Dtype {
            /// Bytes a cell.
            pub fn size(self) -> usize {
                match self {
                    $(Self::$name => size_of::<$type>(),)+
                }
            }
        }

        $(impl Element for $type {
            const DTYPE: Dtype = Dtype::$name;
        }

        impl Cell for $type {
            fn to_f32(self) -> f32 {
                $convert(self)
            }
        })+

        impl Dense {
            /// Converts `out.len()` cells along a row, from the address `first` on.
            ///
            /// # Safety
            /// The cells are in host memory, and all inside the matrix.
            unsafe fn read(&self, first: usize, out: &mut [f32]) {
                let step = self.strides[1];
                match self.dtype {
                    // SAFETY: the caller's promise.
                    $(Dtype::$name => unsafe { read_cells(first, step, out, <$type as Cell>::to_f32) },)+
                }
            }
        }
    };
}

// The order is that of `Dtype` in kernels/matrix.cuh.
dtypes! {
    F32: f32 = |cell| cell,
    F64: f64 = |cell| cell as f32,
    F16: half::f16 = f32::from,
    BF16: half::bf16 = f32::from,
    U8: u8 = f32::from,
    I8: i8 = f32::from,
    U16: u16 = f32::from,
    I16: i16 = f32::from,
    U32: u32 = |cell| cell as f32,
    I32: i32 = |cell| cell as f32,
    U64: u64 = |cell| cell as f32,
    I64: i64 = |cell| cell as f32,
}

/// # Safety
/// `out.len()` values of `T` can be read from `first` on, `step` bytes apart.
unsafe fn read_cells<T, U>(first: usize, step: isize, out: &mut [U], convert: impl Fn(T) -> U) {
    let mut read = |step: isize| {
        for (i, cell) in out.iter_mut().enumerate() {
            let address = first.wrapping_add_signed(i as isize * step);
            // SAFETY: the caller's promise; NumPy arrays need not be aligned.
            *cell = convert(unsafe { (address as *const T).read_unaligned() });
        }
    };
    // A constant step lets the compiler use vector instructions.
    if step == size_of::<T>() as isize { read(size_of::<T>() as isize) } else { read(step) }
}

/// Cells at fixed distances from one another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dense {
    pub address: usize,
    pub dtype: Dtype,
    pub shape: [usize; 2],
    /// Bytes to the next row and to the next feature.
    pub strides: [isize; 2],
    /// The GPU that holds the cells, if the host does not.
    pub gpu: Option<usize>,
}

impl Dense {
    pub fn address_of(&self, row: usize, feature: usize) -> usize {
        let offset = row as isize * self.strides[0] + feature as isize * self.strides[1];
        self.address.wrapping_add_signed(offset)
    }

    /// Whether a column's cells lie closer together than a row's.
    pub fn by_column(&self) -> bool {
        self.strides[0].abs() < self.strides[1].abs()
    }

    /// The addresses that hold the cells.
    pub fn span(&self) -> Range<usize> {
        let [last_row, last_feature] = self.shape.map(|length| length.saturating_sub(1));
        let corners = [(0, 0), (last_row, 0), (0, last_feature), (last_row, last_feature)]
            .map(|(row, feature)| self.address_of(row, feature));
        let (low, high) = corners.iter().fold((usize::MAX, 0), |(l, h), &c| (c.min(l), c.max(h)));
        low..high + self.dtype.size()
    }

    /// Fills `out` with the cells of `features`, one row after another, starting `skip` cells into
    /// the first row.
    pub fn read_rows(&self, row: usize, features: Range<usize>, skip: usize, out: &mut [f32]) {
        // SAFETY: `by_stretch` names only cells that can be read.
        self.by_stretch(row, features, skip, out, |first, out| unsafe { self.read(first, out) });
    }

    /// As [`Dense::read_rows`], but keeps each cell's bits, in a `T` of the same size.
    pub fn copy_rows<T: Pod>(
        &self,
        row: usize,
        features: Range<usize>,
        skip: usize,
        out: &mut [T],
    ) {
        assert!(size_of::<T>() == self.dtype.size());
        // SAFETY: as above, and any bits are a `T`.
        let copy =
            |first, out: &mut [T]| unsafe { read_cells(first, self.strides[1], out, |c: T| c) };
        self.by_stretch(row, features, skip, out, copy);
    }

    /// Gives `read` the address of each stretch of evenly spaced cells, and its part of `out`.
    fn by_stretch<T>(
        &self,
        mut row: usize,
        features: Range<usize>,
        mut skip: usize,
        mut out: &mut [T],
        read: impl Fn(usize, &mut [T]),
    ) {
        let rows = (skip + out.len()).div_ceil(features.len());
        assert!(self.gpu.is_none() && row + rows <= self.shape[0] && features.end <= self.shape[1]);
        assert!(skip < features.len());
        // Rows that follow one another with no gap are read as one.
        let gapless = self.strides[0] == features.len() as isize * self.strides[1];
        while !out.is_empty() {
            let length = if gapless { out.len() } else { out.len().min(features.len() - skip) };
            let cells;
            (cells, out) = out.split_at_mut(length);
            read(self.address_of(row, features.start + skip), cells);
            (row, skip) = (row + 1, 0);
        }
    }

    /// The same cells, with columns for rows.
    pub fn transposed(&self) -> Self {
        let ([rows, features], [down, across]) = (self.shape, self.strides);
        Self { shape: [features, rows], strides: [across, down], ..*self }
    }
}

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
