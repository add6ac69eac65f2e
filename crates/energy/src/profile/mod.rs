//! A saved run: what the sensors said, and what the GPUs did, binned in time.
//!
//! A [`Recorder`] turns a stream of records into a [`Profile`] in bounded memory. A profile is
//! saved, loaded, merged with those of other ranks, and handed to a
//! [`Report`](crate::report::Report).

mod check;
mod file;
mod gap;
mod merge;
mod names;
mod recorder;
mod replay;
mod track;

pub use file::Error;
pub(crate) use file::replace;
pub use gap::Gap;
pub use names::{Direction, Memory, Operation};
pub(crate) use names::{Index, Names};
pub use recorder::{GpuId, OperationId, RangeId, Recorder, Work};
pub(crate) use replay::SHARED_GPU;
pub use replay::{Burst, Outcome, Replay};
pub(crate) use track::Track;

use crate::readings::{GpuReadings, PackageReadings, Span, Time, union, without};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Bins start 2^20 ns wide, about a millisecond.
const FINEST_BINS: u32 = 20;
/// How many operations, and how many ranges, are kept one by one for the trace export.
pub(crate) const MAX_EVENTS: usize = 100_000;

/// One run of a program, by one rank or by several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub(crate) command: Vec<String>,
    pub(crate) ranks: Vec<Rank>,
    pub(crate) gaps: Vec<Gap>,
    pub(crate) dropped: u64,
    /// Whether replay was asked for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) replay: bool,
    /// A bin is 2 to this power nanoseconds wide, and bin 0 starts at time 0.
    pub(crate) bin_log2: u32,
    pub(crate) names: Names,
    pub(crate) machines: Vec<Machine>,
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// It exited with this status.
    Code(i32),
    /// This signal ended it.
    Signal(i32),
}

impl From<std::process::ExitStatus> for Exit {
    fn from(status: std::process::ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self::Signal(signal);
        }
        Self::Code(status.code().unwrap_or(1))
    }
}

/// One launch of the command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rank {
    pub rank: Option<u32>,
    /// How many ranks its job had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_size: Option<u32>,
    pub host: String,
    pub span: Span,
    pub exit: Exit,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Machine {
    pub host: String,
    pub gpus: Vec<Gpu>,
    pub packages: Vec<Package>,
    /// When each range was open on the host.
    pub ranges: BTreeMap<Index, Track>,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gpu {
    /// When some rank that saw this GPU was running: in order, and apart.
    pub spans: Vec<Span>,
    /// How many ranks gave it work.
    pub users: u32,
    pub readings: GpuReadings,
    pub activity: Activity,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Package {
    pub spans: Vec<Span>,
    pub readings: PackageReadings,
}

/// What one GPU did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Activity {
    /// From the start of the first operation to the end of the last.
    pub extent: Option<Span>,
    /// The union of all operations.
    pub busy: Track,
    pub operations: BTreeMap<Index, Track>,
    /// The work launched with each range innermost.
    pub ranges: BTreeMap<Index, Launched>,
    pub events: Vec<Event>,
    /// When replay held the program up, which is no part of the run: in order, and apart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<Span>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub replays: BTreeMap<Index, Vec<Replay>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Launched {
    pub track: Track,
    /// The nanoseconds of each operation. Past a limit, new ones are left out.
    pub operations: BTreeMap<Index, u64>,
}

/// An operation or a range, its process, its stream or thread, its start, and its nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Event(pub Index, pub u32, pub u32, pub Time, pub u64);

impl Activity {
    fn extend_over(&mut self, span: Span) {
        let known = self.extent.unwrap_or(span);
        self.extent =
            Some(Span { start: known.start.min(span.start), end: known.end.max(span.end) });
    }

    fn tracks(&mut self) -> impl Iterator<Item = &mut Track> {
        let ranges = self.ranges.values_mut().map(|launched| &mut launched.track);
        self.operations.values_mut().chain(ranges).chain([&mut self.busy])
    }
}

impl Gpu {
    /// Its spans, less the pauses.
    pub fn counted(&self) -> Vec<Span> {
        without(&self.spans, &self.activity.pauses)
    }
}

impl Machine {
    /// When any of its GPUs was paused: in order, and apart.
    pub fn pauses(&self) -> Vec<Span> {
        union(self.gpus.iter().flat_map(|gpu| gpu.activity.pauses.clone()).collect())
    }
}

impl Profile {
    /// Says how many ranks the job had, so that a merged report can tell if the last are missing.
    pub fn set_job_size(&mut self, size: u32) {
        self.ranks.iter_mut().for_each(|rank| rank.job_size = Some(size));
    }

    fn tracks(&mut self) -> Vec<&mut Track> {
        let mut tracks = Vec::new();
        for machine in &mut self.machines {
            tracks.extend(machine.ranges.values_mut());
            tracks.extend(machine.gpus.iter_mut().flat_map(|gpu| gpu.activity.tracks()));
        }
        tracks
    }

    pub(crate) fn gpus(&self) -> impl Iterator<Item = (&Machine, &Gpu)> {
        self.machines.iter().flat_map(|machine| machine.gpus.iter().map(move |gpu| (machine, gpu)))
    }

    /// When some rank was running: in order, and apart.
    pub(crate) fn spans(&self) -> Vec<Span> {
        union(self.ranks.iter().map(|rank| rank.span).collect())
    }
}
