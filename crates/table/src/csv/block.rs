//! From a chunk of text to its columns.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::chunks::{Chunk, as_text};
use super::records::{Records, is_blank, value};
use crate::batch::{Block, Form, Lines, Wanted};
use crate::cell::Notation;
use crate::cell::number::{is_number, short_number};
use crate::column::{Column, Text};
use crate::error::{Error, Result};

/// Rows of one kind that are skipped.
#[derive(Clone, Copy, Default)]
pub struct Skipped {
    pub count: usize,
    pub first_line: Option<u64>,
}

/// What has been passed over in some rows.
#[derive(Default)]
pub struct Passed {
    /// The blank rows that a filled one follows, and those at the end.
    pub inner_blanks: Skipped,
    last_blanks: Skipped,
    /// Copies of the header, as in files that were joined.
    pub headers: Skipped,
    /// Columns that have values and no name.
    pub nameless: BTreeSet<usize>,
    /// The line of the last row, if that is labelled as a row of totals.
    pub totals: Option<u64>,
    /// The line of the first row that stray quotes may have made of several.
    pub joined: Option<u64>,
}

impl Skipped {
    fn at(line: u64) -> Self {
        Self { count: 1, first_line: Some(line) }
    }

    fn add(&mut self, more: Self) {
        self.count += more.count;
        self.first_line = self.first_line.or(more.first_line);
    }
}

impl Passed {
    fn end_blanks(&mut self) {
        self.inner_blanks.add(std::mem::take(&mut self.last_blanks));
    }

    /// Adds what a block of this many `rows` passed over.
    pub fn add(&mut self, later: Self, rows: usize) {
        if rows > 0 {
            self.end_blanks();
            self.totals = later.totals;
        }
        self.inner_blanks.add(later.inner_blanks);
        self.last_blanks.add(later.last_blanks);
        self.headers.add(later.headers);
        self.joined = self.joined.or(later.joined);
        self.nameless.extend(later.nameless);
    }
}

/// What every row of a file is like.
pub struct Shape {
    pub path: PathBuf,
    pub delimiter: u8,
    /// The header's cells, and how many of them it takes to reach the last name.
    pub names: Vec<String>,
    pub needed: usize,
    pub unnamed: Vec<usize>,
}

impl Shape {
    pub fn read(
        &self,
        chunk: &Chunk,
        wanted: &Wanted,
        notation: &Notation,
    ) -> Result<(Block, Passed)> {
        let text = as_text(&self.path, &chunk.bytes, chunk.line)?;
        let mut records = Records::new(&self.path, text, self.delimiter, chunk.line);
        let (mut passed, mut lines) = (Passed::default(), Lines::default());
        let (mut row, mut cells, mut rows) = (Vec::new(), Vec::new(), 0);
        let mut last_row = Vec::new();
        while let Some(line) = records.read(&mut row)? {
            if is_blank(&row) || self.is_sign_off(&row) {
                passed.last_blanks.add(Skipped::at(line));
                continue;
            }
            if self.is_header(&row) {
                passed.headers.add(Skipped::at(line));
                continue;
            }
            passed.end_blanks();
            self.check_width(&row, line)?;
            // The last row may end with no line break.
            if (records.line > line + 1 || records.at == text.len()) && self.is_joined(&row) {
                passed.joined.get_or_insert(line);
            }
            let unnamed = self.unnamed.iter().take_while(|&&at| at < row.len());
            passed.nameless.extend(unnamed.filter(|&&at| !is_blank(&row[at..=at])));
            cells.extend(wanted.iter().map(|&(at, _)| row[at]));
            lines.push(rows, line);
            rows += 1;
            std::mem::swap(&mut row, &mut last_row);
        }
        passed.totals = last_row.iter().any(|cell| is_totals(cell)).then(|| lines.of(rows - 1));
        let column = |(at, &(_, form)): (usize, &(usize, Form))| {
            let own = || (0..rows).map(|row| cells[row * wanted.len() + at]);
            let numbers = (form == Form::Numbers).then(|| numbers(own(), notation)).flatten();
            numbers.map_or_else(|| Text::of(own().map(value)).into(), Column::numbers)
        };
        let columns = wanted.iter().enumerate().map(column).collect();
        Ok((Block { rows, columns, lines }, passed))
    }

    /// Under names that are numbers, or under one name, the same cells may well be values.
    fn is_header(&self, row: &[&str]) -> bool {
        let is_name = |(cell, name): (&&str, &String)| {
            value(cell.trim_start_matches('\u{feff}')) == name.as_str()
        };
        row.len() >= self.needed.max(2)
            && row.iter().zip(&self.names).all(is_name)
            && self.names.iter().any(|name| !name.is_empty() && !is_number(name))
    }

    /// Whether `row` has several lines, each with as many cells as the row. Only tabs tell: prose has
    /// commas and semicolons of its own, and what writes those also quotes its cells.
    fn is_joined(&self, row: &[&str]) -> bool {
        if self.delimiter != b'\t' {
            return false;
        }
        let written = row.join("\t");
        let lines = written.split(['\r', '\n']).filter(|line| !line.is_empty());
        let mut widths = lines.map(|line| line.split('\t').count());
        row.len() > 1 && widths.clone().count() > 1 && widths.all(|width| width == row.len())
    }

    /// What ends some files: a database client's `(40 rows)`, or the Ctrl-Z of DOS.
    fn is_sign_off(&self, row: &[&str]) -> bool {
        let &[cell] = row else { return false };
        let count = cell.strip_prefix('(').and_then(|rest| rest.split_once(" row"));
        cell == "\x1a" || self.needed > 1 && count.is_some_and(|(count, _)| is_number(count))
    }

    /// A row must reach the last named column, and have nothing past the header's end.
    fn check_width(&self, row: &[&str], line: u64) -> Result<()> {
        let (cells, names) = (row.len(), self.names.len());
        let fix = if cells < self.needed {
            "add a delimiter for each empty cell, or remove the line"
        } else if cells > names && !is_blank(&row[names..]) {
            "name every column, also that of R's row names, and put quotes around a cell that holds \
             the delimiter"
        } else {
            return Ok(());
        };
        let problem = format!("the header has {names} cells and this row has {cells}; {fix}");
        Err(Error::at_line(&self.path, line, problem))
    }
}

fn is_totals(cell: &str) -> bool {
    let word = cell.trim_matches([' ', '"', ':']);
    ["total", "totals", "grand total", "sum"].iter().any(|own| own.eq_ignore_ascii_case(word))
}

/// The number in each cell, unless one needs a closer look.
fn numbers<'a>(
    cells: impl ExactSizeIterator<Item = &'a str>,
    notation: &Notation,
) -> Option<Vec<f64>> {
    let mut numbers = Vec::with_capacity(cells.len());
    for cell in cells {
        numbers.push(match short_number(cell.as_bytes(), notation.decimal) {
            Some(number) => number,
            None => notation.checked(notation.number(&value(cell)).ok()?, true).ok()?,
        });
    }
    Some(numbers)
}
