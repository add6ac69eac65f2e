//! Runs work on a pool of threads that lasts for one call, so that a forked child never meets a pool
//! that has lost its threads.

use std::cell::Cell;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use rayon::ThreadPool;
use woodlot_memory::{Reserve, map_each};

use super::control::Control;
use super::options::{Options, Progress};
use crate::error::{Error, Result};

impl Options<'_> {
    /// The most threads that these options allow.
    pub(crate) fn thread_limit(&self) -> usize {
        let from_environment = || {
            let cores = woodlot_memory::cores();
            let asked = std::env::var("OMP_NUM_THREADS").ok().and_then(|text| text.parse().ok());
            cores.min(asked.unwrap_or(cores))
        };
        self.threads.unwrap_or_else(from_environment).max(1)
    }

    /// Runs `work` on a pool of `threads` threads while this thread serves the monitor.
    ///
    /// `working_bytes` is the most that one thread allocates between two calls of [`Control::check`].
    pub(crate) fn run<T: Send>(
        &self,
        threads: usize,
        working_bytes: usize,
        total: usize,
        work: impl FnOnce(&Control) -> Result<T> + Send,
    ) -> Result<T> {
        Workers::new(self, threads, working_bytes, total)?.run(work)
    }
}

const MONITOR_PERIOD: Duration = Duration::from_millis(50);

/// A pool that takes one piece of work after another, and the monitor that watches them all.
pub(crate) struct Workers<'a> {
    pool: ThreadPool,
    control: Control,
    monitor: Option<&'a dyn Fn(Progress) -> bool>,
    total: usize,
    last_served: Cell<Instant>,
    _reserve: Reserve,
}

impl<'a> Workers<'a> {
    /// The arguments are those of [`Options::run`].
    pub fn new(
        options: &Options<'a>,
        threads: usize,
        working_bytes: usize,
        total: usize,
    ) -> Result<Self> {
        let threads = woodlot_memory::threads_with_room(threads.max(1), working_bytes);
        let reserve = Reserve::new(working_bytes.saturating_mul(threads))?;
        let pool = woodlot_memory::pool(threads).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::OutOfMemory => Error::Memory { bytes: threads << 22, cause },
            _ => Error::Threads(cause.to_string()),
        })?;
        Ok(Self {
            pool,
            control: Control::of(&reserve),
            monitor: options.monitor,
            total,
            last_served: Cell::new(Instant::now()),
            _reserve: reserve,
        })
    }

    /// Runs `work` on the pool while this thread serves the monitor.
    pub fn run<T: Send>(&self, work: impl FnOnce(&Control) -> Result<T> + Send) -> Result<T> {
        let (mut work, mut result) = (Some(work), None);
        self.run_once(&mut |control| {
            result = work.take().map(|work| work(control)).transpose()?;
            Ok(())
        })?;
        result.ok_or(Error::Stopped)
    }

    /// The part of [`Workers::run`] that need not be compiled again for each kind of work.
    fn run_once(&self, work: &mut (dyn FnMut(&Control) -> Result<()> + Send)) -> Result<()> {
        let (control, (sender, receiver)) = (&self.control, channel());
        self.pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(control))));
            loop {
                match receiver.recv_timeout(MONITOR_PERIOD) {
                    Ok(result) => return control.check().and(result),
                    // The worker panicked, and the scope is about to pass that on.
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Stopped),
                    Err(RecvTimeoutError::Timeout) => drop(self.serve_monitor()),
                }
            }
        })
    }

    /// Calls the monitor if that is due, and fails if the work is to stop.
    pub fn serve_monitor(&self) -> Result<()> {
        self.control.check()?;
        if self.last_served.get().elapsed() >= MONITOR_PERIOD {
            let (done, total) = (self.control.done().min(self.total), self.total);
            let loss_bits = self.control.validation_loss().map(f64::to_bits);
            if self.monitor.is_some_and(|monitor| !monitor(Progress { done, total, loss_bits })) {
                self.control.stop();
            }
            self.last_served.set(Instant::now());
        }
        self.control.check()
    }
}

/// Maps `items` in order, spreading `work` simple steps over threads if there are enough to pay.
pub(crate) fn map_in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: usize,
    map: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let options = Options::default();
    let threads = (work / 100_000).min(items.len());
    let all = || map_each(items, &map);
    // If no threads can be started, this one does the work.
    let pooled = || options.run(threads.min(options.thread_limit()), 0, 0, |_| Ok(all())).ok();
    (threads > 1).then(pooled).flatten().unwrap_or_else(|| items.iter().map(&map).collect())
}

/// Does `work` for each item on the current pool, and returns the results or the first error.
pub(crate) fn try_each<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    map_each(items, work).into_iter().collect()
}
