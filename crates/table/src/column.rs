//! A column kept as it was written, to be read as full-precision numbers or as classes.

use std::path::{Path, PathBuf};

use csv::StringRecord;

use crate::error::{Error, Result};
use crate::number::{Notation, is_missing_number, is_missing_text, is_number};

/// From here on, `f64` cannot tell neighbouring whole numbers apart.
const INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// The text of one column's cells.
pub struct Column {
    path: PathBuf,
    name: String,
    cells: StringRecord,
    lines: Vec<u64>,
    pub(crate) notation: Notation,
}

/// A column read as classes.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Classes {
    /// The distinct values in rising order: as numbers if all are numbers, else as text.
    pub names: Vec<String>,
    /// Each row's place among the names, unless its value is missing.
    pub labels: Vec<Option<u32>>,
}

impl Column {
    pub(crate) fn new(path: &Path, name: String, notation: Notation) -> Self {
        Self { path: path.into(), name, cells: StringRecord::new(), lines: Vec::new(), notation }
    }

    pub(crate) fn push(&mut self, cell: &str, line: u64) {
        self.cells.push_field(cell);
        self.lines.push(line);
    }

    /// The name in the header.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it holds words and no numbers. A column of both is not text, so that a stray word
    /// cannot change how it is read.
    pub fn is_text(&self) -> bool {
        self.has_words() && !self.cells.iter().any(is_number)
    }

    /// Each row's number, with NaN for a missing one.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        let mut notation = self.notation;
        let read = |(cell, &line)| {
            notation.read(cell).map_err(|problem| {
                let problem = match is_number(cell) {
                    true => problem,
                    false => "is not a number; correct it, or pass --task classification",
                };
                Error::at_cell(&self.path, line, &self.name, cell, problem)
            })
        };
        self.cells.iter().zip(&self.lines).map(read).collect()
    }

    /// Each row's class. Among numbers, spellings such as `1` and `1.0` are one class.
    pub fn classes(&self) -> Result<Classes> {
        let as_text = |is_missing: fn(&str) -> bool| {
            let cells = self.cells.iter().map(|cell| (!is_missing(cell)).then_some(cell));
            Classes::of(cells, Ord::cmp)
        };
        if self.has_words() {
            return Ok(as_text(is_missing_text));
        }
        let numbers = self.numbers()?;
        if numbers.iter().any(|number| number.abs() >= INEXACT) {
            return Ok(as_text(is_missing_number));
        }
        // Adding zero turns -0.0 into 0.0.
        let cells = numbers.iter().map(|number| (!number.is_nan()).then_some(number + 0.0));
        Ok(Classes::of(cells, f64::total_cmp))
    }

    fn has_words(&self) -> bool {
        self.cells.iter().any(|cell| !is_number(cell) && !is_missing_number(cell))
    }
}

impl Classes {
    fn of<T: ToString>(
        cells: impl Iterator<Item = Option<T>> + Clone,
        order: impl Fn(&T, &T) -> std::cmp::Ordering,
    ) -> Self {
        let mut distinct: Vec<T> = cells.clone().flatten().collect();
        distinct.sort_unstable_by(&order);
        distinct.dedup_by(|a, b| order(a, b).is_eq());
        let label = |cell: T| distinct.partition_point(|name| order(name, &cell).is_lt()) as u32;
        Self {
            labels: cells.map(|cell| cell.map(label)).collect(),
            names: distinct.iter().map(T::to_string).collect(),
        }
    }
}
