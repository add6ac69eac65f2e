//! Joins the profiles of several ranks, so that each GPU and CPU package counts once.

use super::names::Namer;
use super::{Activity, Event, Gap, Gpu, Index, MAX_EVENTS, Machine, Package, Profile, track};
use crate::Energy;
use crate::readings::{SHORTEST, Span, Time, union};

pub(super) const MAX_GAPS: usize = 32;

/// Gathers profiles, which must come in order of their starts.
pub(super) struct Merger {
    whole: Profile,
    namer: Namer,
}

impl Merger {
    pub fn new() -> Self {
        let whole = Profile {
            command: Vec::new(),
            ranks: Vec::new(),
            gaps: Vec::new(),
            dropped: 0,
            replay: false,
            bin_log2: super::FINEST_BINS,
            names: Default::default(),
            machines: Vec::new(),
        };
        Self { whole, namer: Namer::default() }
    }

    pub fn add(&mut self, mut part: Profile) {
        let Self { whole, namer } = self;
        part.tidy(whole.bin_log2.saturating_sub(part.bin_log2));
        whole.tidy(part.bin_log2 - whole.bin_log2);
        let operations: Vec<_> =
            part.names.operations.iter().map(|op| namer.operation(op)).collect();
        let mut ranges: Vec<Index> = Vec::new();
        for range in &part.names.ranges {
            let parent = range.parent.map(|parent| ranges[usize::from(parent)]);
            ranges.push(namer.range(parent, &range.name));
        }
        let operation = |index: Index| operations[usize::from(index)];
        let range = |index: Index| ranges[usize::from(index)];

        if whole.ranks.is_empty() {
            whole.command = part.command;
        }
        whole.ranks.extend(part.ranks);
        whole.replay |= part.replay;
        whole.dropped = whole.dropped.saturating_add(part.dropped);
        part.gaps.into_iter().for_each(|gap| add_gap(&mut whole.gaps, gap));
        for machine in part.machines {
            let empty = || Machine { host: machine.host.clone(), ..Machine::default() };
            let same = find_or_add(&mut whole.machines, |known| known.host == machine.host, empty);
            same.absorb(machine, operation, range);
        }
        whole.tidy(0);
        whole.cap_events();
    }

    pub fn finish(mut self) -> Profile {
        // A rank that left the GPUs to the others is no gap in the trace.
        if self.whole.gpus().any(|(_, gpu)| gpu.users > 0) {
            self.whole.gaps.retain(|gap| *gap != Gap::NoCuda);
        }
        self.whole.ranks.sort_by_key(|rank| rank.rank);
        self.whole.machines.sort_by(|a, b| a.host.cmp(&b.host));
        Profile { names: self.namer.names, ..self.whole }
    }
}

impl Profile {
    /// Puts every track in order, with bins doubled at least `doublings` times.
    pub(super) fn tidy(&mut self, doublings: u32) {
        self.bin_log2 += track::tidy(&mut self.tracks(), doublings);
    }

    fn cap_events(&mut self) {
        keep_earliest(self.machines.iter_mut().map(|machine| &mut machine.events).collect());
        let gpus = self.machines.iter_mut().flat_map(|machine| &mut machine.gpus);
        keep_earliest(gpus.map(|gpu| &mut gpu.activity.events).collect());
    }
}

impl Machine {
    fn absorb(
        &mut self,
        other: Self,
        operation: impl Fn(Index) -> Index,
        range: impl Fn(Index) -> Index,
    ) {
        for (index, track) in other.ranges {
            self.ranges.entry(range(index)).or_default().absorb(track);
        }
        self.events.extend(other.events.into_iter().map(|event| event.renamed(&range)));
        for mut gpu in other.gpus {
            let activity = std::mem::take(&mut gpu.activity);
            let place = self.gpus.iter().position(|known| known.readings.uuid == gpu.readings.uuid);
            match place {
                Some(place) => self.gpus[place].splice(gpu),
                None => self.gpus.push(gpu),
            }
            let place = place.unwrap_or(self.gpus.len() - 1);
            self.gpus[place].activity.absorb(activity, &operation, &range);
        }
        for package in other.packages {
            let name = &package.readings.name;
            match self.packages.iter_mut().find(|known| known.readings.name == *name) {
                Some(known) => known.splice(package),
                None => self.packages.push(package),
            }
        }
    }
}

impl Activity {
    /// Adds work with the same bins, and renumbers its names.
    pub(super) fn absorb(
        &mut self,
        other: Self,
        operation: impl Fn(Index) -> Index,
        range: impl Fn(Index) -> Index,
    ) {
        other.extent.into_iter().for_each(|span| self.extend_over(span));
        self.busy.absorb(other.busy);
        for (index, track) in other.operations {
            self.operations.entry(operation(index)).or_default().absorb(track);
        }
        for (index, launched) in other.ranges {
            let known = self.ranges.entry(range(index)).or_default();
            known.track.absorb(launched.track);
            for (index, nanoseconds) in launched.operations {
                let time = known.operations.entry(operation(index)).or_default();
                *time = time.saturating_add(nanoseconds);
            }
        }
        self.events.extend(other.events.into_iter().map(|event| event.renamed(&operation)));
        self.pauses = union([&self.pauses[..], &other.pauses].concat());
        for (index, replays) in other.replays {
            self.replays.entry(operation(index)).or_default().extend(replays);
        }
    }
}

impl Event {
    fn renamed(mut self, rename: impl Fn(Index) -> Index) -> Self {
        self.0 = rename(self.0);
        self
    }
}

impl Gpu {
    /// Extends the readings by those of a rank that started no earlier.
    fn splice(&mut self, later: Self) {
        let together = self.spans.last().is_some_and(|last| later.spans[0].start < last.end);
        self.spans = union([&self.spans[..], &later.spans].concat());
        let (ours, theirs) = (&mut self.readings, later.readings);
        // Ranks that run together count each other as other users.
        let processes = ours.other_users.saturating_add(self.users);
        let processes = processes.max(theirs.other_users.saturating_add(later.users));
        self.users = self.users.saturating_add(later.users);
        ours.other_users = match together {
            true => processes.saturating_sub(self.users),
            false => ours.other_users.max(theirs.other_users),
        };
        ours.sliced |= theirs.sliced;
        ours.limit = ours.limit.into_iter().chain(theirs.limit).reduce(f32::max);
        ours.throttled = union([&ours.throttled[..], &theirs.throttled].concat());
        let end = ours.power.last().map(|sample| sample.0);
        ours.power.extend(theirs.power.iter().filter(|sample| Some(sample.0) > end));
        splice_counter(&mut ours.counter, &theirs.counter, 1e3, |span| theirs.energy(span));
    }
}

impl Package {
    fn splice(&mut self, later: Self) {
        self.spans = union([&self.spans[..], &later.spans].concat());
        let energy = |span| later.readings.energy(span);
        splice_counter(&mut self.readings.counter, &later.readings.counter, 1e6, energy);
    }
}

/// Carries a counter on by the growth of a later one, whose zero may differ. Steps can be hours
/// apart, so the later readings' `energy` places the joint between them.
fn splice_counter(
    counter: &mut Vec<(Time, u64)>,
    later: &[(Time, u64)],
    units_a_joule: f64,
    energy: impl Fn(Span) -> Energy,
) {
    let Some(&(end, total)) = counter.last() else {
        return counter.extend(later);
    };
    let (overlap, fresh) = later.split_at(later.partition_point(|step| step.0 <= end));
    let Some(&(next_time, next)) = fresh.first() else { return };
    let joint = Span { start: end, end: next_time };
    // A joint that is short, or that no rank saw, is filled at the power just before its end.
    let last = Span { start: next_time.saturating_sub(SHORTEST), end: next_time };
    let seen = overlap.last().and_then(|_| energy(joint).joules());
    let filled = || Some(energy(last).joules()? / last.seconds() * joint.seconds());
    let total = total.saturating_add((seen.or_else(filled).unwrap_or(0.0) * units_a_joule) as u64);
    let carry = |step: &(Time, u64)| (step.0, total.saturating_add(step.1 - next));
    counter.extend(fresh.iter().map(carry));
}

pub(super) fn add_gap(gaps: &mut Vec<Gap>, gap: Gap) {
    if gaps.len() < MAX_GAPS && !gaps.contains(&gap) {
        gaps.push(gap);
    }
}

fn find_or_add<T>(list: &mut Vec<T>, is: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> &mut T {
    let place = list.iter().position(is).unwrap_or_else(|| {
        list.push(new());
        list.len() - 1
    });
    &mut list[place]
}

/// Cuts lists of events off at one moment, so that together they keep within the limit.
fn keep_earliest(mut lists: Vec<&mut Vec<Event>>) {
    let mut starts: Vec<_> =
        lists.iter().flat_map(|list| list.iter().map(|event| event.3)).collect();
    if starts.len() > MAX_EVENTS {
        let end = *starts.select_nth_unstable(MAX_EVENTS).1;
        for list in &mut lists {
            list.retain(|event| event.3 < end);
            list.shrink_to_fit();
        }
    }
}
