//! A second copy of the ranks, in which each row's lie side by side.
//!
//! A small node's rows are far apart, so in a column each rank costs a read of memory to itself.
//! Side by side, one or two reads serve every feature that the node draws. Large nodes keep to the
//! columns, which the cache can hold one at a time.

use woodlot_gpu::{Buffer, Grid, Stream};

use super::args::{Column, CopyArgs};
use super::ranks::GpuRanks;
use crate::error::Result;

/// What one read of memory brings, and the least that a cache holds.
const READ_BYTES: usize = 64;
const SECTOR_BYTES: usize = 32;

const BLOCK_CELLS: usize = 8192;

pub(crate) struct ByRow {
    pub columns: Buffer<Column>,
    ranks: Buffer<u32>,
}

impl ByRow {
    /// Makes the copy, unless draws would seldom share a read, or it needs more than `room` bytes.
    pub fn new(
        stream: &Stream,
        source: &GpuRanks,
        rows: usize,
        max_features: usize,
        room: usize,
    ) -> Result<Option<Self>> {
        let (by_column, features) = (&source.columns, source.columns.len());
        let widest_row = (READ_BYTES * max_features).min(u16::MAX.into());
        if max_features == 1 || features > widest_row {
            return Ok(None);
        }
        // SAFETY: the buffer holds that many.
        let mut columns = unsafe { stream.download_vec(by_column.ptr(), features) }?;
        let used: usize = columns.iter().map(|column| 1 << column.shift).sum();
        let stride = used.next_power_of_two().min(used.next_multiple_of(SECTOR_BYTES));
        let words = (rows * stride).div_ceil(4);
        if stride > widest_row || 4 * words + size_of_val(&columns[..]) > room {
            return Ok(None);
        }

        let ranks = stream.alloc::<u32>(words)?;
        let mut next = ranks.ptr().cast::<u8>();
        // The widest go first, so that all are aligned.
        for shift in [2, 1, 0] {
            for column in columns.iter_mut().filter(|column| column.shift == shift) {
                (column.ranks, column.stride) = (next, stride as u16);
                next = next.add(1 << shift);
            }
        }
        let columns = stream.to_device(&columns)?;
        let block_rows = BLOCK_CELLS.div_ceil(features);
        let args = CopyArgs {
            from: by_column.ptr(),
            to: columns.ptr(),
            rows: rows as u32,
            features: features as u32,
            block_rows: block_rows as u32,
        };
        let grid = Grid::new(rows.div_ceil(block_rows), 256);
        // SAFETY: both sets of columns have a rank for each row.
        unsafe { stream.launch(&source.kernels.kernel("copy_ranks")?, grid, &args) }?;
        stream.synchronize()?;
        Ok(Some(Self { columns, ranks }))
    }

    pub fn bytes(&self) -> usize {
        self.ranks.len() * size_of::<u32>() + self.columns.len() * size_of::<Column>()
    }
}
