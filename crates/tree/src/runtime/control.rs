//! Progress and requests to stop, which pass between the workers and the calling thread.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use woodlot_memory::{Alarm, Reserve};

use crate::error::{Error, Result};

/// What the workers and the monitor tell each other.
#[derive(Default)]
pub(crate) struct Control {
    done: AtomicUsize,
    stopped: AtomicBool,
    alarm: Option<Alarm>,
}

impl Control {
    /// A control that also stops the work when memory runs out.
    pub fn of(reserve: &Reserve) -> Self {
        Self { alarm: Some(reserve.alarm), ..Self::default() }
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
