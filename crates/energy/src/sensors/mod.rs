//! NVML and RAPL.
//!
//! [`Sensors`] are the visible GPUs and the CPU packages. A [`Sampler`] watches them, with a
//! thread for each GPU and one for the packages, until it is asked for its [`Readings`].

mod gpu;
pub(crate) mod nvml;
mod rapl;
pub mod series;
mod types;
mod users;
pub(crate) mod visible;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use crate::readings::{GpuReadings, PackageReadings, Readings, Span};
use crate::{Error, Result};
use users::ProcessTree;

/// The sensors of this machine. NVML stays initialised while they last, which makes the next
/// sampler quick to start.
pub struct Sensors {
    cards: Vec<nvml::Card>,
    tree: ProcessTree,
}

impl Sensors {
    /// Fails unless a GPU is visible.
    pub fn open() -> Result<Self> {
        Ok(Self { cards: visible::cards()?, tree: ProcessTree::Whole })
    }

    pub(crate) fn of_cpu() -> Self {
        Self { cards: Vec::new(), tree: ProcessTree::Whole }
    }

    /// As [`open`](Self::open), for a process that leaves the work to the programs that it starts.
    pub(crate) fn for_launcher() -> Result<Self> {
        Ok(Self { tree: ProcessTree::Descendants, ..Self::open()? })
    }

    /// Starts to sample, without waiting for a sensor. Call it before the measured work starts.
    pub fn start(&self) -> Result<Sampler> {
        let mut are_held = Vec::new();
        let gpus = self.cards.iter().map(|card| {
            let watch = gpu::Watch::new(card.clone(), self.tree)?;
            are_held.push(watch.is_held.clone());
            Watcher::spawn(move |end| watch.run(&end))
        });
        let gpus = gpus.collect::<Result<_>>()?;
        let packages = rapl::Packages::open();
        let packages = Watcher::spawn(move |end| packages.run(&end))?;
        Ok(Sampler { gpus, are_held, packages })
    }
}

/// Samples in the background until it is finished or dropped.
pub struct Sampler {
    gpus: Vec<Watcher<GpuReadings>>,
    /// For each GPU, whether some process has been seen on it.
    are_held: Vec<Arc<AtomicBool>>,
    packages: Watcher<Vec<PackageReadings>>,
}

impl Sampler {
    /// As [`Sensors::start`], on sensors of its own, for work that this process's children do.
    pub fn start() -> Result<Self> {
        Sensors::for_launcher()?.start()
    }

    /// As [`finish`](Self::finish), without the GPUs on which no process had a context. If that is all of
    /// them, NVML may not show processes here, and all are kept.
    pub(crate) fn finish_held(self, span: Span) -> Readings {
        let (are_held, mut readings) = (self.are_held.clone(), self.finish(span));
        let mut are_held = are_held.iter().map(|is_held| is_held.load(Relaxed));
        if are_held.clone().any(|is_held| is_held) {
            readings.gpus.retain(|_| are_held.next() == Some(true));
        }
        readings
    }

    /// Waits until the sensors have covered the end of `span`, unless it is too short to measure.
    /// In a child that was forked since the start, there are no readings.
    pub fn finish(mut self, span: Span) -> Readings {
        self.gpus.iter_mut().for_each(|gpu| gpu.tell(Some(span)));
        self.packages.tell(Some(span));
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        Readings {
            host: host.trim().into(),
            span,
            gpus: self.gpus.into_iter().filter_map(Watcher::join).collect(),
            packages: self.packages.join().unwrap_or_default(),
        }
    }
}

/// A thread that samples until it is sent the span, or `None` if nobody will ask.
struct Watcher<T> {
    end: Sender<Option<Span>>,
    thread: Option<JoinHandle<T>>,
    /// The process that has the thread. A forked child does not.
    process: u32,
}

impl<T: Send + 'static> Watcher<T> {
    fn spawn(run: impl FnOnce(Receiver<Option<Span>>) -> T + Send + 'static) -> Result<Self> {
        let (end, told) = mpsc::channel();
        let thread = thread::Builder::new().name("woodlot-sensors".into()).spawn(|| run(told));
        let thread = thread.map_err(|error| Error::Sensors(error.to_string()))?;
        Ok(Self { end, thread: Some(thread), process: std::process::id() })
    }
}

impl<T> Watcher<T> {
    fn tell(&mut self, span: Option<Span>) {
        if self.process == std::process::id() {
            // A thread that has panicked says so when it is joined.
            let _ = self.end.send(span);
        } else {
            std::mem::forget(self.thread.take());
        }
    }

    fn join(mut self) -> Option<T> {
        Some(self.thread.take()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

/// No thread may still be inside NVML when the process exits.
impl<T> Drop for Watcher<T> {
    fn drop(&mut self) {
        self.tell(None);
        self.thread.take().map(JoinHandle::join);
    }
}
