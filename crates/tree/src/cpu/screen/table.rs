//! A second copy of the ranks, packed row by row.
//!
//! A node's rows are scattered, so columns cost a cache miss for each row and feature. Here a row
//! costs one or two, and the rows of a small subtree stay in the cache. A *narrow* row is
//! so short that each node holds its own copy.

use memmap2::MmapMut;
use rayon::prelude::*;

use super::lanes::{Ints, LANES};
use crate::cpu::arena::{huge_pages, prefetch};
use crate::cpu::column::Column;
use crate::fixed::bit_length;
use crate::host::short_of;
use crate::job::Job;
use crate::options::Watch;

pub(super) const WORD: usize = size_of::<u32>();
/// The most words of ranks in a narrow row, whose fields never straddle two words.
pub(super) const NARROW: usize = 8;
const CACHE_LINE: usize = 64;
/// Longer rows would take much memory and save few misses.
const MAX_ROW_BYTES: usize = 3 * CACHE_LINE;
/// How many rows a thread packs at once.
const BLOCK: usize = 512;
/// Nodes of more lanes may not be in the cache, and ask for each row `AHEAD` lanes early.
const CACHED: usize = 64;
const AHEAD: usize = 4;

/// Where a feature lies in a row: within the word that starts at `byte`.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub byte: usize,
    pub shift: i32,
    pub mask: i32,
}

impl Field {
    pub const WHOLE: Self = Self { byte: 0, shift: 0, mask: -1 };

    #[inline(always)]
    pub fn of(self, words: Ints) -> Ints {
        words >> Ints::all(self.shift) & Ints::all(self.mask)
    }

    /// Whether any of its bits is set in a narrow `row`.
    #[inline(always)]
    pub fn is_among(self, row: &[i32; NARROW]) -> bool {
        row[self.byte / WORD] >> self.shift & self.mask != 0
    }
}

pub(super) struct Table {
    /// The rows, and a word to spare.
    bytes: MmapMut,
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
        let narrow = lay_out(columns, WORD, NARROW * WORD);
        let (is_narrow, rows) = (narrow.is_some(), job.data.x.rows());
        let limit = MAX_ROW_BYTES.min(job.max_features as usize * CACHE_LINE / 2);
        let (fields, row_bytes) = narrow.or_else(|| lay_out(columns, 1, limit))?;
        // The trees need memory more than the table does, and each holds about two copies of a
        // narrow one.
        let growing = job.seeds.len().min(rayon::current_num_threads());
        let copies = 4 + if is_narrow { 2 * growing } else { 0 };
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

    #[inline(always)]
    pub fn rows(&self, rows: &Ints) -> Rows<'_> {
        let mut starts = [self.bytes.as_ptr(); LANES];
        for (start, &row) in starts.iter_mut().zip(bytemuck::cast_ref::<_, [u32; LANES]>(rows)) {
            debug_assert!((row as usize + 1) * self.row_bytes < self.bytes.len());
            *start = start.wrapping_add(row as usize * self.row_bytes);
        }
        Rows { starts, table: self }
    }

    /// Fills `keys` with one feature's ranks in `rows` after another's.
    #[inline(always)]
    pub fn gather(&self, features: &[u32], rows: &[Ints], keys: &mut [Ints]) {
        for (chunk, some) in rows.iter().enumerate() {
            if let Some(soon) = rows.get(chunk + AHEAD).filter(|_| rows.len() > CACHED) {
                for start in self.rows(soon).starts {
                    prefetch(start);
                    prefetch(start.wrapping_add(self.row_bytes - 1));
                }
            }
            let some = self.rows(some);
            for (slot, &feature) in features.iter().enumerate() {
                let field = self.fields[feature as usize];
                keys[slot * rows.len() + chunk] = field.of(some.words(field.byte));
            }
        }
    }
}

/// A row for each lane.
pub(super) struct Rows<'a> {
    starts: [*const u8; LANES],
    table: &'a Table,
}

impl Rows<'_> {
    /// Each row's word from `byte` on.
    #[inline(always)]
    pub fn words(&self, byte: usize) -> Ints {
        assert!(byte <= self.table.row_bytes);
        let mut words = [0; LANES];
        for (word, start) in words.iter_mut().zip(self.starts) {
            // SAFETY: a node's rows are rows of the table, and a word follows every row.
            *word = unsafe { start.add(byte).cast::<i32>().read_unaligned() };
        }
        Ints::new(words)
    }
}
