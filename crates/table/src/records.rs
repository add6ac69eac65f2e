//! From bytes to rows of text, within limits, each with the number of its line.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use csv::StringRecord;

use crate::error::{Error, Result};

/// The most bytes in a row.
pub const MAX_ROW_BYTES: usize = 16 << 20;
/// The most cells in a row.
pub const MAX_COLUMNS: usize = 1_000_000;

/// One row of a file.
#[derive(Clone, Default)]
pub(crate) struct Record {
    cells: StringRecord,
    /// Where the row starts, counted from 1.
    pub line: u64,
}

impl Record {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// The cell in `column`, without spaces around it; empty past the end of the row.
    pub fn cell(&self, column: usize) -> &str {
        let cell = self.cells.get(column).unwrap_or_default().trim();
        // After a space, the csv crate takes quotes for part of the text.
        cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).map_or(cell, str::trim)
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.cell(column))
    }

    /// The cells that are not empty.
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    pub fn is_blank(&self) -> bool {
        self.filled().next().is_none()
    }
}

/// The rows of a file.
pub(crate) struct Records<R> {
    csv: csv::Reader<Lines<io::Chain<R, &'static [u8]>>>,
    path: PathBuf,
}

impl<R: Read> Records<R> {
    pub fn new(path: &Path, source: R, delimiter: u8) -> Self {
        // With a line break added, only an open quote can make a row run into the end.
        let source = source.chain(&b"\n"[..]);
        let lines = Lines { source, after_return: false, row_bytes: 0, ended: false };
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        Self { csv: builder.from_reader(lines), path: path.into() }
    }

    /// Reads the next row into `record`, or returns `false` at the end.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        let next_line = self.csv.position().line();
        self.csv.get_mut().row_bytes = 0;
        let outcome = self.csv.read_record(&mut record.cells);
        let (line_after, lines) = (self.csv.position().line(), self.csv.get_ref());
        let fail = |line, problem: &str| Err(Error::at_line(&self.path, line, problem));
        match outcome.as_ref().map_err(csv::Error::kind) {
            Ok(true) => {}
            Ok(false) => return Ok(false),
            Err(csv::ErrorKind::Utf8 { .. }) => {
                return fail(line_after - 1, "this is not UTF-8 text; save the file as CSV UTF-8");
            }
            Err(_) if lines.row_bytes > MAX_ROW_BYTES => {
                let limit = MAX_ROW_BYTES >> 20;
                let problem = format!("the row is over the limit of {limit} MiB; is a quote open?");
                return fail(next_line, &problem);
            }
            Err(_) => return outcome.map_err(|cause| Error::in_file(&self.path, cause)),
        }
        // Count back from the row's end, as the csv crate skips empty lines before its start.
        let inner_breaks = record.cells.as_slice().bytes().filter(|&byte| byte == b'\n').count();
        record.line = line_after - inner_breaks as u64 - u64::from(!lines.ended);
        if lines.ended {
            return fail(record.line, "a quote is never closed; close it or remove it");
        }
        if record.len() > MAX_COLUMNS {
            return fail(record.line, &format!("the row is over the limit of {MAX_COLUMNS} cells"));
        }
        Ok(true)
    }
}

/// Turns CRLF and CR into LF, so that lines count alike, and stops a row that does not end.
struct Lines<R> {
    source: R,
    after_return: bool,
    /// Bytes handed out since the current row was asked for.
    row_bytes: usize,
    ended: bool,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.row_bytes > MAX_ROW_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut kept = 0;
        while kept == 0 && !self.ended {
            let length = self.source.read(buffer)?;
            self.ended = length == 0;
            for at in 0..length {
                let byte = buffer[at];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(!(self.after_return && byte == b'\n'));
                self.after_return = byte == b'\r';
            }
        }
        self.row_bytes += kept;
        Ok(kept)
    }
}
