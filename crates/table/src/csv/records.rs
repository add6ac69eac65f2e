//! From text to rows of cells, each row with the number of its line.
//!
//! A quote opens a cell only at the cell's start, which spaces may precede. Anywhere else, as in
//! 5'10", it is a character like any other.
//!
//! `csv-core` is not used because it allows no spaces before an opening quote, never reports an
//! unclosed quote, and copies every cell. Here a cell is a slice of the text.

use std::borrow::Cow;
use std::path::Path;

use memchr::{memchr, memchr_iter};

use crate::error::{Error, Result};
use crate::words::tidy;

/// The most bytes in a row.
pub const MAX_ROW_BYTES: usize = 16 << 20;
/// The most cells in a row.
pub const MAX_COLUMNS: usize = 1_000_000;

/// How a file parts and quotes its cells.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub has_quotes: bool,
}

impl Dialect {
    /// What a cell holds, given as it is `written`: without its quotes, or spaces around it.
    #[inline]
    pub fn value(self, written: &str) -> Cow<'_, str> {
        let is_plain = |byte: u8| byte.is_ascii_graphic() && byte != b'"';
        match written.as_bytes() {
            &[first, .., last] if is_plain(first) && is_plain(last) => written.into(),
            _ if self.has_quotes => unquote(written),
            _ => written.trim().into(),
        }
    }

    pub fn is_blank(self, cells: &[&str]) -> bool {
        cells.iter().all(|cell| self.value(cell).is_empty())
    }
}

/// The number of line breaks: LF, CRLF or CR.
pub fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

/// The place of the quote that closes the one at `open`.
pub fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

fn unquote(written: &str) -> Cow<'_, str> {
    let cell = written.trim_start_matches(' ');
    match cell.starts_with('"').then(|| closing_quote(cell.as_bytes(), 0)).flatten() {
        Some(end) if end + 1 == cell.len() && !cell[1..end].contains('"') => tidy(&cell[1..end]),
        Some(end) => {
            tidy(&(cell[1..end].replace("\"\"", "\"") + &cell[end + 1..])).into_owned().into()
        }
        None => cell.trim().into(),
    }
}

pub fn too_long(path: &Path, line: u64) -> Error {
    let problem =
        format!("the row is over the limit of {} MiB; is a quote open?", MAX_ROW_BYTES >> 20);
    Error::at_line(path, line, problem)
}

/// The rows of some text.
pub struct Records<'a> {
    path: &'a Path,
    text: &'a str,
    dialect: Dialect,
    /// The place and the line of the next row.
    pub at: usize,
    pub line: u64,
}

impl<'a> Records<'a> {
    /// For `text` that starts at `line`.
    pub fn new(path: &'a Path, text: &'a str, dialect: Dialect, line: u64) -> Self {
        Self { path, text, dialect, at: 0, line }
    }

    /// Fills `cells` with the next row as it is written, and returns its line; `None` at the end.
    /// An empty line is no row.
    pub fn read(&mut self, cells: &mut Vec<&'a str>) -> Result<Option<u64>> {
        let bytes = self.text.as_bytes();
        while self.pass_line_break() {}
        if self.at == bytes.len() {
            return Ok(None);
        }
        let (row, line, mut at) = (self.at, self.line, self.at);
        cells.clear();
        loop {
            let start = at;
            at = match bytes.get(at) {
                Some(b'"' | b' ') if self.dialect.has_quotes => self.end_of_quoted(at)?,
                _ => self.end_of_cell(at),
            };
            if cells.len() == MAX_COLUMNS {
                let problem = format!("the row is over the limit of {MAX_COLUMNS} cells");
                return Err(Error::at_line(self.path, line, problem));
            }
            cells.push(&self.text[start..at]);
            if bytes.get(at) != Some(&self.dialect.delimiter) {
                break;
            }
            at += 1;
        }
        if at - row > MAX_ROW_BYTES {
            return Err(too_long(self.path, line));
        }
        self.at = at;
        self.pass_line_break();
        Ok(Some(line))
    }

    fn pass_line_break(&mut self) -> bool {
        self.at += match self.text.as_bytes()[self.at..] {
            [b'\r', b'\n', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => return false,
        };
        self.line += 1;
        true
    }

    /// The first delimiter or line break from `at` on, looked for in eight bytes at once.
    #[inline]
    fn end_of_cell(&self, mut at: usize) -> usize {
        const ONES: u64 = u64::MAX / 255;
        let (bytes, ends) = (self.text.as_bytes(), [self.dialect.delimiter, b'\n', b'\r']);
        while let Some(&word) = bytes[at..].first_chunk() {
            // The lowest byte that is zero is the lowest to get its top bit from a borrow.
            let zeros = |end| {
                let differences = u64::from_le_bytes(word) ^ (ONES * u64::from(end));
                differences.wrapping_sub(ONES) & !differences & (ONES << 7)
            };
            match zeros(ends[0]) | zeros(ends[1]) | zeros(ends[2]) {
                0 => at += 8,
                found => return at + found.trailing_zeros() as usize / 8,
            }
        }
        at + bytes[at..].iter().take_while(|byte| !ends.contains(byte)).count()
    }

    /// The end of a cell that may be quoted.
    fn end_of_quoted(&mut self, start: usize) -> Result<usize> {
        let bytes = self.text.as_bytes();
        let open = start + bytes[start..].iter().take_while(|&&byte| byte == b' ').count();
        if bytes.get(open) != Some(&b'"') {
            return Ok(self.end_of_cell(open));
        }
        if let Some(close) = closing_quote(bytes, open) {
            let (inside, end) = (&bytes[open..close], self.end_of_cell(close));
            if !inside.iter().any(|&byte| byte == b'\n' || byte == b'\r') {
                return Ok(end);
            }
            // A quote on a later line, with text after it, opens a cell of its own.
            if self.text[close + 1..end].trim().is_empty() {
                self.line += count_lines(inside);
                return Ok(end);
            }
        }
        let problem = "a quote is never closed; close it or, if quotes are part of the text, pass --quoting none";
        Err(Error::at_line(self.path, self.line, problem))
    }
}
