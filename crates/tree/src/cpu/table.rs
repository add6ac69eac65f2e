//! A second copy of the ranks, packed row by row.
//!
//! A node's rows are scattered, so columns cost a cache miss for each row and feature. Here features
//! share their misses, and the rows of a small subtree stay in the cache. A *narrow* row is so short
//! that the screen gives each node its own copy.

use memmap2::MmapMut;
use rayon::prelude::*;
use woodlot_memory::short_of;

use super::arena::huge_pages;
use super::column::Column;
use super::screen::can_screen;
use crate::fixed::bit_length;
use crate::job::Job;
use crate::options::Watch;

pub(super) const WORD: usize = size_of::<u32>();
/// The most words of ranks in a narrow row, whose fields never straddle two words.
pub(super) const NARROW: usize = 8;
const CACHE_LINE: usize = 64;
/// Longer rows would take much memory and save few misses.
const MAX_ROW_BYTES: usize = 16 * CACHE_LINE;
/// Fewer levels of trees than this, in all, do not pay for a table.
const LEVELS: usize = 8;
/// Columns are faster than the table for a node with more than one in this many rows.
pub(super) const DENSE_SHARE: usize = 8;
/// How many rows a thread packs at once.
const BLOCK: usize = 512;

/// Where a feature lies in a row: within the word that starts at `byte`.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub byte: usize,
    pub shift: i32,
    pub mask: i32,
}

pub(super) struct Table {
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

impl Table {
    /// `None` where it would not pay, memory is short, or the fit has been stopped.
    pub fn new(job: &Job, columns: &[Column], watch: &Watch) -> Option<Self> {
        let levels = job.seeds.len().saturating_mul(job.max_depth as usize);
        job.data.x.dense().filter(|_| levels >= LEVELS && cfg!(target_endian = "little"))?;
        let narrow = lay_out(columns, WORD, NARROW * WORD);
        let (is_narrow, rows) = (narrow.is_some(), job.data.x.rows());
        let limit = MAX_ROW_BYTES.min(job.max_features as usize * CACHE_LINE / 2);
        let (fields, row_bytes) = narrow.or_else(|| lay_out(columns, 1, limit))?;
        // The trees need memory more than the table does, and each that is screened holds about
        // two copies of a narrow one.
        let growing = job.seeds.len().min(rayon::current_num_threads());
        let copies = 4 + if is_narrow && can_screen(job) { 2 * growing } else { 0 };
        short_of(copies * rows * row_bytes).is_none().then_some(())?;
        let mut bytes = huge_pages(rows * row_bytes + WORD).ok()?;
        let blocks = bytes[..rows * row_bytes].par_chunks_mut(BLOCK * row_bytes).enumerate();
        blocks.try_for_each_init(Vec::new, |packed, (block, out)| {
            watch.check().ok()?;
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
        })?;
        Some(Self { bytes, row_bytes, is_narrow, fields })
    }

    /// Lets `columns`, which this was made from, read small nodes' ranks here.
    pub fn lend_to<'a>(&'a self, columns: &mut [Column<'a>]) {
        let most_rows = self.bytes.len() / self.row_bytes / DENSE_SHARE;
        for (column, &field) in columns.iter_mut().zip(&self.fields) {
            column.by_row = Some(ByRow { table: self, field, most_rows });
        }
    }
}

/// One feature of a table.
#[derive(Clone, Copy)]
pub(super) struct ByRow<'a> {
    table: &'a Table,
    field: Field,
    /// Larger nodes are faster with the column.
    pub most_rows: usize,
}

impl ByRow<'_> {
    #[inline(always)]
    pub fn reader(self) -> impl Fn(usize) -> u32 {
        let Self { table: Table { bytes, row_bytes, .. }, field, .. } = self;
        let (bytes, row_bytes) = (&bytes[field.byte..], *row_bytes);
        move |row| {
            let word: u32 = bytemuck::pod_read_unaligned(&bytes[row * row_bytes..][..WORD]);
            word >> field.shift & field.mask as u32
        }
    }
}
