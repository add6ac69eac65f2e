//! What all compressed formats share: a limit on how far a file may grow, and a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Past its first `FREE_BYTES`, a file may grow this many times.
const MAX_EXPANSION: u64 = 1000;
const FREE_BYTES: u64 = 256 << 20;

/// The bytes that have gone in, and those that have come out. Clones count together.
#[derive(Clone, Default)]
pub struct Limit(Arc<[AtomicU64; 2]>);

impl Limit {
    /// For a file whose whole length is known.
    pub fn of(packed: u64) -> Self {
        Self(Arc::new([packed.into(), 0.into()]))
    }

    pub fn count_packed<R: Read>(&self, bytes: R) -> impl Read + use<R> {
        let limit = self.clone();
        Counted(bytes, move |outcome: io::Result<usize>| {
            outcome.inspect(|&length| _ = limit.0[0].fetch_add(length as u64, Relaxed))
        })
    }

    pub fn count_unpacked<R: Read>(&self, format: &'static str, bytes: R) -> impl Read + use<R> {
        let limit = self.clone();
        Counted(bytes, move |outcome: io::Result<usize>| match outcome {
            Ok(length) => limit.add(format, length).map(|()| length),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => Err(cause),
            Err(cause) => Err(damaged(format, cause)),
        })
    }

    /// Counts `length` more unpacked bytes.
    pub fn add(&self, format: &str, length: usize) -> io::Result<()> {
        let [packed, unpacked] = &*self.0;
        match unpacked.fetch_add(length as u64, Relaxed)
            > FREE_BYTES.max(MAX_EXPANSION * packed.load(Relaxed))
        {
            true => Err(io::Error::other(format!(
                "this {format} file unpacks to over {MAX_EXPANSION} times its size, which is the \
                 limit; if it is a table, give it as plain CSV"
            ))),
            false => Ok(()),
        }
    }
}

/// Parquet and zip are read from their ends, so a stream of one goes to a file first.
pub fn spooled(mut bytes: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut bytes, &mut file)?;
    file.rewind().map(|()| file)
}

pub fn damaged(format: &str, cause: impl std::fmt::Display) -> io::Error {
    let cause = cause.to_string().replace(char::is_control, " ");
    io::Error::other(format!("this {format} file is damaged or cut short ({cause})"))
}

/// Shows the outcome of each read to a function.
struct Counted<R, F>(R, F);

impl<R: Read, F: Fn(io::Result<usize>) -> io::Result<usize>> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1(self.0.read(buffer))
    }
}
