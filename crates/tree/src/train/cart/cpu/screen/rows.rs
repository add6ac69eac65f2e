//! Reads the table's rows, one for each lane.

use crate::data::cpu::column::Field;
use crate::runtime::pages::prefetch;
use crate::train::cart::cpu::lanes::{Ints, LANES};
use crate::train::cart::cpu::row_table::{NARROW, RowTable, WORD};

/// Nodes of more lanes may not be in the cache, and ask for each row `AHEAD` lanes early.
const CACHED: usize = 64;
const AHEAD: usize = 4;

impl Field {
    pub(super) const WHOLE: Self = Self { byte: 0, shift: 0, mask: -1 };

    #[inline(always)]
    pub(super) fn of(self, words: Ints) -> Ints {
        words >> Ints::all(self.shift) & Ints::all(self.mask)
    }

    /// Whether any of its bits is set in a narrow `row`.
    #[inline(always)]
    pub(super) fn is_among(self, row: &[i32; NARROW]) -> bool {
        row[self.byte / WORD] >> self.shift & self.mask != 0
    }
}

impl RowTable {
    #[inline(always)]
    pub(super) fn rows(&self, rows: &Ints) -> Rows<'_> {
        let mut starts = [self.bytes.as_ptr(); LANES];
        for (start, &row) in starts.iter_mut().zip(bytemuck::cast_ref::<_, [u32; LANES]>(rows)) {
            debug_assert!((row as usize + 1) * self.row_bytes < self.bytes.len());
            *start = start.wrapping_add(row as usize * self.row_bytes);
        }
        Rows { starts, table: self }
    }

    /// Fills `keys` with one feature's ranks in `rows` after another's.
    #[inline(always)]
    pub(super) fn gather(&self, features: &[u32], rows: &[Ints], keys: &mut [Ints]) {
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
    table: &'a RowTable,
}

impl Rows<'_> {
    /// Each row's word from `byte` on.
    #[inline(always)]
    pub(super) fn words(&self, byte: usize) -> Ints {
        assert!(byte <= self.table.row_bytes);
        let mut words = [0; LANES];
        for (word, start) in words.iter_mut().zip(self.starts) {
            // SAFETY: a node's rows are rows of the table, and a word follows every row.
            *word = unsafe { start.add(byte).cast::<i32>().read_unaligned() };
        }
        Ints::new(words)
    }
}
