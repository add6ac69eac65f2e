//! Tells when threads are spare, so that a tree shares its work only where that helps.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::runtime::queue::JobQueue;

pub(super) struct Threads<'a> {
    pub queue: JobQueue<'a, u64>,
    pub count: usize,
    /// The trees and subtrees that are growing, or waiting for a thread.
    under_way: AtomicUsize,
}

/// Counts as under way until it is dropped.
pub(super) struct Task<'a>(&'a AtomicUsize);

impl Drop for Task<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl<'a> Threads<'a> {
    pub fn new(seeds: &'a [u64]) -> Self {
        let count = rayon::current_num_threads();
        Self { queue: JobQueue::new(seeds), count, under_way: AtomicUsize::new(0) }
    }

    pub fn start(&self) -> Task<'_> {
        self.under_way.fetch_add(1, Relaxed);
        Task(&self.under_way)
    }

    pub fn has_idle_thread(&self) -> bool {
        self.has_fewer_than(self.count)
    }

    /// A few subtrees wait in line, so that a thread that ends one need not idle.
    pub fn wants_subtree(&self) -> bool {
        self.has_fewer_than(2 * self.count)
    }

    fn has_fewer_than(&self, under_way: usize) -> bool {
        self.count > 1 && self.queue.all_taken() && self.under_way.load(Relaxed) < under_way
    }
}
