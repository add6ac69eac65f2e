//! Pinned host memory that copies pass through.
//!
//! The GPU reads and writes pinned memory five times as fast as any other, but pinning is slow. So
//! a few lanes are pinned, each when first needed, and kept. A thread borrows a lane for one
//! stretch of a copy, and works on one half of it while the GPU works on the other.

use std::ops::{Deref, DerefMut};
use std::sync::{Condvar, Mutex, PoisonError};

use crate::context::{Current, Event};
use crate::driver::{Handle, call};
use crate::{Result, lock};

/// The most threads that copy at once.
pub(crate) const MAX_LANES: usize = 16;

/// The size of each transfer of a large copy.
const CHUNK_BYTES: usize = 1 << 20;

/// Copies up to this size have lanes of their own, so that they never wait for a large one's.
const SMALL_BYTES: usize = 32 << 10;

/// One GPU's lanes.
pub(crate) struct Staging {
    small: Ring,
    large: Ring,
}

impl Staging {
    pub fn new() -> Self {
        Self { small: Ring::new(SMALL_BYTES), large: Ring::new(CHUNK_BYTES) }
    }

    /// Borrows a lane that suits a copy of `bytes`, waiting if all are lent.
    pub fn borrow(&self, cuda: &Current, bytes: usize) -> Result<Loan<'_>> {
        if bytes <= SMALL_BYTES { self.small.borrow(cuda) } else { self.large.borrow(cuda) }
    }
}

/// Lanes of one size.
struct Ring {
    half_bytes: usize,
    lanes: Mutex<Lanes>,
    returned: Condvar,
}

#[derive(Default)]
struct Lanes {
    idle: Vec<Lane>,
    lent: usize,
}

impl Ring {
    fn new(half_bytes: usize) -> Self {
        Self { half_bytes, lanes: Mutex::default(), returned: Condvar::new() }
    }

    fn borrow(&self, cuda: &Current) -> Result<Loan<'_>> {
        let waited = self.returned.wait_while(lock(&self.lanes), |lanes| lanes.lent == MAX_LANES);
        let mut lanes = waited.unwrap_or_else(PoisonError::into_inner);
        lanes.lent += 1;
        let mut loan = Loan { ring: self, lane: lanes.idle.pop() };
        drop(lanes);
        if loan.lane.is_none() {
            loan.lane = Some(Lane::new(cuda, self.half_bytes)?);
        }
        Ok(loan)
    }
}

/// A borrowed lane, which goes back when this drops.
pub(crate) struct Loan<'a> {
    ring: &'a Ring,
    lane: Option<Lane>,
}

impl Deref for Loan<'_> {
    type Target = Lane;

    fn deref(&self) -> &Lane {
        self.lane.as_ref().expect("a loan is handed out with its lane")
    }
}

impl DerefMut for Loan<'_> {
    fn deref_mut(&mut self) -> &mut Lane {
        self.lane.as_mut().expect("a loan is handed out with its lane")
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut lanes = lock(&self.ring.lanes);
        lanes.idle.extend(self.lane.take());
        lanes.lent -= 1;
        self.ring.returned.notify_one();
    }
}

/// Two pinned buffers of one size, used in turn.
pub(crate) struct Lane {
    /// The half to use next.
    pub front: Half,
    /// The half used last.
    pub back: Half,
    pub half_bytes: usize,
}

impl Lane {
    fn new(cuda: &Current, half_bytes: usize) -> Result<Self> {
        let (first, second) = (Event::untimed(cuda)?, Event::untimed(cuda)?);
        let mut memory = std::ptr::null_mut();
        // SAFETY: the call writes only the pointer, to memory that is never freed. Zeroing makes
        // all of it initialised.
        unsafe {
            call!(cuda, cuMemHostAlloc(&mut memory, 2 * half_bytes, 0))?;
            memory.write_bytes(0, 2 * half_bytes);
        }
        let half = |memory, done| Half { memory, done, in_flight: false };
        let (front, back) = (half(memory, first), half(memory.wrapping_add(half_bytes), second));
        Ok(Self { front, back, half_bytes })
    }

    pub fn turn(&mut self) {
        std::mem::swap(&mut self.front, &mut self.back);
    }
}

/// One pinned buffer, and the end of the last transfer that used it.
pub(crate) struct Half {
    memory: *mut u8,
    done: Event,
    in_flight: bool,
}

// SAFETY: a half is the only way to its memory, which belongs to no thread.
unsafe impl Send for Half {}

impl Half {
    /// The buffer, once the GPU has finished with it.
    pub fn ready(&mut self, cuda: &Current) -> Result<*mut u8> {
        if self.in_flight {
            self.done.wait(cuda)?;
            self.in_flight = false;
        }
        Ok(self.memory)
    }

    /// Notes that the work last queued on `stream` uses the buffer.
    pub fn in_use_by(&mut self, cuda: &Current, stream: Handle) -> Result<()> {
        self.in_flight = true;
        self.done.record(cuda, stream)
    }
}
