//! A second copy of the ranks, packed row by row.
//!
//! A node's rows are scattered, so columns cost a cache miss for each row and feature. Here features
//! share their misses, and the rows of a small subtree stay in the cache. A *narrow* row is so short
//! that the screen gives each node its own copy.

use memmap2::MmapMut;
use woodlot_memory::{map_with, short_of};

use crate::data::cpu::column::{ByRow, Column, Field};
use crate::numeric::fixed::bit_length;
use crate::runtime::control::Control;
use crate::runtime::pages::huge_pages;
use crate::train::cart::job::Job;

pub(super) const WORD: usize = size_of::<u32>();
/// The most words of ranks in a narrow row, whose fields never straddle two words.
pub(super) const NARROW: usize = 8;
const CACHE_LINE: usize = 64;
/// Longer rows would take much memory and save few misses.
const MAX_ROW_BYTES: usize = 16 * CACHE_LINE;
/// Fewer levels of trees than this, in all, do not pay for a table.
pub(super) const LEVELS: usize = 8;
/// Columns are faster than the table for a node with more than one in this many rows.
pub(super) const DENSE_SHARE: usize = 8;
/// How many rows a thread packs at once.
const BLOCK: usize = 512;

pub(crate) struct RowTable {
    /// The rows, and a word to spare.
    pub bytes: MmapMut,
    pub row_bytes: usize,
    pub is_narrow: bool,
    pub fields: Vec<Field>,
}

/// Fields whose words start at multiples of `step` bytes, and where they end, if within `limit`.
fn lay_out(columns: &[Column], step: usize, limit: usize) -> Option<(Vec<Field>, usize)> {
    let (mut fields, mut end, step_bits) = (Vec::new(), 0, 8 * step);
    for column in columns {
        let bits = bit_length(column.top().into()).max(1) as usize;
        let start = if end % step_bits + bits > 32 { end.next_multiple_of(step_bits) } else { end };
        let (byte, shift) = (start / step_bits * step, (start % step_bits) as i32);
        fields.push(Field { byte, shift, mask: (1 << bits) - 1 });
        end = Some(start + bits).filter(|&end| end <= 8 * limit)?;
    }
    Some((fields, end.div_ceil(step_bits) * step))
}

impl RowTable {
    /// `None` where it would not pay, memory is short, or the fit has been stopped.
    pub fn new(
        job: &Job,
        columns: &[Column],
        is_screened: bool,
        control: &Control,
    ) -> Option<Self> {
        job.data.x.dense().filter(|_| job.levels() >= LEVELS && cfg!(target_endian = "little"))?;
        let narrow = lay_out(columns, WORD, NARROW * WORD);
        let (is_narrow, rows) = (narrow.is_some(), job.data.x.rows());
        let limit = MAX_ROW_BYTES.min(job.max_features as usize * CACHE_LINE / 2);
        let (fields, row_bytes) = narrow.or_else(|| lay_out(columns, 1, limit))?;
        // The trees need memory more than the table does, and each that is screened holds about
        // two copies of a narrow one.
        let growing = job.seeds.len().min(rayon::current_num_threads());
        let copies = 4 + if is_narrow && is_screened { 2 * growing } else { 0 };
        short_of(copies * rows * row_bytes).is_none().then_some(())?;
        let mut bytes = huge_pages(rows * row_bytes + WORD).ok()?;
        let blocks = bytes[..rows * row_bytes].chunks_mut(BLOCK * row_bytes).enumerate();
        map_with(blocks, |packed: &mut Vec<u8>, (block, out)| {
            control.check().ok()?;
            let rows = block * BLOCK..block * BLOCK + out.len() / row_bytes;
            packed.clear();
            packed.resize(out.len() + WORD, 0);
            for (column, field) in columns.iter().zip(&fields) {
                column.visit_rows(rows.clone(), |place, rank| {
                    let word = &mut packed[place * row_bytes + field.byte..][..WORD];
                    let before = u32::from_le_bytes(bytemuck::pod_read_unaligned(word));
                    word.copy_from_slice(&(before | rank << field.shift).to_le_bytes());
                });
            }
            out.copy_from_slice(&packed[..out.len()]);
            Some(())
        });
        control.check().ok()?;
        Some(Self { bytes, row_bytes, is_narrow, fields })
    }

    /// Lets `columns`, which this was made from, read small nodes' ranks here.
    pub fn lend_to<'a>(&'a self, columns: &mut [Column<'a>]) {
        let most_rows = self.bytes.len() / self.row_bytes / DENSE_SHARE;
        for (column, &field) in columns.iter_mut().zip(&self.fields) {
            column.by_row =
                Some(ByRow { bytes: &self.bytes, row_bytes: self.row_bytes, field, most_rows });
        }
    }
}
