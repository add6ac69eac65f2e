//! Batches of rows, as a source hands them on to be encoded.

use crate::cell::{Decimal, Notation};
use crate::column::Column;
use crate::kind::Kind;
use crate::origin::Lines;

/// How a source should give one of its columns.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadAs {
    /// As the source has it.
    Any,
    /// The same, with no word taken for a missing value.
    Verbatim,
    /// As numbers where all cells are, which is quickest and forgets how they were spelled.
    Numbers(Option<Decimal>),
}

impl ReadAs {
    /// For a column that is known to hold `kind`.
    pub fn of(kind: Kind, notation: &Notation) -> Self {
        match kind {
            Kind::Number if notation.has_plain_numbers() => Self::Numbers(notation.decimal),
            _ => Self::Any,
        }
    }
}

/// The columns to read, each with its number in the source.
pub type Wanted = [(usize, ReadAs)];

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
    /// Whether it is known that no rows follow.
    pub is_last: bool,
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
            lines.append(&block.lines, start);
            start += block.rows;
        }
    }
}
