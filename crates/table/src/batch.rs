//! Rows on their way from a source to a matrix.

use rayon::prelude::*;

use crate::column::Column;
use crate::error::{Error, Result};

/// How a source should give one of its columns.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// As the source has it.
    Any,
    /// As text, with every digit of a long whole number.
    Spelled,
    /// As numbers where all cells are, which is quickest and forgets how they were spelled.
    Numbers,
}

/// The columns to read, each with its number in the source.
pub type Wanted = [(usize, Form)];

/// Some rows of every wanted column.
pub struct Block {
    pub rows: usize,
    pub columns: Vec<Column>,
    /// Empty if the source has no lines.
    pub lines: Lines,
}

/// The rows that are worked on at once.
pub struct Batch {
    /// The number of the first row.
    pub start: usize,
    pub blocks: Vec<Block>,
}

impl Batch {
    pub fn rows(&self) -> usize {
        self.blocks.iter().map(|block| block.rows).sum()
    }

    /// Each block's part of a column, with the number of its first row.
    pub fn parts(&self, column: usize) -> impl Iterator<Item = (&Column, usize)> {
        self.blocks.iter().scan(self.start, move |next, block| {
            Some((&block.columns[column], std::mem::replace(next, *next + block.rows)))
        })
    }

    /// The words of a column, where it is text.
    pub fn words(&self, column: usize) -> impl Iterator<Item = &str> {
        self.blocks.iter().flat_map(move |block| block.columns[column].words())
    }

    /// Adds these rows to `lines`.
    pub fn add_lines(&self, lines: &mut Lines) {
        let mut start = self.start;
        for block in &self.blocks {
            block.lines.0.iter().for_each(|&(row, line)| lines.push(start + row, line));
            start += block.rows;
        }
    }
}

/// The line of each row, kept only where it does not follow the line of the row before.
#[derive(Default)]
pub struct Lines(Vec<(usize, u64)>);

impl Lines {
    #[inline]
    pub fn push(&mut self, row: usize, line: u64) {
        if self.0.last().is_none_or(|last| last.1 + (row - last.0) as u64 != line) {
            self.0.push((row, line));
        }
    }

    pub fn of(&self, row: usize) -> u64 {
        let before = self.0[..self.0.partition_point(|entry| entry.0 <= row)].last();
        before.map_or(0, |&(first, line)| line + (row - first) as u64)
    }
}

/// Appends `columns` to `cells`, one row after another.
pub fn append_rows(cells: &mut Vec<f32>, columns: &[Vec<f32>]) -> Result<()> {
    let (start, width) = (cells.len(), columns.len());
    let more = width * columns.first().map_or(0, Vec::len);
    if more == 0 {
        return Ok(());
    }
    cells.try_reserve(more).or_else(|_| cells.try_reserve_exact(more)).map_err(|_| {
        Error::new(format!(
            "the table's features need over {} MiB, which is more memory than can be had",
            (start + more) >> 18
        ))
    })?;
    cells.resize(start + more, 0.0);
    // A tile fits in the cache, and takes whole cache lines of each column.
    let tile_rows = ((1 << 13) / width).max(16);
    cells[start..].par_chunks_mut(tile_rows * width).enumerate().for_each(|(tile, rows)| {
        for (at, column) in columns.iter().enumerate() {
            let values = &column[tile * tile_rows..];
            rows.chunks_exact_mut(width).zip(values).for_each(|(row, &value)| row[at] = value);
        }
    });
    Ok(())
}
