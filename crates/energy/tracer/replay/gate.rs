//! Holds the CUDA calls of the program's other threads while one thread's launch is replayed.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::sleep;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_micros(500);

#[derive(Default)]
pub struct Gate {
    is_closed: AtomicBool,
    /// The calls that are under way.
    inside: AtomicUsize,
}

/// The gate is closed while this lasts.
pub struct Closed(&'static Gate);

impl Gate {
    pub fn enter(&self) {
        loop {
            self.inside.fetch_add(1, SeqCst);
            if !self.is_closed() {
                return;
            }
            self.leave();
            while self.is_closed() {
                sleep(POLL);
            }
        }
    }

    pub fn leave(&self) {
        self.inside.fetch_sub(1, SeqCst);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    /// Closes it from inside, unless another thread has.
    pub fn close(&'static self) -> Option<Closed> {
        (!self.is_closed.swap(true, SeqCst)).then(|| Closed(self))
    }
}

impl Closed {
    /// Waits for the other calls that were under way, and returns whether they ended in time.
    pub fn empties_by(&self, deadline: Instant) -> bool {
        while self.0.inside.load(SeqCst) > 1 {
            if Instant::now() > deadline {
                return false;
            }
            sleep(POLL);
        }
        true
    }
}

impl Drop for Closed {
    fn drop(&mut self) {
        self.0.is_closed.store(false, SeqCst);
    }
}
