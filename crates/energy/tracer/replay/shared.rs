//! Replay's state in one process.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use super::calls::Role;
use super::gate::Gate;
use super::log::Log;
use super::modules::Modules;
use super::requests::Requests;
use super::resources::Resources;
use super::snapshot::Snapshot;
use super::store::HostCopies;

#[derive(Default)]
pub struct Replay {
    /// Set if replay was asked for: the folder of our kernels, and the role of each driver function.
    pub(super) setup: OnceLock<(PathBuf, Vec<Role>)>,
    pub(super) gate: Gate,
    pub(super) resources: Mutex<Resources>,
    pub(super) modules: Mutex<Modules>,
    pub(super) requests: Mutex<Requests>,
    pub(super) has_requests: AtomicBool,
    pub(super) host_copies: Mutex<HostCopies>,
    /// A snapshot that could not be freed, because the GPU was still busy.
    pub(super) leftover: Mutex<Option<Leftover>>,
    /// The process is exiting, or CUPTI is to stop calling us.
    pub(super) is_ending: AtomicBool,
    pub log: Log,
}

impl Replay {
    pub(super) fn is_ending(&self) -> bool {
        self.is_ending.load(SeqCst)
    }
}

pub(super) struct Leftover {
    pub snapshot: Snapshot,
    pub context: usize,
    /// How many more calls that need memory may wait for the GPU, so as to free it.
    pub tries: u32,
}
