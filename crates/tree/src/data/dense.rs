//! Cells of any number type at fixed distances, and reading them as `f32`.

use std::ops::Range;

use bytemuck::Pod;

/// A number that a [`Matrix`](crate::Matrix) can hold. Trees see it as the nearest `f32`, except in
/// a column of whole numbers where that would merge two of them.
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
            /// One cell of a host matrix.
            #[inline]
            pub fn cell(&self, row: usize, feature: usize) -> f32 {
                assert!(self.gpu.is_none() && row < self.shape[0] && feature < self.shape[1]);
                let address = self.address_of(row, feature);
                match self.dtype {
                    // SAFETY: the cell is in the matrix, and of this type.
                    $(Dtype::$name => Cell::to_f32(unsafe { (address as *const $type).read_unaligned() }),)+
                }
            }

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

// The order is that of `Dtype` in kernels/common/matrix.cuh.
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

/// The nearest whole number, the lower of two, and whether `x` is that number.
#[inline]
pub(crate) fn nearest_whole(x: f64) -> (i128, bool) {
    if x.abs() >= (1u64 << 52) as f64 {
        return (x as i128, true);
    }
    let fraction = x - x as i64 as f64;
    ((x as i64 + i64::from(fraction > 0.5) - i64::from(fraction <= -0.5)).into(), fraction == 0.0)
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

    /// The type in which its cells go to a GPU.
    pub fn narrow_dtype(&self) -> Dtype {
        if self.dtype.size() < size_of::<f32>() { self.dtype } else { Dtype::F32 }
    }

    /// Whether the type has whole numbers that `f32` lacks.
    pub fn outdoes_f32(&self) -> bool {
        self.dtype != Dtype::F32 && self.dtype.size() >= size_of::<f32>()
    }

    /// As [`Matrix::exact`](crate::Matrix::exact), for a type that [outdoes `f32`](Self::outdoes_f32).
    #[inline]
    pub fn exact(&self, row: usize, feature: usize) -> (i128, bool) {
        assert!(self.gpu.is_none() && row < self.shape[0] && feature < self.shape[1]);
        macro_rules! read {
            ($type:ty) => {
                // SAFETY: the cell is in the matrix, and of this type.
                unsafe { (self.address_of(row, feature) as *const $type).read_unaligned() }
            };
        }
        match self.dtype {
            Dtype::U32 => (read!(u32).into(), true),
            Dtype::I32 => (read!(i32).into(), true),
            Dtype::U64 => (read!(u64).into(), true),
            Dtype::I64 => (read!(i64).into(), true),
            Dtype::F64 => nearest_whole(read!(f64)),
            _ => unreachable!("f32 holds every cell of this type"),
        }
    }

    /// As [`Matrix::real`](crate::Matrix::real), for a type that [outdoes `f32`](Self::outdoes_f32).
    #[inline]
    pub fn real(&self, row: usize, feature: usize) -> f64 {
        if self.dtype != Dtype::F64 {
            return self.exact(row, feature).0 as f64;
        }
        assert!(self.gpu.is_none() && row < self.shape[0] && feature < self.shape[1]);
        // SAFETY: the cell is in the matrix, and of this type.
        unsafe { (self.address_of(row, feature) as *const f64).read_unaligned() }
    }

    /// Whether a column's cells lie closer together than a row's.
    pub fn by_column(&self) -> bool {
        self.strides[0].abs() < self.strides[1].abs()
    }

    /// All cells of a host matrix, if they lie as a slice of `f32` does, row after row.
    ///
    /// # Safety
    /// The cells last for `'a`.
    pub unsafe fn packed<'a>(&self) -> Option<&'a [f32]> {
        let ([rows, features], first) = (self.shape, self.address as *const f32);
        let is_packed = self.strides == [4 * features as isize, 4] && rows * features > 0;
        let is_slice = is_packed && self.dtype == Dtype::F32 && first.is_aligned();
        // SAFETY: these are the cells, with no gap.
        (is_slice && self.gpu.is_none())
            .then(|| unsafe { std::slice::from_raw_parts(first, rows * features) })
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

    /// Fills `out` with whole columns from `feature` on. Where cells lie by row, that is faster for
    /// several than for each alone.
    pub fn read_columns(&self, feature: usize, out: &mut [f32]) {
        const TILE: usize = 16;
        let (rows, columns) = (self.shape[0], self.transposed());
        if self.by_column() || out.len() <= rows {
            return columns.read_rows(feature, 0..rows, 0, out);
        }
        // A few rows stay in the cache while one column after another reads them.
        for start in (0..rows).step_by(TILE) {
            let end = rows.min(start + TILE);
            for (feature, column) in (feature..).zip(out.chunks_exact_mut(rows)) {
                assert!(self.gpu.is_none() && feature < self.shape[1]);
                // SAFETY: these are cells of one column of a host matrix.
                unsafe { columns.read(self.address_of(start, feature), &mut column[start..end]) };
            }
        }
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
