//! A file that several threads read, each at its own place.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

use super::error::damaged;

pub struct SharedFile {
    file: Arc<Mutex<File>>,
    length: u64,
}

/// Reads on from a place.
pub struct Cursor(Arc<Mutex<File>>, u64);

impl SharedFile {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { length: file.metadata()?.len(), file: Arc::new(file.into()) })
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.1))?;
        file.read(buffer).inspect(|&length| self.1 += length as u64)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Cursor>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(1 << 10, Cursor(self.file.clone(), start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if start.saturating_add(length as u64) > self.length {
            return Err(damaged("a part of it lies past its end"));
        }
        let mut bytes = vec![0; length];
        Cursor(self.file.clone(), start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// Passes a number of seven bits a byte, which both the footer and pages have.
pub fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let own = bytes.split_off(..length)?;
    Some(own.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)))
}
