//! Where work runs and who watches it. Nothing here changes a result.

use std::str::FromStr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use woodlot_memory::{Alarm, Reserve};

use crate::device::Device;
use crate::error::{Error, Result};

/// How far a fit or a prediction has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Trees grown, or rows predicted.
    pub done: usize,
    /// How many there are in all.
    pub total: usize,
}

/// Who launches the kernels of a level on a GPU. Parses from `auto`, `host` and `device`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Launch {
    /// The one that has measured faster, which is the host.
    #[default]
    Auto,
    /// The host, which reads a few counts back at each level.
    Host,
    /// The GPU itself, from the root to the last leaf. This needs CUDA's `libcudadevrt.a`.
    Device,
}

impl FromStr for Launch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "host" => Ok(Self::Host),
            "device" => Ok(Self::Device),
            _ => Err(Error::Invalid(format!(
                "launch is \"auto\", \"host\" or \"device\", not {text:?}"
            ))),
        }
    }
}

/// How to run a fit or a prediction.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Where to run.
    pub device: Device,
    /// The most CPU threads to use. `None` takes the cores that the process may use, or
    /// `OMP_NUM_THREADS` if that is fewer.
    pub threads: Option<usize>,
    /// Who launches the kernels, if a fit runs on a GPU.
    pub launch: Launch,
    /// The most trees that the GPU grows at once, if fewer than it would choose.
    pub batch: Option<usize>,
    /// The most bytes of GPU memory that this call may hold at once, besides a matrix or a result
    /// that lies there. `None` allows what is free.
    pub memory_limit: Option<usize>,
    /// Called on the calling thread about 20 times a second. Returning `false` stops the work with
    /// [`Error::Stopped`].
    pub monitor: Option<&'a dyn Fn(Progress) -> bool>,
}

/// The options that bind the GPU, apart from the monitor, which cannot pass to another thread.
#[derive(Clone, Copy)]
pub(crate) struct Caps {
    pub batch: Option<usize>,
    pub memory: Option<usize>,
    pub launch: Launch,
}

/// What the workers and the monitor tell each other.
#[derive(Default)]
pub(crate) struct Watch {
    done: AtomicUsize,
    stopped: AtomicBool,
    alarm: Option<Alarm>,
}

impl Watch {
    /// A watch that also stops the work when memory runs out.
    pub fn of(reserve: &Reserve) -> Self {
        Self { alarm: Some(reserve.alarm), ..Self::default() }
    }

    pub fn advance(&self, by: usize) {
        self.done.fetch_add(by, Relaxed);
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

impl Options<'_> {
    pub(crate) fn caps(&self) -> Caps {
        Caps { batch: self.batch, memory: self.memory_limit, launch: self.launch }
    }

    /// The most threads that these options allow.
    pub(crate) fn thread_limit(&self) -> usize {
        let from_environment = || {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let asked = std::env::var("OMP_NUM_THREADS").ok().and_then(|text| text.parse().ok());
            cores.min(asked.unwrap_or(cores))
        };
        self.threads.unwrap_or_else(from_environment).max(1)
    }

    /// Runs `work` on a pool of `threads` threads while this thread serves the monitor.
    ///
    /// `working_bytes` is the most that one thread allocates between two looks at the watch.
    pub(crate) fn run<T: Send>(
        &self,
        threads: usize,
        working_bytes: usize,
        total: usize,
        work: impl FnOnce(&Watch) -> Result<T> + Send,
    ) -> Result<T> {
        let threads = woodlot_memory::threads_with_room(threads.max(1), working_bytes);
        let reserve = Reserve::new(working_bytes.saturating_mul(threads))?;
        let pool = woodlot_memory::pool(threads).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::OutOfMemory => Error::Memory { bytes: threads << 22, cause },
            _ => Error::Threads(cause.to_string()),
        })?;
        let watch = &Watch::of(&reserve);
        let (sender, receiver) = channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(watch))));
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Ok(result) => return watch.check().and(result),
                    // The worker panicked, and the scope is about to pass that on.
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Stopped),
                    Err(RecvTimeoutError::Timeout) => {}
                }
                let progress = Progress { done: watch.done.load(Relaxed).min(total), total };
                if watch.check().is_ok() && self.monitor.is_some_and(|monitor| !monitor(progress)) {
                    watch.stop();
                }
            }
        })
    }
}

/// Maps `items` in order, spreading `work` simple steps over threads if there are enough to pay.
pub(crate) fn map_in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: usize,
    map: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    use rayon::prelude::*;
    let options = Options::default();
    let threads = (work / 100_000).min(items.len());
    let on_pool = |_: &Watch| Ok(items.par_iter().map(&map).collect());
    (threads > 1)
        .then(|| options.run(threads.min(options.thread_limit()), 0, 0, on_pool).ok())
        .flatten()
        .unwrap_or_else(|| items.iter().map(&map).collect())
}
