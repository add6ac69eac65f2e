//! What replay tells the launcher, and which of CUPTI's records are of replay's own work.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::outbox::Outbox;
use crate::threads::lock;
use crate::wire::{Message, Part};

/// The request and the part of its bursts that a launch is timed for, if any.
pub type Purpose = Option<(u32, Part)>;

thread_local! {
    static PURPOSE: Cell<Purpose> = const { Cell::new(None) };
}

#[derive(Default)]
pub struct Log {
    pub outbox: Mutex<Outbox>,
    /// By correlation id.
    own: Mutex<HashMap<u32, Purpose>>,
    records: AtomicU64,
}

impl Log {
    pub fn tell(&self, message: &Message) {
        lock(&self.outbox).put(message);
    }

    /// Notes a call that the worker is making.
    pub fn note_own(&self, correlation: u32) {
        lock(&self.own).insert(correlation, PURPOSE.get());
    }

    /// The purpose of a record's work, if it is replay's.
    pub fn claim(&self, correlation: u32) -> Option<Purpose> {
        self.records.fetch_add(1, Relaxed);
        lock(&self.own).remove(&correlation)
    }

    /// How many records have come. While this grows, the GPUs are getting through their work.
    pub fn records(&self) -> u64 {
        self.records.load(Relaxed)
    }
}

/// Has the work that `body` gives on this thread timed.
pub fn timed<T>(request: u32, part: Part, body: impl FnOnce() -> T) -> T {
    PURPOSE.set(Some((request, part)));
    let result = body();
    PURPOSE.set(None);
    result
}
