//! Times the phases of a fit.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A stretch of a fit. The names are for people to read, and may change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Phase {
    /// What was being done.
    pub name: &'static str,
    /// For how long.
    pub time: Duration,
}

/// Times one phase after another.
pub(crate) struct Stopwatch(Mutex<(Instant, Vec<Phase>)>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(Mutex::new((Instant::now(), Vec::new())))
    }

    pub fn phases(self) -> Vec<Phase> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner).1
    }

    /// Ends the phase that has run since the last one ended.
    pub fn end(&self, name: &'static str) {
        let (start, phases) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        phases.push(Phase { name, time: std::mem::replace(start, Instant::now()).elapsed() });
    }
}
