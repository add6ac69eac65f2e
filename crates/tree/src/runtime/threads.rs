//! Runs work on a pool of threads that lasts for one call, so that a forked child never meets a pool
//! that has lost its threads.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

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
        let (mut work, mut result) = (Some(work), None);
        self.run_once(threads, working_bytes, total, &mut |control| {
            result = work.take().map(|work| work(control)).transpose()?;
            Ok(())
        })?;
        result.ok_or(Error::Stopped)
    }

    /// The part of [`Options::run`] that need not be compiled again for each kind of work.
    fn run_once(
        &self,
        threads: usize,
        working_bytes: usize,
        total: usize,
        work: &mut (dyn FnMut(&Control) -> Result<()> + Send),
    ) -> Result<()> {
        let threads = woodlot_memory::threads_with_room(threads.max(1), working_bytes);
        let reserve = Reserve::new(working_bytes.saturating_mul(threads))?;
        let pool = woodlot_memory::pool(threads).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::OutOfMemory => Error::Memory { bytes: threads << 22, cause },
            _ => Error::Threads(cause.to_string()),
        })?;
        let control = &Control::of(&reserve);
        let (sender, receiver) = channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(control))));
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Ok(result) => return control.check().and(result),
                    // The worker panicked, and the scope is about to pass that on.
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Stopped),
                    Err(RecvTimeoutError::Timeout) => {}
                }
                let progress = Progress { done: control.done().min(total), total };
                if control.check().is_ok() && self.monitor.is_some_and(|monitor| !monitor(progress))
                {
                    control.stop();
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
