//! CSV and other delimited text. One thread reads the next batch and splits it into chunks, while
//! the others parse the chunks of this batch.

mod block;
mod chunks;
mod layout;
mod records;
mod row_checks;
mod shape;

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::batch::{Block, Wanted};
use crate::cell::Missing;
use crate::error::{Error, Result, quoted};
use crate::header::Header;
use crate::options::Options;
use crate::source::Bytes;
use crate::totals::SuspectRow;
use chunks::{Chunk, Chunks, as_text};
use layout::Layout;
use records::count_lines;
pub use records::{MAX_COLUMNS, MAX_ROW_BYTES};
use row_checks::RowChecks;
use shape::Shape;
use woodlot_memory::map_each;

/// A chunk's cells fit in a core's cache. In a wide table it is longer, to hold several rows.
const CHUNK_BYTES: usize = 1 << 18;
const CHUNK_BYTES_A_COLUMN: usize = 64;

/// Batches do not depend on the number of threads, so neither does anything that is read. The first
/// is small, as it is read more slowly, and is also where the header is looked for.
const BATCH_BYTES: usize = 8 << 20;
const FIRST_BATCH_BYTES: usize = 1 << 20;

pub struct Csv {
    chunks: Chunks,
    shape: Shape,
    pub header_line: u64,
    has_title: bool,
    /// The next batch, once the first has been asked for.
    ahead: Option<Result<Vec<Chunk>>>,
    checks: RowChecks,
}

impl Csv {
    pub fn open(
        path: &Path,
        bytes: Bytes,
        expected: &[String],
        options: &Options,
    ) -> Result<(Self, Header)> {
        let mut chunks = Chunks::new(path, decoded(bytes, options.encoding.as_deref())?);
        let mut length = FIRST_BATCH_BYTES;
        chunks.fill(length)?;
        while length < 2 * MAX_ROW_BYTES && !chunks.has_ended && count_lines(&chunks.rest.bytes) < 8
        {
            length *= 2;
            chunks.fill(length)?;
        }
        let mut start = &chunks.rest.bytes[..];
        if !chunks.has_ended {
            let end = memchr::memrchr2(b'\n', b'\r', start);
            start = &start[..=end.ok_or_else(|| records::too_long(path, 1))?];
        }
        let layout = Layout::find(path, as_text(path, start, 1)?, expected, options)?;
        let Layout { dialect, header, has_title, .. } = layout;
        // The cut must not part a CRLF, so the header's line break stays with the rows.
        let is_break = |byte: &u8| b"\r\n".contains(byte);
        chunks.cut(start[..header.end].iter().rposition(|b| !is_break(b)).map_or(0, |at| at + 1));

        let (header_line, quotes_text, header) =
            (header.line, header.is_quoted, Header(header.cells));
        // Python on Windows may end each line so, which is no empty line.
        let is_double_spaced = chunks.rest.bytes.starts_with(b"\r\r\n");
        let mut shape = Shape::new(path, dialect, &header, is_double_spaced, options);
        shape.quotes_text = quotes_text;
        let checks = RowChecks::default();
        Ok((Self { chunks, shape, header_line, has_title, ahead: None, checks }, header))
    }

    pub fn delimiter(&self) -> u8 {
        self.shape.dialect.delimiter
    }

    pub fn keep_blank_rows(&mut self) {
        self.shape.keeps_blank_rows = true;
    }

    pub fn has_ended(&self) -> bool {
        matches!(&self.ahead, Some(Ok(chunks)) if chunks.is_empty())
    }

    pub fn next(&mut self, wanted: &Wanted, missing: &Missing) -> Result<Option<Vec<Block>>> {
        let Self { chunks, shape, .. } = self;
        let batch = self.ahead.take().unwrap_or_else(|| cut(chunks, shape, FIRST_BATCH_BYTES))?;
        let (ahead, read) = rayon::join(
            || cut(chunks, shape, BATCH_BYTES),
            || map_each(batch, |chunk| block::read(shape, &chunk, wanted, missing)),
        );
        self.ahead = Some(ahead);
        let mut blocks = Vec::new();
        for outcome in read {
            let (block, checks) = outcome?;
            self.checks.add(checks);
            blocks.push(block);
        }
        if let Some(line) = self.checks.cut_off().filter(|_| !self.shape.all_rows) {
            let problem = format!(
                "the file ends in the middle of this row, so it seems cut off\nIf so, get the whole \
                 file, or pass --skip-line {line}; if its last cells are empty, pass --all-rows."
            );
            return Err(Error::at_line(&self.shape.path, line, problem));
        }
        Ok((!blocks.is_empty()).then_some(blocks))
    }

    pub fn suspects(&self) -> Vec<SuspectRow> {
        self.checks.suspects()
    }

    pub fn notes(&self) -> Vec<String> {
        let title =
            format!("the header is on line {}; what is above it is skipped", self.header_line);
        self.has_title.then_some(title).into_iter().chain(self.checks.notes()).collect()
    }
}

/// The next chunks, about `bytes` in all.
fn cut(chunks: &mut Chunks, shape: &Shape, bytes: usize) -> Result<Vec<Chunk>> {
    let length = (CHUNK_BYTES_A_COLUMN * shape.width).clamp(CHUNK_BYTES, MAX_ROW_BYTES);
    let mut batch = Vec::new();
    while batch.len() < (bytes / length).max(bytes / BATCH_BYTES * 4).max(1)
        && let Some(chunk) = chunks.next(length, shape.dialect)?
    {
        batch.push(chunk);
    }
    Ok(batch)
}

/// `bytes` as UTF-8 with no byte order mark. A mark outranks the `label`.
fn decoded(bytes: Bytes, label: Option<&str>) -> Result<Bytes> {
    let named = |label: &str| {
        let encoding = Encoding::for_label_no_replacement(label.as_bytes());
        encoding.ok_or_else(|| {
            let examples = "utf-8, windows-1252, latin1, utf-16le, shift_jis or gbk";
            Error::new(format!(
                "there is no encoding {}; give a name such as {examples}",
                quoted(label)
            ))
        })
    };
    // UTF-8 passes as it is, so that a fault in it is an error and not a replacement character.
    let encoding = label.map(named).transpose()?.filter(|&encoding| encoding != UTF_8);
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(encoding).utf8_passthru(true).strip_bom(true).bom_override(true);
    Ok(Box::new(builder.build(bytes)))
}
