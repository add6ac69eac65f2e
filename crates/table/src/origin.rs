//! Where a table and each of its rows come from, for messages.

use std::path::PathBuf;

use crate::error::Error;

/// Where a table comes from.
#[derive(Clone)]
pub enum Origin {
    /// With its delimiter.
    Text(PathBuf, char),
    Sheet(PathBuf),
    Parquet(PathBuf),
    Frame,
}

impl Origin {
    pub fn delimiter(&self) -> Option<char> {
        if let Self::Text(_, delimiter) = self { Some(*delimiter) } else { None }
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        match self {
            Self::Text(path, _) | Self::Sheet(path) | Self::Parquet(path) => {
                Error::in_file(path, problem)
            }
            Self::Frame => Error::new(problem),
        }
    }

    /// The line of `row`, which counts from 0, if `--skip-line` can name it.
    pub fn line(&self, row: usize, lines: &Lines) -> Option<u64> {
        matches!(self, Self::Text(..) | Self::Sheet(_)).then(|| lines.of(row))
    }

    /// Where to find `row`.
    pub fn place(&self, row: usize, lines: &Lines) -> String {
        match (self, self.line(row, lines)) {
            (_, Some(line)) => format!("line {line}"),
            (Self::Frame, _) => format!("row {row} (counted from 0)"),
            _ => format!("row {}", row + 1),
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

    /// Adds the lines of later rows, the first of which is row `start`.
    pub fn append(&mut self, later: &Self, start: usize) {
        later.0.iter().for_each(|&(row, line)| self.push(start + row, line));
    }

    pub fn of(&self, row: usize) -> u64 {
        let before = self.0[..self.0.partition_point(|entry| entry.0 <= row)].last();
        before.map_or(0, |&(first, line)| line + (row - first) as u64)
    }
}
