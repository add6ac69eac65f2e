//! Cuts a stream of text into chunks of whole rows, which threads can read on their own.

use std::io::Read;
use std::path::{Path, PathBuf};

use memchr::{memchr, memrchr2};

use super::records::{Dialect, MAX_ROW_BYTES, closing_quote, count_lines, too_long};
use crate::error::{Error, Result};
use crate::source::Bytes;

pub struct Chunk {
    pub bytes: Vec<u8>,
    /// The number of its first line.
    pub line: u64,
    /// Whether the file ends with it.
    pub is_last: bool,
}

pub struct Chunks {
    pub path: PathBuf,
    source: Bytes,
    /// What has been read and not handed out. It starts with the line break of the last row.
    pub rest: Chunk,
    pub has_ended: bool,
}

/// `bytes` as text, if they are that. They start at `line`.
pub fn as_text<'a>(path: &Path, bytes: &'a [u8], line: u64) -> Result<&'a str> {
    let fault = match (str::from_utf8(bytes), memchr(0, bytes)) {
        (Ok(text), None) => return Ok(text),
        (Ok(_), Some(zero)) => zero,
        (Err(error), zero) => zero.unwrap_or(usize::MAX).min(error.valid_up_to()),
    };
    let (sign, likely) = if bytes[fault] == 0 {
        (", as it has a NUL byte", "utf-16le")
    } else {
        ("", "windows-1252")
    };
    let problem = format!(
        "this is not UTF-8 text{sign}. If the file is CSV, name its encoding, as in --encoding \
         {likely}; if not, save the table as CSV UTF-8 or Parquet"
    );
    Err(Error::at_line(path, line + count_lines(&bytes[..fault]), problem))
}

impl Chunks {
    pub fn new(path: &Path, source: Bytes) -> Self {
        let rest = Chunk { bytes: Vec::new(), line: 1, is_last: false };
        Self { path: path.into(), source, rest, has_ended: false }
    }

    /// Reads until `length` bytes wait, or the source ends.
    pub fn fill(&mut self, length: usize) -> Result<()> {
        let more = length.saturating_sub(self.rest.bytes.len());
        if more > 0 && !self.has_ended {
            self.rest.bytes.reserve_exact(more);
            let outcome = (&mut self.source).take(more as u64).read_to_end(&mut self.rest.bytes);
            self.has_ended = outcome.map_err(|cause| Error::in_file(&self.path, cause))? < more;
        }
        Ok(())
    }

    /// Hands out the first `length` bytes.
    pub fn cut(&mut self, length: usize) -> Chunk {
        let line = self.rest.line + count_lines(&self.rest.bytes[..length]);
        let rest = Chunk { bytes: self.rest.bytes.split_off(length), line, is_last: false };
        let is_last = self.has_ended && rest.bytes.is_empty();
        Chunk { is_last, ..std::mem::replace(&mut self.rest, rest) }
    }

    /// The next chunk, of about `length` bytes unless a row is longer, or `None` at the end.
    pub fn next(&mut self, mut length: usize, dialect: Dialect) -> Result<Option<Chunk>> {
        loop {
            self.fill(length)?;
            let waiting = &self.rest.bytes;
            if self.has_ended && waiting.len() <= length {
                return Ok((!waiting.is_empty()).then_some(waiting.len()).map(|all| self.cut(all)));
            }
            // A row's line break goes with what follows, so that empty lines are never parted from it.
            let end = end_of_rows(&waiting[..length], dialect).and_then(|end| {
                let last = waiting[..end].iter().rposition(|byte| !b"\r\n".contains(byte));
                last.map(|last| last + 1).or((2 * end > length).then_some(end))
            });
            match end {
                Some(end) => return Ok(Some(self.cut(end))),
                None if length > MAX_ROW_BYTES + 1 => {
                    let breaks = waiting.iter().take_while(|byte| b"\r\n".contains(byte)).count();
                    let line = self.rest.line + count_lines(&waiting[..breaks]);
                    return Err(too_long(&self.path, line));
                }
                None => length = (2 * length).min(MAX_ROW_BYTES + 2),
            }
        }
    }
}

/// The end of the last whole row in `text`, which starts with a row.
fn end_of_rows(text: &[u8], Dialect { delimiter, has_quotes }: Dialect) -> Option<usize> {
    // The other half of a CRLF may be yet to come.
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let (mut end, mut at) = (None, 0);
    loop {
        let quote = has_quotes.then(|| memchr(b'"', &text[at..])).flatten().map(|found| at + found);
        let outside = &text[at..quote.unwrap_or(text.len())];
        end = memrchr2(b'\n', b'\r', outside).map(|found| at + found + 1).or(end);
        let Some(quote) = quote else { return end };
        let before = text[..quote].iter().rfind(|&&byte| byte != b' ');
        at = match before.is_none_or(|byte| [delimiter, b'\n', b'\r'].contains(byte)) {
            true => closing_quote(text, quote).map_or(text.len(), |close| close + 1),
            false => quote + 1,
        };
    }
}
