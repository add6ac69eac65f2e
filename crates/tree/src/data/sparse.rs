//! Compressed sparse lines: the rows of CSR, or the columns of CSC.

use std::ops::Range;

use crate::error::{Result, require};
use crate::numeric::lanes::vectorized;
use crate::runtime::pages::prefetch;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sparse<'a> {
    offsets: &'a [usize],
    indices: &'a [u32],
    values: &'a [f32],
}

impl<'a> Sparse<'a> {
    /// Checks lines that are each `length` cells long, and called `kind` in errors.
    pub fn new(
        kind: &str,
        length: usize,
        offsets: &'a [usize],
        indices: &'a [u32],
        values: &'a [f32],
    ) -> Result<Self> {
        require!(
            indices.len() == values.len(),
            "a sparse matrix has {} indices for {} values",
            indices.len(),
            values.len()
        );
        require!(
            offsets.is_sorted() && offsets.last().is_some_and(|&end| end <= values.len()),
            "the offsets of a sparse matrix must rise, and end within its {} values",
            values.len()
        );
        let sparse = Self { offsets, indices, values };
        if sparse.is_sound(length) {
            return Ok(sparse);
        }
        for line in 0..sparse.lines() {
            let (indices, values) = sparse.line(line);
            require!(
                indices.is_sorted_by(|a, b| a < b)
                    && indices.last().is_none_or(|&last| (last as usize) < length),
                "the indices in {kind} {line} of a sparse matrix must rise, and stay below {length}"
            );
            require!(
                values.iter().all(|value| value.is_finite()),
                "Input X contains NaN, infinity or a value too large for float32, in {kind} {line} \
                 of a sparse matrix; only a dense matrix can hold missing values"
            );
        }
        Ok(sparse)
    }

    /// Checks all lines at once, which is faster but cannot tell which is at fault.
    fn is_sound(&self, length: usize) -> bool {
        let cells = self.offsets[0]..self.offsets[self.lines()];
        let (indices, values) = (&self.indices[cells.clone()], &self.values[cells.clone()]);
        // Indices may only fall where a line starts.
        let falls_at_start = |line: &[usize]| {
            let (start, is_inner) = (line[0], (line[0] > cells.start) & (line[0] < line[1]));
            let index = |at: usize| self.indices.get(at).copied().unwrap_or(0);
            usize::from(is_inner & (index(start.wrapping_sub(1)) >= index(start)))
        };
        vectorized(
            #[inline(always)]
            || {
                let falls =
                    indices.iter().zip(indices.iter().skip(1)).filter(|(a, b)| a >= b).count();
                falls == self.offsets.windows(2).map(falls_at_start).sum::<usize>()
                    && (indices.iter().fold(0, |top, &index| top.max(index)) as usize) < length
                    && values.iter().fold(true, |all, value| all & value.is_finite())
            },
        )
    }

    pub fn lines(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn cells(&self) -> usize {
        self.values.len()
    }

    pub fn stores_zeros(&self) -> bool {
        self.values.contains(&0.0)
    }

    /// Asks for the bounds of a line to be brought into the cache.
    #[inline(always)]
    pub fn prefetch(&self, line: usize) {
        prefetch(&self.offsets[line]);
    }

    #[inline]
    pub fn line(&self, line: usize) -> (&'a [u32], &'a [f32]) {
        let range = self.offsets[line]..self.offsets[line + 1];
        (&self.indices[range.clone()], &self.values[range])
    }
}

/// Some consecutive lines, in which most zeros can be told without a search.
pub(crate) struct Lines<'a> {
    sparse: Sparse<'a>,
    first: usize,
    /// For each line, a bit for each stored index, wrapped round to a power of two of `words`, if any.
    marks: Vec<u64>,
    words: usize,
}

impl<'a> Lines<'a> {
    /// The bits for each stored cell, at least.
    const MARKS_A_CELL: usize = 32;

    /// Marking this many cells costs as much as one search.
    const CELLS_A_SEARCH: usize = 32;

    /// Each line will be read about so many `times`.
    pub fn new(sparse: Sparse<'a>, lines: Range<usize>, times: usize) -> Self {
        let cells = sparse.offsets[lines.end] - sparse.offsets[lines.start];
        if cells / Self::CELLS_A_SEARCH / lines.len().max(1) > times {
            return Self { sparse, first: lines.start, marks: Vec::new(), words: 1 };
        }
        let words = (Self::MARKS_A_CELL * cells / 64 / lines.len().max(1)).next_power_of_two();
        let mut marks = vec![0; words * lines.len()];
        for (line, marks) in lines.clone().zip(marks.chunks_exact_mut(words)) {
            for &index in sparse.line(line).0 {
                let (word, bit) = mark_of(index, words);
                marks[word] |= bit;
            }
        }
        Self { sparse, first: lines.start, marks, words }
    }

    /// `line` counts from the first of these.
    #[inline]
    pub fn get(&self, line: usize, index: u32) -> f32 {
        let (word, bit) = mark_of(index, self.words);
        if self.marks.get(line * self.words + word).is_some_and(|marks| marks & bit == 0) {
            return 0.0;
        }
        let (indices, values) = self.sparse.line(self.first + line);
        indices.binary_search(&index).map_or(0.0, |at| values[at])
    }
}

/// The word, among a line's `words`, and the bit that stand for `index`.
#[inline(always)]
fn mark_of(index: u32, words: usize) -> (usize, u64) {
    ((index as usize / 64) & (words - 1), 1 << (index % 64))
}
