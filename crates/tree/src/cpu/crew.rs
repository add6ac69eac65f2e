//! Tells when threads are spare, so that a tree shares its work only where that helps.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::turns::Turns;

pub(super) struct Crew<'a> {
    pub turns: Turns<'a, u64>,
    pub threads: usize,
    /// The trees and subtrees that are growing, or waiting for a thread.
    under_way: AtomicUsize,
}

/// Counts as under way until it is dropped.
pub(super) struct Shift<'a>(&'a AtomicUsize);

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl<'a> Crew<'a> {
    pub fn new(seeds: &'a [u64]) -> Self {
        let threads = rayon::current_num_threads();
        Self { turns: Turns::new(seeds), threads, under_way: AtomicUsize::new(0) }
    }

    pub fn start(&self) -> Shift<'_> {
        self.under_way.fetch_add(1, Relaxed);
        Shift(&self.under_way)
    }

    pub fn has_idle_thread(&self) -> bool {
        self.has_fewer_than(self.threads)
    }

    /// A few subtrees wait in line, so that a thread that ends one need not idle.
    pub fn wants_subtree(&self) -> bool {
        self.has_fewer_than(2 * self.threads)
    }

    fn has_fewer_than(&self, under_way: usize) -> bool {
        self.threads > 1 && self.turns.all_taken() && self.under_way.load(Relaxed) < under_way
    }
}
