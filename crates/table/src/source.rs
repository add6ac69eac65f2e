//! Opens a file or stdin, and tells its format and compression from its first bytes.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use lzma_rust2::XzReader;

use crate::archive::{self, Contents};
use crate::unpacked::{Limit, spooled};
use crate::workbook::other_workbook;

/// The most memory that unpacking xz may take. Its strongest preset needs 65 MiB.
const XZ_KIB: u32 = 1 << 20;

pub type Bytes = Box<dyn Read + Send>;

pub enum Source {
    Text(Bytes),
    /// A workbook's sheet, written out as CSV, and what to tell the user of it.
    Sheet(Bytes, Option<String>),
    #[cfg(feature = "parquet")]
    Parquet(File),
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn name_of(path: &Path) -> &Path {
    if is_stdin(path) { Path::new("stdin") } else { path }
}

pub fn can_reopen(path: &Path) -> bool {
    // On some systems, opening /dev/stdin again goes on from where the last read ended.
    !is_stdin(path) && !path.starts_with("/dev") && path.is_file()
}

impl Source {
    pub fn open(path: &Path, sheet: Option<&str>) -> io::Result<Self> {
        let file: Bytes =
            if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let ((start, file), limit) = (peek(file)?, Limit::default());
        let counted = |file| BufReader::with_capacity(1 << 16, limit.count_packed(file));
        let seekable = |file| if can_reopen(path) { File::open(path) } else { spooled(file) };
        let bytes: Bytes = match start[..] {
            [0x1f, 0x8b, ..] => {
                Box::new(limit.count_unpacked("gzip", MultiGzDecoder::new(counted(file))))
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(
                limit.count_unpacked("xz", XzReader::new_mem_limit(counted(file), true, XZ_KIB)),
            ),
            [b'P', b'K', 3, 4, ..] => match archive::open(seekable(file)?, sheet)? {
                Contents::Table(file) => Box::new(file),
                Contents::Sheet(file, note) => return Ok(Self::Sheet(Box::new(file), note)),
            },
            _ if is_parquet(&start) => return parquet(seekable(file)?),
            _ => file,
        };
        let (start, bytes) = peek(bytes)?;
        match start[..] {
            _ if is_parquet(&start) => parquet(spooled(bytes)?),
            [b'P', b'K', 3, 4, ..] => {
                Err(io::Error::other("this holds a workbook or another archive; unpack it first"))
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Err(packed_by("zstd")),
            [b'B', b'Z', b'h', _, 0x31, 0x41, ..] => Err(packed_by("bzip2")),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Err(other_workbook()),
            _ => Ok(Self::Text(bytes)),
        }
    }
}

/// A header may start with these letters too, but no letter follows them in Parquet.
fn is_parquet(start: &[u8]) -> bool {
    matches!(start, [b'P', b'A', b'R', b'1', 0x15..0x20, ..])
}

#[cfg(feature = "parquet")]
fn parquet(file: File) -> io::Result<Source> {
    Ok(Source::Parquet(file))
}

#[cfg(not(feature = "parquet"))]
fn parquet(_: File) -> io::Result<Source> {
    Err(io::Error::other("this woodlot was built without its feature \"parquet\"; use CSV"))
}

fn packed_by(program: &str) -> io::Error {
    io::Error::other(format!("this is packed by {program}; pipe `{program} -dc` into the table -"))
}

/// The first bytes, and all of them.
fn peek(mut bytes: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut start = Vec::new();
    (&mut bytes).take(8).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}
