//! Finds the delimiter and the header from a file's first rows.
//!
//! Each delimiter is tried. Under each, the header is the row above the numbers that holds most of
//! the names that the caller expects, or failing that the first row as wide as the table. The
//! delimiter with the best header wins.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use crate::error::{Error, Result};
use crate::header::folded;
use crate::number::{Decimal, is_missing_number, is_number};
use crate::records::{Record, Records};

/// In order of preference.
const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];

/// How many rows are looked at, and the cells after which no more are.
const SAMPLE_ROWS: usize = 1000;
const SAMPLE_CELLS: usize = 200_000;

pub(crate) struct Layout {
    pub delimiter: u8,
    pub header: Record,
    /// The first rows under the header.
    rows: Vec<Record>,
    /// How many of the expected names the header holds.
    matches: usize,
}

impl Layout {
    /// Looks at `start`, the first bytes of the file.
    pub fn find(path: &Path, start: &[u8], expected: &[String]) -> Result<Self> {
        let expected = expected.iter().map(|name| folded(name)).collect();
        let [first, others @ ..] = DELIMITERS.map(|mark| Self::under(mark, path, start, &expected));
        let mut best = first?;
        for other in others {
            let other = other?;
            if other.merit() > best.merit() {
                best = other;
            }
        }
        let header = &best.header;
        let counts_up = header.filled().zip(0..).all(|(name, at)| name.parse() == Ok(at));
        let is_expected = !expected.is_empty() && best.matches >= expected.len();
        let is_data = header.filled().all(|cell| is_number(cell) || is_missing_number(cell));
        if is_data && !counts_up && !is_expected {
            let problem = "these are numbers, not column names; add a header above them";
            return Err(Error::at_line(path, header.line, problem));
        }
        Ok(best)
    }

    fn under(delimiter: u8, path: &Path, start: &[u8], expected: &HashSet<String>) -> Result<Self> {
        let mut rows = sample(Records::new(path, start, delimiter))?;
        let most_filled = rows.iter().map(|row| row.filled().count()).max();
        let most_filled = most_filled.ok_or_else(|| Error::in_file(path, "the file is empty"))?;
        let is_wide = |row: &Record| 2 * row.filled().count() > most_filled;
        let is_data = |row: &Record| {
            is_wide(row) && 2 * row.filled().filter(|cell| is_number(cell)).count() >= most_filled
        };
        let matches = |row: &Record| {
            let names: HashSet<String> = row.filled().map(folded).collect();
            names.intersection(expected).count()
        };
        // Names can be numbers too, so the first row of numbers is in the running if none is wide
        // before it.
        let first_data = rows.iter().position(is_data).unwrap_or(rows.len());
        let candidates = first_data + usize::from(!rows[..first_data].iter().any(is_wide));
        let width = rows[first_data.min(rows.len() - 1)].len();
        let merit = |&at: &usize| {
            (matches(&rows[at]), is_wide(&rows[at]), rows[at].len() == width, Reverse(at))
        };
        let at = (0..candidates).max_by_key(merit).unwrap_or(0);
        let below = rows.split_off(at + 1);
        let header = rows.swap_remove(at);
        Ok(Self { delimiter, matches: matches(&header), header, rows: below })
    }

    fn merit(&self) -> impl Ord {
        let regular = self.rows.iter().filter(|row| row.len() == self.header.len()).count();
        (self.matches, self.header.len() > 1, regular, self.header.len())
    }

    /// The decimal mark that the first rows show in `columns`.
    pub fn decimal(&self, columns: &[usize]) -> Option<Decimal> {
        let mut cells = self.rows.iter().flat_map(|row| columns.iter().map(|&at| row.cell(at)));
        cells.find_map(Decimal::shown_by)
    }
}

/// The first rows that are not blank. An error further down waits until the reader gets there.
fn sample(mut records: Records<&[u8]>) -> Result<Vec<Record>> {
    let (mut rows, mut record, mut cells) = (Vec::new(), Record::default(), 0);
    while rows.len() < SAMPLE_ROWS && (cells < SAMPLE_CELLS || rows.len() < 4) {
        match records.read(&mut record) {
            Ok(true) if record.is_blank() => {}
            Ok(true) => {
                cells += record.len();
                rows.push(std::mem::take(&mut record));
            }
            Err(error) if rows.is_empty() => return Err(error),
            Ok(false) | Err(_) => break,
        }
    }
    Ok(rows)
}
