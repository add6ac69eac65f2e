//! Starts the tracer's own threads, and takes locks that a panic may have poisoned.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use crate::system;

pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    // A thread inherits its signal mask, and ours must never be handed the program's signals.
    let (mut all, mut before) = ([0; 16], [0; 16]);
    system::sigfillset(&mut all);
    system::pthread_sigmask(system::SIG_SETMASK, &all, Some(&mut before));
    let thread = thread::Builder::new().name(name.into()).spawn(body);
    system::pthread_sigmask(system::SIG_SETMASK, &before, None);
    thread
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
