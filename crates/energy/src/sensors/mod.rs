//! NVML and RAPL.
//!
//! [`Sensors`] are the visible GPUs and the CPU packages. A [`Sampler`] watches them, with a
//! thread for each GPU and one for the packages, until it is asked for its [`Readings`].

mod gpu;
pub(crate) mod nvml;
mod rapl;
pub mod series;
mod users;
pub(crate) mod visible;

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use crate::readings::{GpuReadings, PackageReadings, Readings, Span};
use crate::{Error, Result};

/// The sensors of this machine. NVML stays initialised while they last, which makes the next
/// sampler quick to start.
pub struct Sensors {
    cards: Vec<nvml::Card>,
}

impl Sensors {
    /// Fails unless a GPU is visible.
    pub fn open() -> Result<Self> {
        Ok(Self { cards: visible::cards()? })
    }

    /// Starts to sample, without waiting for a sensor. Call it before the measured work starts.
    pub fn start(&self) -> Result<Sampler> {
        let gpus = self.cards.iter().map(|card| {
            let watch = gpu::Watch::new(card.clone())?;
            Watcher::spawn(move |end| watch.run(&end))
        });
        let gpus = gpus.collect::<Result<_>>()?;
        let packages = rapl::Packages::open();
        Ok(Sampler { gpus, packages: Watcher::spawn(move |end| packages.run(&end))? })
    }
}

/// Samples in the background until it is finished or dropped.
pub struct Sampler {
    gpus: Vec<Watcher<GpuReadings>>,
    packages: Watcher<Vec<PackageReadings>>,
}

impl Sampler {
    /// As [`Sensors::start`], on sensors of its own.
    pub fn start() -> Result<Self> {
        Sensors::open()?.start()
    }

    /// Waits until the sensors have covered the end of `span`, unless it is too short to measure.
    pub fn finish(self, span: Span) -> Readings {
        // All are told before any is waited for. One that has panicked says so when joined.
        for end in self.gpus.iter().map(|gpu| &gpu.end).chain([&self.packages.end]) {
            let _ = end.send(span);
        }
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        Readings {
            host: host.trim().into(),
            span,
            gpus: self.gpus.into_iter().map(Watcher::join).collect(),
            packages: self.packages.join(),
        }
    }
}

/// A thread that samples until it is sent the span, or its sender is dropped.
struct Watcher<T> {
    end: Sender<Span>,
    thread: JoinHandle<T>,
}

impl<T: Send + 'static> Watcher<T> {
    fn spawn(run: impl FnOnce(Receiver<Span>) -> T + Send + 'static) -> Result<Self> {
        let (end, told) = mpsc::channel();
        let thread = thread::Builder::new().name("woodlot-sensors".into()).spawn(|| run(told));
        Ok(Self { end, thread: thread.map_err(|error| Error::Sensors(error.to_string()))? })
    }

    fn join(self) -> T {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
