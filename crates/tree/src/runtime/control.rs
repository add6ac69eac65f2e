//! Progress and requests to stop, which pass between the workers and the calling thread.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use woodlot_memory::{Alarm, Reserve};

use crate::error::{Error, Result};

/// What the workers and the monitor tell each other.
#[derive(Default)]
pub(crate) struct Control {
    done: AtomicUsize,
    validation_loss: Mutex<Option<f64>>,
    stopped: Arc<AtomicBool>,
    alarm: Option<Alarm>,
}

impl Control {
    /// A control that also stops the work when memory runs out.
    pub fn of(reserve: &Reserve) -> Self {
        Self { alarm: Some(reserve.alarm), ..Self::default() }
    }

    /// A control for a part of this work, which stops with it and does not count as its progress.
    pub fn for_part(&self) -> Self {
        Self { stopped: self.stopped.clone(), alarm: self.alarm, ..Self::default() }
    }

    pub fn validation_loss(&self) -> Option<f64> {
        *self.validation_loss.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_validation_loss(&self, loss: Option<f64>) {
        *self.validation_loss.lock().unwrap_or_else(PoisonError::into_inner) = loss;
    }

    pub fn advance(&self, by: usize) {
        self.done.fetch_add(by, Relaxed);
    }

    pub fn done(&self) -> usize {
        self.done.load(Relaxed)
    }

    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.alarm.as_ref().map_or(Ok(()), Alarm::check)?;
        if self.stopped.load(Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }
}
