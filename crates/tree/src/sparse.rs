//! Compressed sparse lines: the rows of CSR, or the columns of CSC.

use crate::error::{Result, require};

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

    pub fn lines(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn line(&self, line: usize) -> (&'a [u32], &'a [f32]) {
        let range = self.offsets[line]..self.offsets[line + 1];
        (&self.indices[range.clone()], &self.values[range])
    }

    pub fn get(&self, line: usize, index: u32) -> f32 {
        let (indices, values) = self.line(line);
        indices.binary_search(&index).map_or(0.0, |at| values[at])
    }
}
