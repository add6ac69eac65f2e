//! The one file in a zip archive, read from front to back so that it may come through a pipe.
//!
//! The `zip` crate cannot do that for an entry whose length follows its data, as macOS writes them.

use std::io::{self, BufRead, Read};

use flate2::Crc;
use flate2::bufread::DeflateDecoder;

use crate::source::workbook;

const ENTRY: [u8; 4] = *b"PK\x03\x04";
const DESCRIPTOR: [u8; 4] = *b"PK\x07\x08";

/// The header before an entry's data.
struct Entry {
    name: String,
    is_deflated: bool,
    /// The checksum, unless it follows the data.
    checksum: Option<u32>,
    /// The length of data that is not deflated.
    length: u64,
    has_wide_sizes: bool,
}

impl Entry {
    fn read(source: &mut impl Read) -> io::Result<Option<Self>> {
        if bytes(source)? != ENTRY {
            return Ok(None);
        }
        let header: [u8; 26] = bytes(source)?;
        let short = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
        let long = |at: usize| u32::from(short(at)) | u32::from(short(at + 2)) << 16;
        let (flags, method, length) = (short(2), short(4), long(14));
        let (mut name, mut extra) = (vec![0; short(22).into()], vec![0; short(24).into()]);
        source.read_exact(&mut name)?;
        source.read_exact(&mut extra)?;
        let (mut fields, mut wide_sizes) = (&extra[..], None);
        while let [a, b, c, d, rest @ ..] = fields {
            let own;
            (own, fields) =
                rest.split_at(usize::from(u16::from_le_bytes([*c, *d])).min(rest.len()));
            wide_sizes = wide_sizes.or(([*a, *b] == [1, 0]).then_some(own));
        }
        let wide_length = wide_sizes.and_then(<[u8]>::first_chunk).map(|&b| u64::from_le_bytes(b));
        let entry = Self {
            name: String::from_utf8_lossy(&name).into(),
            is_deflated: method == 8,
            checksum: (flags & 8 == 0).then_some(long(10)),
            length: wide_length.filter(|_| length == u32::MAX).unwrap_or(length.into()),
            has_wide_sizes: wide_sizes.is_some(),
        };
        let has_known_end = entry.checksum.is_some() || entry.length > 0 || entry.is_clutter();
        if flags & 1 == 1 || !(entry.is_deflated || method == 0 && has_known_end) {
            return Err(unsupported("is encrypted, or packed in a rare way; unpack it first"));
        }
        Ok(Some(entry))
    }

    /// Folders, and what macOS adds to an archive.
    fn is_clutter(&self) -> bool {
        let Self { name, .. } = self;
        name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store")
    }

    /// Reads what follows the data, and returns the checksum.
    fn end(&self, source: &mut impl Read) -> io::Result<u32> {
        if let Some(checksum) = self.checksum {
            return Ok(checksum);
        }
        let first = bytes(source)?;
        let checksum = if first == DESCRIPTOR { bytes(source)? } else { first };
        source.read_exact(&mut [0; 16][..if self.has_wide_sizes { 16 } else { 8 }])?;
        Ok(u32::from_le_bytes(checksum))
    }

    /// The next entry that is a file of the user's.
    fn next_file(source: &mut impl BufRead) -> io::Result<Option<Self>> {
        while let Some(entry) = Self::read(source)? {
            if !entry.is_clutter() {
                return Ok(Some(entry));
            }
            match entry.is_deflated {
                true => io::copy(&mut DeflateDecoder::new(&mut *source), &mut io::sink())?,
                false => io::copy(&mut source.take(entry.length), &mut io::sink())?,
            };
            entry.end(source)?;
        }
        Ok(None)
    }
}

fn bytes<const N: usize>(source: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    source.read_exact(&mut bytes).map(|()| bytes)
}

fn unsupported(problem: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("this zip file {problem}"))
}

pub struct Zip<R> {
    data: DeflateDecoder<R>,
    /// `None` once it has been read and checked.
    entry: Option<Entry>,
    checksum: Crc,
}

impl<R: BufRead> Zip<R> {
    pub fn open(mut source: R) -> io::Result<Self> {
        let entry = Entry::next_file(&mut source)?.ok_or_else(|| unsupported("holds no file"))?;
        if entry.name == "mimetype" || [".xml", ".rels"].iter().any(|e| entry.name.ends_with(e)) {
            return Err(workbook());
        }
        Ok(Self { data: DeflateDecoder::new(source), entry: Some(entry), checksum: Crc::new() })
    }
}

impl<R: BufRead> Read for Zip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(entry) = self.entry.as_mut().filter(|_| !buffer.is_empty()) else { return Ok(0) };
        let length = match entry.is_deflated {
            true => self.data.read(buffer)?,
            false => self.data.get_mut().take(entry.length).read(buffer)?,
        };
        entry.length = entry.length.saturating_sub(length as u64);
        self.checksum.update(&buffer[..length]);
        if length == 0 {
            if entry.end(self.data.get_mut())? != self.checksum.sum() {
                return Err(io::Error::other("its checksum does not match"));
            }
            if Entry::next_file(self.data.get_mut())?.is_some() {
                return Err(unsupported("holds several files; unpack it, and name the table"));
            }
            self.entry = None;
        }
        Ok(length)
    }
}
