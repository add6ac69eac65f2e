//! Turns records into a profile, in bounded memory.

use super::check::{LAST_TIME, repair};
use super::names::Namer;
use super::track::MAX_CELLS;
use super::{
    Activity, Event, Exit, FINEST_BINS, Gap, Gpu, Index, MAX_EVENTS, Machine, Operation, Package,
    Profile, Rank, Replay, Track, merge, track,
};
use crate::readings::{Readings, Span, Time};

/// Records wait in a queue of this length, so that most can be put in order of time.
const QUEUE: usize = 1 << 19;
/// Bins widen so that no record covers more of them than this.
const MAX_BINS_A_RECORD: u64 = 1 << 17;
/// The most pairs of a range and an operation that are timed.
const MAX_PAIRS: usize = 200_000;
/// A record that claims to be longer than this, a year, has a wrong time.
const LONGEST: u64 = 365 * 86_400 * 1_000_000_000;

/// A GPU, as numbered by one [`Recorder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GpuId(u32);

/// An operation, as numbered by one [`Recorder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperationId(Index);

/// An NVTX range in its place in the nesting, as numbered by one [`Recorder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RangeId {
    index: Index,
    /// Whether it lies past a limit, and counts as part of its parent.
    folded: bool,
}

/// One kernel, copy or memset.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// Where it ran.
    pub gpu: GpuId,
    /// What it was.
    pub operation: OperationId,
    /// The innermost range that was open when it was launched.
    pub range: Option<RangeId>,
    /// When it ran.
    pub span: Span,
    /// The size of a copy or memset, or 0.
    pub bytes: u64,
    /// The process that launched it. This and the stream only place it in the trace export.
    pub process: u32,
    /// The stream that it ran in.
    pub stream: u32,
}

/// Gathers one rank's records, which may come in any order. Adding one takes constant time on
/// average. Looking up a name hashes it, so keep the ids.
#[derive(Default)]
pub struct Recorder {
    namer: Namer,
    gpus: Vec<Tracked>,
    machine: Machine,
    queue: Vec<Work>,
    /// The latest start that has left the queue.
    settled: Time,
    doublings: u32,
    /// Cells added since the tracks were last tidied.
    cells: usize,
    pairs: usize,
    events: usize,
    dropped: u64,
    gaps: Vec<Gap>,
    replay: bool,
}

#[derive(Default)]
struct Tracked {
    uuid: String,
    activity: Activity,
    /// The latest end among the records that came in time, and among one batch's late ones.
    reach: [Time; 2],
}

impl Recorder {
    /// An empty recorder.
    pub fn new() -> Self {
        Self::default()
    }

    /// The GPU with this UUID, spelt as in the readings.
    pub fn gpu(&mut self, uuid: &str) -> GpuId {
        let known = self.gpus.iter().position(|gpu| gpu.uuid == uuid);
        GpuId(known.unwrap_or_else(|| {
            self.gpus.push(Tracked { uuid: uuid.into(), ..Tracked::default() });
            self.gpus.len() - 1
        }) as u32)
    }

    /// An operation's id. Kernels past the limit on names share one.
    pub fn operation(&mut self, operation: &Operation) -> OperationId {
        OperationId(self.namer.operation(operation))
    }

    /// The id of the range `name` inside `parent`. Ranges past the limits share ids.
    pub fn range(&mut self, parent: Option<RangeId>, name: &str) -> RangeId {
        let parent = parent.map(|parent| parent.index);
        let index = self.namer.range(parent, name);
        RangeId { index, folded: Some(index) == parent }
    }

    /// Adds an operation. One with impossible times counts as dropped.
    pub fn add(&mut self, work: Work) {
        if !possible(work.span) {
            return self.dropped(1);
        }
        self.queue.push(work);
        if self.queue.len() == QUEUE {
            self.settle(QUEUE / 2);
        }
    }

    /// Adds one stretch for which a range was open on the host.
    pub fn add_range(&mut self, range: RangeId, span: Span, process: u32, thread: u32) {
        if !possible(span) {
            return self.dropped(1);
        }
        if range.folded {
            return;
        }
        let bin_log2 = self.make_room(span);
        self.cells += self.machine.ranges.entry(range.index).or_default().add(span, 0, bin_log2);
        if self.machine.events.len() < MAX_EVENTS {
            let length = span.end - span.start;
            self.machine.events.push(Event(range.index, process, thread, span.start, length));
        }
    }

    /// Notes that replay was asked for.
    pub fn expect_replay(&mut self) {
        self.replay = true;
    }

    /// Adds a stretch in which replay held the program up.
    pub fn add_pause(&mut self, gpu: GpuId, span: Span) {
        self.gpus[gpu.0 as usize].activity.pauses.extend(possible(span).then_some(span));
    }

    /// Adds what came of replaying a kernel.
    pub fn add_replay(&mut self, gpu: GpuId, kernel: OperationId, replay: Replay) {
        if replay.spans().into_iter().all(possible) {
            self.gpus[gpu.0 as usize].activity.replays.entry(kernel.0).or_default().push(replay);
        }
    }

    /// Counts records that were lost.
    pub fn dropped(&mut self, records: u64) {
        self.dropped = self.dropped.saturating_add(records);
    }

    /// Notes why some or all of the work was not traced.
    pub fn gap(&mut self, gap: Gap) {
        merge::add_gap(&mut self.gaps, gap);
    }

    /// Joins the records to the readings of the same run.
    pub fn finish(
        mut self,
        mut readings: Readings,
        command: Vec<String>,
        rank: Option<u32>,
        exit: Exit,
    ) -> Profile {
        self.settle(self.queue.len());
        repair(&mut readings);
        let Readings { host, span, gpus, packages } = readings;
        let span = Span { start: span.start, end: span.end.max(span.start) };
        let unused =
            |readings| Gpu { spans: vec![span], users: 0, readings, activity: Activity::default() };
        let mut gpus: Vec<_> = gpus.into_iter().map(unused).collect();
        for Tracked { uuid, activity, .. } in std::mem::take(&mut self.gpus) {
            if activity.operations.is_empty() {
                continue;
            }
            // A MIG slice has a UUID of its own, but no sensors.
            let only_sliced = matches!(&gpus[..], [gpu] if gpu.readings.sliced);
            match gpus.iter_mut().find(|gpu| only_sliced || gpu.readings.uuid == uuid) {
                Some(gpu) => {
                    gpu.users = 1;
                    gpu.activity.absorb(activity, |index| index, |index| index);
                }
                None => self.gap(Gap::Other(format!(
                    "The program also used {uuid}, which was not measured. Name it in \
                     CUDA_VISIBLE_DEVICES when you start woodlot."
                ))),
            }
        }
        let packages = packages.into_iter().map(|readings| Package { spans: vec![span], readings });
        let mut profile = Profile {
            command,
            ranks: vec![Rank { rank, job_size: None, host: host.clone(), span, exit }],
            gaps: self.gaps,
            dropped: self.dropped,
            replay: self.replay,
            bin_log2: FINEST_BINS + self.doublings,
            names: self.namer.names,
            machines: vec![Machine { host, gpus, packages: packages.collect(), ..self.machine }],
        };
        profile.tidy(0);
        profile
    }

    /// Bins the `count` earliest records in the queue.
    fn settle(&mut self, count: usize) {
        let mut queue = std::mem::take(&mut self.queue);
        queue.sort_by_key(|work| work.span.start);
        self.gpus.iter_mut().for_each(|gpu| gpu.reach[1] = 0);
        queue.drain(..count).for_each(|work| self.bin(work));
        self.queue = queue;
    }

    fn bin(&mut self, Work { gpu, operation, range, span, bytes, process, stream }: Work) {
        let bin_log2 = self.make_room(span);
        let Tracked { activity, reach, .. } = &mut self.gpus[gpu.0 as usize];
        // What a late record overlapped is forgotten, so it counts in full. The report holds each
        // bin's busy time to the bin's width.
        let reach = &mut reach[usize::from(span.start < self.settled)];
        self.settled = self.settled.max(span.start);
        let fresh = Span { start: span.start.max(*reach), end: span.end };
        *reach = span.end.max(*reach);
        activity.extend_over(span);
        self.cells += activity.busy.add(fresh, 0, bin_log2);
        self.cells +=
            activity.operations.entry(operation.0).or_default().add(span, bytes, bin_log2);

        let length = span.end - span.start;
        if let Some(range) = range {
            let launched = activity.ranges.entry(range.index).or_default();
            self.cells += launched.track.add(span, bytes, bin_log2);
            if let Some(time) = launched.operations.get_mut(&operation.0) {
                *time = time.saturating_add(length);
            } else if self.pairs < MAX_PAIRS {
                self.pairs += 1;
                launched.operations.insert(operation.0, length);
            }
        }
        if self.events < MAX_EVENTS {
            self.events += 1;
            activity.events.push(Event(operation.0, process, stream, span.start, length));
        }
    }

    /// Widens the bins if there are too many cells, or `span` would add too many. Returns the
    /// logarithm of their width.
    fn make_room(&mut self, span: Span) -> u32 {
        let bins = (span.end - span.start) >> (FINEST_BINS + self.doublings);
        let needed = u64::BITS - (bins / MAX_BINS_A_RECORD).leading_zeros();
        if needed > 0 || self.cells > MAX_CELLS / 2 {
            let on_gpus = self.gpus.iter_mut().flat_map(|gpu| gpu.activity.tracks());
            let mut tracks: Vec<&mut Track> =
                on_gpus.chain(self.machine.ranges.values_mut()).collect();
            self.doublings += track::tidy(&mut tracks, needed);
            self.cells = 0;
        }
        FINEST_BINS + self.doublings
    }
}

fn possible(span: Span) -> bool {
    span.start > 0
        && span.start <= span.end
        && span.end <= LAST_TIME
        && span.end - span.start <= LONGEST
}
