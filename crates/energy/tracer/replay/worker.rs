//! The thread that makes replay's calls to the driver.
//!
//! The program's thread only waits for it. So that thread keeps its context and its stack, and can
//! stop waiting for a GPU that does not fall idle.

use std::cell::Cell;
use std::sync::mpsc::{self, Sender};

use super::refusal::{BROKEN, Result};
use crate::threads;

type Job = Box<dyn FnOnce() + Send>;

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// Its thread ends once this is dropped and its last job is done.
pub struct Worker(Sender<Job>);

impl Worker {
    pub fn start() -> Result<Self> {
        let (sender, jobs) = mpsc::channel::<Job>();
        let serve = move || {
            IS_WORKER.set(true);
            jobs.into_iter().for_each(|job| job());
        };
        threads::spawn("woodlot-replay", serve).map(|_| Self(sender)).map_err(|_| BROKEN)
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
