//! A dense matrix as it is, or as `f32`, for fits that would gain less from ranks than it costs to make them.
//!
//! A cell's *key* serves as its rank: keys order as the numbers do, but are not consecutive.

use memmap2::MmapMut;
use woodlot_memory::{map_with, short_of};

use crate::data::dense::{Dense, Dtype};
use crate::data::matrix::Matrix;
use crate::data::wide::LARGE;
use crate::error::Result;
use crate::numeric::lanes::vectorized;
use crate::runtime::control::Control;
use crate::runtime::pages::huge_pages;

/// The key of NaN, which is above all others.
pub(crate) const MISSING_KEY: u32 = u32::MAX - 1;

/// The cells that a thread checks at a time.
const PIECE: usize = 1 << 16;
/// And the fewest rows or columns, where they lie across the order of memory.
const LINES: usize = 16;

/// -0.0 and 0.0 have one key.
#[inline(always)]
pub(crate) fn key_of_cell(cell: f32) -> u32 {
    let bits = (cell + 0.0).to_bits();
    if cell.is_nan() { MISSING_KEY } else { bits ^ ((bits as i32 >> 31) as u32 | 1 << 31) }
}

#[inline(always)]
pub(crate) fn cell_of_key(key: u32) -> f32 {
    f32::from_bits(key ^ ((!key as i32 >> 31) as u32 | 1 << 31))
}

/// The greatest `f32` that is not above `threshold`.
#[inline(always)]
pub(crate) fn greatest_up_to(threshold: f64) -> f32 {
    let nearest = threshold as f32;
    let step = i32::from(f64::from(nearest) > threshold) * (nearest.to_bits() as i32 >> 31 | 1);
    f32::from_bits(nearest.to_bits().wrapping_sub(step as u32))
}

/// Which cells must lie side by side.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Any,
    ByRow,
    ByColumn,
}

/// It must not outlive the matrix that it was made from.
pub(crate) struct Unranked {
    cells: Dense,
    /// What holds the cells, unless the caller's matrix does.
    _copy: Option<MmapMut>,
}

impl Unranked {
    /// `None` unless `x` is dense and on the host, and has no cell that ranking must look into: infinity,
    /// or a large whole number. Also `None` if it must be copied, and memory is short.
    pub fn new(x: &Matrix, order: Order, control: &Control) -> Result<Option<Self>> {
        let Some(&dense) = x.dense().filter(|dense| dense.gpu.is_none()) else { return Ok(None) };
        let may_be_wide = (0..x.features()).any(|feature| x.may_be_wide(feature));
        let limit = if may_be_wide { LARGE } else { f32::INFINITY };
        // A copy would take several times the memory of narrow cells.
        let is_narrow = dense.dtype.size() < size_of::<f32>();
        let by_column = if order == Order::Any || is_narrow {
            dense.by_column()
        } else {
            order == Order::ByColumn
        };
        let (lines, count) =
            (if by_column { dense.transposed() } else { dense }, x.rows() * x.features());
        let (width, mut copy) = (lines.shape[1], None);
        let piece = if lines.by_column() { width * (PIECE / width).max(LINES) } else { PIECE };
        if dense.outdoes_f32() || by_column != dense.by_column() {
            // Ranks may take a quarter of this.
            if short_of(2 * count * size_of::<f32>()).is_some() {
                return Ok(None);
            }
            copy = Some(huge_pages(count * size_of::<f32>())?);
        }
        let mut copied =
            copy.iter_mut().flat_map(|copy| bytemuck::cast_slice_mut(copy).chunks_mut(piece));
        let pieces = (0..count).step_by(piece).map(|start| (start, copied.next()));
        // SAFETY: `x` borrows its cells for longer than this call.
        let packed = unsafe { lines.packed() };
        let are_small = |cells: &[f32]| {
            vectorized(
                #[inline(always)]
                || !cells.iter().fold(false, |any, cell| any | (cell.abs() >= limit)),
            )
        };
        let are_usual = map_with(pieces, |spare: &mut Vec<f32>, (start, copied)| {
            if let (Some(all), None) = (packed, &copied) {
                return control.check().is_ok() && are_small(&all[start..count.min(start + piece)]);
            }
            let cells = copied.unwrap_or_else(|| {
                spare.resize(piece.min(count - start), 0.0);
                spare
            });
            control.check().is_ok() && {
                match lines.by_column() {
                    true => lines.transposed().read_columns(start / width, cells),
                    false => lines.read_rows(start / width, 0..width, start % width, cells),
                }
                are_small(cells)
            }
        });
        control.check()?;
        let cells = copy.as_ref().map_or(dense, |copy| {
            let strides = [lines.shape[1], 1].map(|cells| (cells * size_of::<f32>()) as isize);
            let lines =
                Dense { address: copy.as_ptr() as usize, dtype: Dtype::F32, strides, ..lines };
            if by_column { lines.transposed() } else { lines }
        });
        Ok((!are_usual.contains(&false)).then_some(Self { cells, _copy: copy }))
    }

    /// Whether the cells are `f32`. If not, they are narrower.
    #[inline(always)]
    pub fn is_f32(&self) -> bool {
        self.cells.dtype == Dtype::F32
    }

    #[inline(always)]
    pub fn cell(&self, row: usize, feature: u32) -> f32 {
        self.cells.cell(row, feature as usize)
    }

    /// Reads one feature, in so few instructions that many rows can wait for memory at once.
    #[inline(always)]
    pub fn column(&self, feature: u32) -> impl Fn(usize) -> f32 {
        let first = self.row(0).wrapping_offset(self.offset_of(feature));
        let (rows, step) =
            (if self.is_f32() { self.cells.shape[0] } else { 0 }, self.cells.strides[0]);
        move |row| match row < rows {
            // SAFETY: the cell is in the matrix, and is an `f32`.
            true => unsafe { first.offset(row as isize * step).cast::<f32>().read_unaligned() },
            false => self.cell(row, feature),
        }
    }

    pub fn row_bytes(&self) -> usize {
        self.cells.shape[1] * self.cells.dtype.size()
    }

    /// Where a row starts.
    #[inline(always)]
    pub fn row(&self, row: u32) -> *const u8 {
        debug_assert!((row as usize) < self.cells.shape[0]);
        self.cells.address_of(row as usize, 0) as *const u8
    }

    /// The bytes from the start of a row to its cell in `feature`.
    #[inline(always)]
    pub fn offset_of(&self, feature: u32) -> isize {
        assert!((feature as usize) < self.cells.shape[1]);
        feature as isize * self.cells.strides[1]
    }
}
