//! Finds the delimiter and the header from a file's first rows.
//!
//! Each delimiter is tried. Under each, the header is the row above the data that holds most of the
//! names that the caller expects, or failing that the first row as wide as the table. The delimiter
//! with the best header wins.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use super::records::{Dialect, Records};
use crate::cell::Missing;
use crate::cell::date::{USUAL_FIRST_YEAR, date};
use crate::cell::number::is_number;
use crate::error::{Error, Result};
use crate::header::folded;
use crate::options::{Options, Quoting};

/// In order of preference.
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// How many rows are looked at, and the cells after which no more are.
const SAMPLE_ROWS: usize = 1000;
const SAMPLE_CELLS: usize = 200_000;

pub struct Row {
    pub cells: Vec<String>,
    pub line: u64,
    /// The place in the text after its line break.
    pub end: usize,
    /// Whether every cell is in quotes.
    pub is_quoted: bool,
}

impl Row {
    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
    }

    /// The dashes that Markdown and database clients draw under a header.
    fn is_rule(&self) -> bool {
        self.filled().any(|cell| cell.contains("---"))
            && self.filled().all(|cell| cell.bytes().all(|byte| b"-+:".contains(&byte)))
    }
}

pub struct Layout {
    pub dialect: Dialect,
    pub header: Row,
    pub has_title: bool,
    /// How many of the expected names the header holds, and how many rows under it are as wide.
    matches: usize,
    regular: usize,
}

impl Layout {
    /// Looks at `start`, the first lines of the file.
    pub fn find(path: &Path, start: &str, expected: &[String], options: &Options) -> Result<Self> {
        let expected = expected.iter().map(|name| folded(name)).collect();
        let given = options.delimiter.or(match start.as_bytes() {
            // Excel's way to name the delimiter.
            &[b's', b'e', b'p', b'=', mark, b'\r' | b'\n', ..] if !b"\" \r\n".contains(&mark) => {
                Some(mark)
            }
            _ => None,
        });
        let under = |delimiter| {
            let dialect = Dialect { delimiter, has_quotes: options.quoting != Some(Quoting::None) };
            Self::under(
                dialect,
                path,
                sample(path, start, dialect, &options.skipped_lines)?,
                &expected,
            )
        };
        let mut best = under(given.unwrap_or(DELIMITERS[0]))?;
        for &delimiter in DELIMITERS[1..].iter().filter(|_| given.is_none()) {
            if memchr::memchr(delimiter, start.as_bytes()).is_some()
                && let Ok(other) = under(delimiter)
                && other.merit() > best.merit()
            {
                best = other;
            }
        }
        let (header, missing) = (&best.header, Missing::default());
        let counts_up = header.filled().zip(0..).all(|(name, at)| name.parse() == Ok(at));
        let is_expected = !expected.is_empty() && best.matches >= expected.len();
        let is_data = header.filled().all(|cell| is_number(cell) || missing.outside_text(cell));
        if is_data && !counts_up && !is_expected {
            let problem = "these are numbers, not column names; add a header above them";
            return Err(Error::at_line(path, header.line, problem));
        }
        Ok(best)
    }

    fn under(
        dialect: Dialect,
        path: &Path,
        mut rows: Vec<Row>,
        expected: &HashSet<String>,
    ) -> Result<Self> {
        let most_filled = rows.iter().map(|row| row.filled().count()).max();
        let most_filled = most_filled.ok_or_else(|| Error::in_file(path, "the file is empty"))?;
        let is_wide = |row: &Row| 2 * row.filled().count() > most_filled;
        let is_value = |cell: &&str| is_number(cell) || date(cell, USUAL_FIRST_YEAR).is_some();
        let is_data =
            |row: &Row| is_wide(row) && 2 * row.filled().filter(is_value).count() >= most_filled;
        let matches = |row: &Row| {
            let names: HashSet<String> = row.filled().map(folded).collect();
            names.intersection(expected).count()
        };
        // Names can be numbers too, so the first row of numbers is in the running if none is wide
        // before it.
        let first_data = rows.iter().position(is_data).unwrap_or(rows.len());
        let candidates = first_data + usize::from(!rows[..first_data].iter().any(is_wide));
        let width = rows[first_data.min(rows.len() - 1)].cells.len();
        // A table of text has no row of numbers to end the search, so a full row above a wide one
        // does. Both are in the running, as a title may happen to have as many cells as the header.
        let is_full = |row: &Row| row.filled().count() == most_filled && most_filled > 2;
        let table = rows.windows(2).position(|pair| is_full(&pair[0]) && is_wide(&pair[1]));
        let candidates = table.map_or(candidates, |at| candidates.min(at + 2));
        let merit = |&at: &usize| {
            (matches(&rows[at]), is_wide(&rows[at]), rows[at].cells.len() == width, Reverse(at))
        };
        let at = (0..candidates).max_by_key(merit).unwrap_or(0);
        let below = rows.split_off(at + 1);
        let mut header = rows.swap_remove(at);
        if let Some(rule) = below.first().filter(|row| row.is_rule()) {
            header.end = rule.end;
        }
        let regular = below.iter().filter(|row| row.cells.len() == header.cells.len()).count();
        Ok(Self { dialect, has_title: at > 0, matches: matches(&header), regular, header })
    }

    fn merit(&self) -> impl Ord {
        let width = self.header.cells.len();
        (self.matches, width > 1, self.regular, width)
    }
}

/// The first rows that are not blank. An error further down waits until the reader gets there.
fn sample(path: &Path, start: &str, dialect: Dialect, skipped: &[u64]) -> Result<Vec<Row>> {
    let mut records = Records::new(path, start, dialect, 1);
    let (mut rows, mut written, mut count) = (Vec::new(), Vec::new(), 0);
    while rows.len() < SAMPLE_ROWS && (count < SAMPLE_CELLS || rows.len() < 4) {
        match records.read(&mut written) {
            Ok(Some(line)) if dialect.is_blank(&written) || skipped.contains(&line) => {}
            Ok(Some(line)) => {
                count += written.len();
                let cells = written.iter().map(|cell| dialect.value(cell).into()).collect();
                let is_quoted = written.iter().all(|cell| cell.starts_with('"'));
                rows.push(Row { cells, line, end: records.at, is_quoted });
            }
            Err(error) if rows.is_empty() => return Err(error),
            Ok(None) | Err(_) => break,
        }
    }
    Ok(rows)
}
