//! Turns a lack of host memory into an error, where Rust would abort the process.
//!
//! It also has the thread pools and the parallel map that woodlot's other crates share. It serves
//! only them, and may change in any release.
//!
//! | Memory | How a lack of it is noticed |
//! |---|---|
//! | A result, whose size is known | [`filled`] and [`grow`] ask for it, and may be refused |
//! | Working memory, in many pieces | The job holds a [`Reserve`], which the [`Allocator`] draws on |
//! | Threads' stacks | [`pool`] makes sure of the room before it starts each thread |

mod allocator;
mod available;
mod pages;
mod parallel;
mod reserve;
mod spinning;
mod threads;

use std::{fmt, io};

use bytesize::ByteSize;

pub use allocator::{Allocator, exit_when_short};
pub use available::{WORTH_CHECKING, short_of};
pub use parallel::{map_each, map_with};
pub use reserve::{Alarm, Reserve, keep_reserves};
pub use spinning::with_spinning_threads;
pub use threads::{cores, pool, threads_with_room};

/// The host would not give as much memory as a job needs.
#[derive(Clone, Copy, Debug)]
pub struct Shortage {
    /// What was asked for.
    pub bytes: usize,
    /// What there was, if that is known.
    pub available: Option<usize>,
}

impl Shortage {
    fn of(bytes: usize) -> Self {
        Self { bytes, available: None }
    }

    /// Why the bytes could not be had.
    pub fn cause(&self) -> io::Error {
        let cause = match self.available {
            Some(bytes) => format!("only {} is available", ByteSize(bytes as u64)),
            None => "the process is out of memory".into(),
        };
        io::Error::new(io::ErrorKind::OutOfMemory, cause)
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "could not reserve {} of memory: {}", ByteSize(self.bytes as u64), self.cause())
    }
}

impl std::error::Error for Shortage {}

impl From<Shortage> for io::Error {
    fn from(shortage: Shortage) -> Self {
        Self::new(io::ErrorKind::OutOfMemory, shortage)
    }
}

/// Fails unless the host has room for `bytes`.
pub fn check_room(bytes: usize) -> Result<(), Shortage> {
    short_of(bytes).map_or(Ok(()), |available| Err(Shortage { bytes, available: Some(available) }))
}

/// Makes room for exactly `more` items.
pub fn grow<T>(items: &mut Vec<T>, more: usize) -> Result<(), Shortage> {
    let bytes = more.saturating_mul(size_of::<T>());
    check_room(bytes)?;
    items.try_reserve_exact(more).map_err(|_| Shortage::of(bytes))
}

/// As `vec![item; length]`.
pub fn filled<T: Clone>(item: T, length: usize) -> Result<Vec<T>, Shortage> {
    let mut items = Vec::new();
    grow(&mut items, length)?;
    items.resize(length, item);
    Ok(items)
}

/// As [`filled`] with zeros, whose pages take no memory until they are written.
pub fn zeros<T: bytemuck::Zeroable>(length: usize) -> Result<Vec<T>, Shortage> {
    let bytes = length.saturating_mul(size_of::<T>());
    check_room(bytes)?;
    bytemuck::try_zeroed_vec(length).map_err(|()| Shortage::of(bytes))
}
