//! What a file's rows must look like, and the test of each line against that.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::records::Dialect;
use crate::cell::Missing;
use crate::cell::number::is_number;
use crate::error::{Error, Result, quoted};
use crate::header::{Header, folded};
use crate::options::Options;

/// What a line under the header is.
pub enum Line {
    Row,
    /// A row of empty cells.
    Blank,
    /// A copy of the header, as in files that were joined.
    Header,
    Skipped,
}

pub struct Shape {
    pub path: PathBuf,
    pub dialect: Dialect,
    /// The header's cells, and how many of them it takes to reach the last name.
    pub width: usize,
    pub needed: usize,
    pub unnamed: Vec<usize>,
    /// Each cell of the header, folded; empty if a row could be taken for a copy of it.
    names: Vec<String>,
    has_digit_names: bool,
    is_double_spaced: bool,
    doubts_quotes: bool,
    skipped_lines: HashSet<u64>,
    pub all_rows: bool,
    pub keeps_blank_rows: bool,
    /// Whether the header is in quotes, as all text then may be.
    pub quotes_text: bool,
}

fn starts_with_digit(cell: &str) -> bool {
    cell.as_bytes().first().is_some_and(u8::is_ascii_digit)
}

impl Shape {
    pub fn new(
        path: &Path,
        dialect: Dialect,
        header: &Header,
        is_double_spaced: bool,
        options: &Options,
    ) -> Self {
        // Under names that are numbers, or under one name, the same cells may well be values.
        let can_repeat = header.0.len() > 1 && header.named().any(|at| !is_number(&header.0[at]));
        Self {
            path: path.into(),
            dialect,
            width: header.0.len(),
            needed: header.named().last().map_or(0, |last| last + 1),
            unnamed: (0..header.0.len()).filter(|&at| header.0[at].is_empty()).collect(),
            names: header.0.iter().filter(|_| can_repeat).map(|name| folded(name)).collect(),
            has_digit_names: header.0.iter().any(|name| starts_with_digit(name)),
            is_double_spaced,
            doubts_quotes: options.quoting.is_none(),
            skipped_lines: options.skipped_lines.iter().copied().collect(),
            all_rows: options.all_rows,
            keeps_blank_rows: false,
            quotes_text: false,
        }
    }

    /// In a table of one column, an empty line between rows is a row with no value.
    pub fn takes_empty_line(&self, line: u64) -> bool {
        self.keeps_blank_rows
            && self.width == 1
            && !self.is_double_spaced
            && !self.skipped_lines.contains(&line)
    }

    pub fn judge(&self, row: &[&str], line: u64, has_several_lines: bool) -> Result<Line> {
        let fault = |problem: String| Err(Error::at_line(&self.path, line, problem));
        let (cells, names) = (row.len(), self.width);
        if !self.skipped_lines.is_empty() && self.skipped_lines.contains(&line)
            || self.is_sign_off(row)
        {
            return Ok(Line::Skipped);
        } else if self.dialect.is_blank(row) {
            return Ok(if self.keeps_blank_rows && (cells > 1 || names == 1) {
                Line::Blank
            } else {
                Line::Skipped
            });
        }
        match self.is_header(row) {
            Some(true) => return Ok(Line::Header),
            Some(false) => {
                return fault("this is the header again, with its columns in another order; give the joined files one order".into());
            }
            None => {}
        }
        if self.doubts_quotes && (has_several_lines || cells < self.needed) && self.is_joined(row) {
            return fault(
                "a quote here may open a cell, or be part of the text\nIf quotes are part of the text, \
                 pass --quoting none; if they enclose cells, --quoting standard."
                    .into(),
            );
        } else if cells > names && !self.dialect.is_blank(&row[names..]) {
            return fault(format!(
                "the header has {names} cells and this row has {cells}; name every column, also that \
                 of R's row names, and put quotes around a cell that holds the delimiter"
            ));
        }
        let lone =
            (cells == 1 && self.needed > 1 && !self.all_rows).then(|| self.dialect.value(row[0]));
        match lone.filter(|cell| cell.contains([' ', '\t', ',', ';', '|', ':', '#'])) {
            Some(cell) => fault(format!(
                "the header has {names} cells, and {} seems to be a note\nIf so, pass --skip-line \
                 {line}; if it is a row like the others, pass --all-rows.",
                quoted(&cell)
            )),
            None => Ok(Line::Row),
        }
    }

    /// Whether the names are in the header's order, if `row` holds just those.
    fn is_header(&self, row: &[&str]) -> Option<bool> {
        let has_values = || !self.has_digit_names && row.iter().any(|cell| starts_with_digit(cell));
        if self.names.is_empty() || row.len() < self.needed.max(2) || has_values() {
            return None;
        }
        let name = |cell: &&str| folded(&self.dialect.value(cell.trim_start_matches('\u{feff}')));
        row.iter().take(2).all(|cell| self.names.contains(&name(cell))).then_some(())?;
        let (mut own, mut names): (Vec<_>, Vec<_>) =
            (row.iter().map(name).collect(), self.names.clone());
        let is_in_order = own.iter().zip(&names).all(|(own, name)| own == name);
        for list in [&mut own, &mut names] {
            list.retain(|name| !name.is_empty());
            list.sort_unstable();
        }
        (own == names).then_some(is_in_order)
    }

    /// Whether, with its quotes taken as text, `row` would be whole rows. Prose has commas of its own,
    /// so those must also have their numbers in the same columns.
    fn is_joined(&self, row: &[&str]) -> bool {
        let delimiter = char::from(self.dialect.delimiter);
        let written = row.join(&delimiter.to_string());
        let is_value =
            |cell: &str| is_number(cell.trim()) || Missing::default().outside_text(cell.trim());
        let is_row = |line: &&str| {
            let cells: Vec<&str> = line.split(delimiter).collect();
            let agrees = |(own, joined): (&&str, &&str)| !is_number(joined.trim()) || is_value(own);
            (self.needed..=self.width).contains(&cells.len())
                && (row.len() < self.needed || cells.iter().zip(row).all(agrees))
        };
        // The lines between may be rows that leave off their last cells.
        let mut lines = written.split(['\r', '\n']).filter(|line| !line.is_empty());
        [lines.next(), lines.next_back()].iter().flatten().all(is_row)
    }

    /// What ends some files: a database client's `(40 rows)`, or the Ctrl-Z of DOS.
    fn is_sign_off(&self, row: &[&str]) -> bool {
        let &[cell] = row else { return false };
        let count = cell.strip_prefix('(').and_then(|rest| rest.split_once(" row"));
        cell == "\x1a" || self.needed > 1 && count.is_some_and(|(count, _)| is_number(count))
    }
}
