//! Gets a matrix's cells to the side that needs them.

use std::ops::Range;

use woodlot_gpu::{Buffer, Gpu, Ptr, Stream};

use super::args::DeviceMatrix;
use crate::data::dense::Dense;
use crate::data::limits::MAX_FEATURES;
use crate::data::matrix::Matrix;
use crate::data::wide::FINE;
use crate::error::{Error, Result};
use crate::runtime::pages::large_zeros;

/// Runs `work` on `x`, or on a copy of it if it is on a GPU.
pub(crate) fn with_host_matrix<T>(
    x: &Matrix,
    work: impl FnOnce(&Matrix) -> Result<T>,
) -> Result<T> {
    let Some((dense, Some(gpu))) = x.dense().filter(|_| x.rows() > 0).map(|d| (d, d.gpu)) else {
        return work(x);
    };
    let (span, stream) = (dense.span(), Gpu::open(gpu)?.stream()?);
    let mut copy: Vec<u8> = large_zeros(span.len())?;
    // SAFETY: the span runs from the matrix's first cell to its last, within one allocation.
    unsafe { stream.download(Ptr::from_address(span.start as u64), &mut copy) }?;
    let address = copy.as_ptr() as usize + (dense.address - span.start);
    // SAFETY: the copy holds the same cells at the same distances, and outlives the view.
    let on_host = unsafe { Matrix::from_raw(address, dense.dtype, dense.shape, dense.strides) };
    work(&on_host.taking_infinity(x.takes_infinity))
}

/// Runs `work` on a dense `x` that has been uploaded whole, so that kernels can take a few of its
/// columns at a time without the host reading every row again.
pub(crate) fn with_uploaded<T>(
    stream: &Stream,
    x: &Matrix,
    work: impl FnOnce(&Matrix) -> Result<T>,
) -> Result<T> {
    let (viewer, mut x) = (Viewer::new(stream, x, x.rows() * x.features())?, *x);
    let view = viewer.view(0..x.rows(), 0..x.features())?;
    let dense = *viewer.dense;
    x.uploaded = Some(Dense {
        address: view.cells.address() as usize,
        dtype: if dense.gpu.is_some() { dense.dtype } else { dense.narrow_dtype() },
        strides: [view.row_stride, view.feature_stride].map(|stride| stride as isize),
        gpu: Some(stream.gpu().ordinal()),
        ..dense
    });
    work(&x)
}

/// Shows a matrix to kernels, a block of cells at a time.
pub(crate) struct Viewer<'a> {
    stream: &'a Stream,
    dense: &'a Dense,
    /// Room for a block, if the matrix is on the host. Cells of 8 and 16 bits keep their type.
    block: Buffer<u8>,
    /// Where kernels note the earliest infinite cell.
    first_infinity: Buffer<u64>,
    takes_infinity: bool,
}

impl<'a> Viewer<'a> {
    pub fn new(stream: &'a Stream, x: &'a Matrix, max_cells: usize) -> Result<Self> {
        let dense = x.uploaded.as_ref().or(x.dense()).ok_or(Error::CpuOnly("a sparse matrix"))?;
        let block = stream.alloc(Self::bytes(x, max_cells) - size_of::<u64>())?;
        let first_infinity = stream.to_device(&[u64::MAX])?;
        Ok(Self { stream, dense, block, first_infinity, takes_infinity: x.takes_infinity })
    }

    /// The device memory that [`Viewer::new`] takes.
    pub fn bytes(x: &Matrix, max_cells: usize) -> usize {
        let on_host = x.uploaded.is_none() && x.dense().is_some_and(|dense| dense.gpu.is_none());
        size_of::<u64>() + if on_host { max_cells * x.narrow_size() } else { 0 }
    }

    /// The view holds for the stream's work until the next call.
    pub fn view(&self, rows: Range<usize>, features: Range<usize>) -> Result<DeviceMatrix> {
        let dense = self.dense;
        if dense.gpu.is_some() {
            let cells = Ptr::from_address(dense.address_of(rows.start, features.start) as u64);
            let [row_stride, feature_stride] = dense.strides.map(|stride| stride as i64);
            return Ok(DeviceMatrix {
                cells,
                row_stride,
                feature_stride,
                dtype: dense.dtype as u32,
            });
        }
        // The block keeps the matrix's own order, so that the host reads memory in sequence.
        let by_column = dense.by_column();
        let (source, lines, along) = match by_column {
            true => (dense.transposed(), &features, &rows),
            false => (*dense, &rows, &features),
        };
        let (line, cells) = (along.len(), rows.len() * features.len());
        let dtype = dense.narrow_dtype();
        assert!(cells * dtype.size() <= self.block.len());
        macro_rules! upload {
            ($read:ident, $type:ty) => {
                self.stream.upload_with(
                    self.block.ptr().cast(),
                    cells,
                    |at, chunk: &mut [$type]| {
                        source.$read(lines.start + at / line, along.clone(), at % line, chunk);
                    },
                )
            };
        }
        // SAFETY: the block has room, and only this stream uses it.
        unsafe {
            match dtype.size() {
                1 => upload!(copy_rows, u8),
                2 => upload!(copy_rows, u16),
                _ => upload!(read_rows, f32),
            }
        }?;
        let [near, far] = [1, line].map(|cells| (cells * dtype.size()) as i64);
        let (row_stride, feature_stride) = if by_column { (near, far) } else { (far, near) };
        Ok(DeviceMatrix {
            cells: self.block.ptr(),
            row_stride,
            feature_stride,
            dtype: dtype as u32,
        })
    }

    pub fn first_infinity(&self) -> Ptr<u64> {
        self.first_infinity.ptr()
    }

    /// Waits for the stream, and fails if a kernel has met an infinite cell that it may not.
    pub fn check_finite(&self) -> Result<()> {
        let mut cell = [0];
        // SAFETY: the buffer holds one item.
        unsafe { self.stream.download(self.first_infinity(), &mut cell) }?;
        match cell[0] {
            u64::MAX => Ok(()),
            _ if self.takes_infinity => Ok(()),
            cell => {
                Err(Error::infinite(cell as usize / MAX_FEATURES, cell as usize % MAX_FEATURES))
            }
        }
    }
}

/// The exact values of some features, which a [`Viewer`] of a host matrix rounds to `f32`.
pub(crate) struct Wholes<'a> {
    stream: &'a Stream,
    x: &'a Matrix<'a>,
    wanted: Vec<u32>,
    pub features: Buffer<u32>,
    /// The low 64 bits of each, or for a [`FINE`] feature its float64, one feature after another.
    values: Buffer<u64>,
}

impl<'a> Wholes<'a> {
    pub fn are_needed(x: &Matrix, feature: u32) -> bool {
        let feature = (feature & !FINE) as usize;
        (x.may_be_wide(feature) || x.may_be_fine(feature))
            && x.dense().is_some_and(|dense| dense.gpu.is_none())
    }

    /// The most device memory that they take for each row.
    pub fn bytes(features: &[u32]) -> usize {
        features.len() * (size_of::<u64>() + size_of::<u32>())
    }

    pub fn new(stream: &'a Stream, x: &'a Matrix, wanted: Vec<u32>, rows: usize) -> Result<Self> {
        let (features, values) = (stream.to_device(&wanted)?, stream.alloc(wanted.len() * rows)?);
        Ok(Self { stream, x, wanted, features, values })
    }

    /// The values hold for the stream's work until the next call.
    pub fn upload(&self, rows: Range<usize>) -> Result<Ptr<u64>> {
        let dense = self.x.dense().ok_or(Error::CpuOnly("a sparse matrix"))?.transposed();
        assert!(self.wanted.len() * rows.len() <= self.values.len());
        for (slot, &feature) in self.wanted.iter().enumerate() {
            let (is_fine, feature) = (feature & FINE != 0, (feature & !FINE) as usize);
            let fill = |at: usize, chunk: &mut [u64]| {
                let mut cells = vec![0.0; chunk.len()];
                dense.read_rows(feature, rows.clone(), at, &mut cells);
                for ((value, cell), row) in chunk.iter_mut().zip(cells).zip(rows.start + at..) {
                    *value = match is_fine {
                        true => self.x.real(row, feature).to_bits(),
                        false => self.x.exact(row, feature, cell).0 as u64,
                    };
                }
            };
            let to = self.values.ptr().add(slot * rows.len());
            // SAFETY: the buffer has room, and only this stream uses it.
            unsafe { self.stream.upload_with(to, rows.len(), fill) }?;
        }
        Ok(self.values.ptr())
    }
}
