//! Opens a file or stdin, and tells its format and compression from its first bytes.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flate2::read::MultiGzDecoder;
use lzma_rust2::XzReader;

use crate::zip::Zip;

/// Past its first `FREE_BYTES`, a file may grow this many times as it is unpacked.
const MAX_EXPANSION: u64 = 1000;
const FREE_BYTES: u64 = 256 << 20;

/// The most memory that unpacking xz may take. Its strongest preset needs 65 MiB.
const XZ_KIB: u32 = 1 << 20;

pub type Bytes = Box<dyn Read + Send>;

pub enum Source {
    Text(Bytes),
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
    pub fn open(path: &Path) -> io::Result<Self> {
        let file: Bytes =
            if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let (start, file) = peek(file)?;
        #[cfg(feature = "parquet")]
        if is_parquet(&start) && can_reopen(path) {
            return File::open(path).map(Self::Parquet);
        }
        let (start, bytes) = peek(unpack(&start, file)?)?;
        match start[..] {
            _ if is_parquet(&start) => parquet(bytes),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Err(packed_by("zstd")),
            [b'B', b'Z', b'h', _, 0x31, 0x41, ..] => Err(packed_by("bzip2")),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Err(workbook()),
            _ => Ok(Self::Text(bytes)),
        }
    }
}

/// A header may start with these letters too, but no letter follows them in Parquet.
fn is_parquet(start: &[u8]) -> bool {
    matches!(start, [b'P', b'A', b'R', b'1', 0x15..0x20, ..])
}

/// A Parquet file is read from its end, so a stream of one goes to a file first.
#[cfg(feature = "parquet")]
fn parquet(mut bytes: Bytes) -> io::Result<Source> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut bytes, &mut file)?;
    Ok(Source::Parquet(file))
}

#[cfg(not(feature = "parquet"))]
fn parquet(_: Bytes) -> io::Result<Source> {
    Err(io::Error::other("this woodlot was built without its feature \"parquet\"; use CSV"))
}

fn packed_by(program: &str) -> io::Error {
    io::Error::other(format!("this is packed by {program}; pipe `{program} -dc` into the table -"))
}

pub fn workbook() -> io::Error {
    io::Error::other("this is a spreadsheet's workbook; save the sheet as CSV")
}

/// The first bytes, and all of them.
fn peek(mut bytes: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut start = Vec::new();
    (&mut bytes).take(8).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}

fn unpack(start: &[u8], file: Bytes) -> io::Result<Bytes> {
    let packed = Arc::new(AtomicU64::new(0));
    let counted = |file| BufReader::with_capacity(1 << 16, Counted(file, packed.clone()));
    let (format, bytes): (_, Bytes) = match start {
        [0x1f, 0x8b, ..] => ("gzip", Box::new(MultiGzDecoder::new(counted(file)))),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            ("xz", Box::new(XzReader::new_mem_limit(counted(file), true, XZ_KIB)))
        }
        [b'P', b'K', 3, 4, ..] => ("zip", Box::new(Zip::open(counted(file))?)),
        _ => return Ok(file),
    };
    Ok(Box::new(Unpacked { format, bytes, packed, unpacked: 0 }))
}

struct Counted(Bytes, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| _ = self.1.fetch_add(length as u64, Relaxed))
    }
}

struct Unpacked {
    format: &'static str,
    bytes: Bytes,
    packed: Arc<AtomicU64>,
    unpacked: u64,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let format = self.format;
        if self.unpacked > FREE_BYTES.max(MAX_EXPANSION * self.packed.load(Relaxed)) {
            return Err(io::Error::other(format!(
                "this {format} file unpacks to over {MAX_EXPANSION} times its size, which is the \
                 limit; if it is a table, unpack it first"
            )));
        }
        let explain = |cause: io::Error| match cause.kind() {
            io::ErrorKind::Interrupted | io::ErrorKind::Unsupported => cause,
            _ => io::Error::other(format!("this {format} file is damaged or cut short ({cause})")),
        };
        self.bytes.read(buffer).inspect(|&length| self.unpacked += length as u64).map_err(explain)
    }
}
