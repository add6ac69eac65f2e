//! Starts the tracer's own threads, blocks signals, and takes locks that a panic may have poisoned.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use crate::system::{self, Signals};

/// Signals are blocked on this thread while it lasts.
pub struct Blocked {
    before: Signals,
}

impl Blocked {
    pub fn new(signals: &Signals) -> Self {
        let mut before = [0; _];
        system::pthread_sigmask(system::SIG_BLOCK, signals, Some(&mut before));
        Self { before }
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        system::pthread_sigmask(system::SIG_SETMASK, &self.before, None);
    }
}

pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    // A thread inherits its signal mask, and ours must never be handed the program's signals.
    let mut all = [0; _];
    system::sigfillset(&mut all);
    let _blocked = Blocked::new(&all);
    thread::Builder::new().name(name.into()).spawn(body)
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
