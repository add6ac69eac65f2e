//! The thread that makes replay's calls to the driver.
//!
//! The program's thread only waits for it. So that thread keeps its context and its stack, and can
//! stop waiting for a GPU that does not fall idle.

use std::cell::Cell;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use super::refusal::{BROKEN, LOADING, Result};
use crate::threads;

type Job = Box<dyn FnOnce() + Send>;

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// Its thread ends once this is dropped and its last job is done.
pub struct Worker(Sender<Job>);

impl Worker {
    /// Call it before any thread is held. A thread's start and its first wait take the loader's
    /// lock, which a thread that calls CUDA from a library's constructor has.
    pub fn start(patience: Duration) -> Result<Self> {
        let wait_once = || {
            let (_sender, nothing) = mpsc::channel::<()>();
            let _ = nothing.recv_timeout(Duration::from_millis(1));
        };
        let (sender, jobs) = mpsc::channel::<Job>();
        let serve = move || {
            IS_WORKER.set(true);
            jobs.into_iter().for_each(|job| job());
        };
        threads::spawn("woodlot-replay", serve).map_err(|_| BROKEN)?;
        wait_once();
        let worker = Self(sender);
        worker.submit(wait_once).recv_timeout(patience).map(|()| worker).map_err(|_| LOADING)
    }

    pub fn is_current() -> bool {
        IS_WORKER.get()
    }

    pub fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(job).recv().unwrap_or(Err(BROKEN))
    }

    /// The job goes on even if nobody waits for its result.
    pub fn submit<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> mpsc::Receiver<T> {
        let (sender, result) = mpsc::channel();
        // If the thread has gone, the job is dropped, and the receiver says so.
        let _ = self.0.send(Box::new(move || _ = sender.send(job())));
        result
    }
}
