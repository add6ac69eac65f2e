//! A queue of jobs that a fixed number of workers take in order, each with state of its own.
//!
//! A parallel iterator would not do: a rayon thread that waits for part of one tree starts another
//! meanwhile, so nothing would bound the trees that hold memory at once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::threads::try_each;
use crate::error::Result;

pub(crate) struct JobQueue<'a, T> {
    jobs: &'a [T],
    taken: AtomicUsize,
}

impl<'a, T: Sync> JobQueue<'a, T> {
    pub fn new(jobs: &'a [T]) -> Self {
        Self { jobs, taken: AtomicUsize::new(0) }
    }

    pub fn all_taken(&self) -> bool {
        self.taken.load(Relaxed) >= self.jobs.len()
    }

    /// The result of each job, in order. After an error, no job is started.
    pub fn take_all<W, R: Send>(
        &self,
        workers: usize,
        new_worker: impl Fn() -> Result<W> + Sync,
        work: impl Fn(&mut W, &T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let run = || {
            let (mut worker, mut done) = (new_worker()?, Vec::new());
            loop {
                let index = self.taken.fetch_add(1, Relaxed);
                let Some(job) = self.jobs.get(index) else { return Ok(done) };
                done.push((index, work(&mut worker, job)?));
            }
        };
        let give_up = |_: &_| self.taken.store(self.jobs.len(), Relaxed);
        let by_worker = try_each(0..workers.min(self.jobs.len()), |_| run().inspect_err(give_up))?;
        let mut results: Vec<_> = self.jobs.iter().map(|_| None).collect();
        by_worker.into_iter().flatten().for_each(|(index, result)| results[index] = Some(result));
        Ok(results.into_iter().flatten().collect())
    }
}
