//! Hands jobs to a few workers in turn, so that no more are under way than there are workers.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::error::Result;

pub(crate) struct Turns<'a, T> {
    jobs: &'a [T],
    taken: AtomicUsize,
}

impl<'a, T: Sync> Turns<'a, T> {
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
        work: impl Fn(&W, &T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let run = || {
            let (worker, mut done) = (new_worker()?, Vec::new());
            loop {
                let index = self.taken.fetch_add(1, Relaxed);
                let Some(job) = self.jobs.get(index) else { return Ok(done) };
                done.push((index, work(&worker, job)?));
            }
        };
        let workers = (0..workers.min(self.jobs.len())).into_par_iter().with_max_len(1);
        let give_up = |_: &_| self.taken.store(self.jobs.len(), Relaxed);
        let by_worker: Result<Vec<_>> = workers.map(|_| run().inspect_err(give_up)).collect();
        let mut done: Vec<_> = by_worker?.into_iter().flatten().collect();
        done.sort_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }
}
