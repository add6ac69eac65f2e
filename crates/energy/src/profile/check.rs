//! Validates a loaded profile, so that later code can rely on it.

use super::merge::MAX_GAPS;
use super::names::{MAX_DEPTH, MAX_KERNEL_NAME, MAX_KERNELS, MAX_RANGE_NAME, MAX_RANGES};
use super::{Event, FINEST_BINS, Gpu, Index, Machine, Names, Operation, Profile, Replay, Track};
use crate::readings::{Readings, Span, Time};

/// No time lies past this, in the year 2116, so that sums of two cannot overflow.
pub(super) const LAST_TIME: Time = 1 << 62;
const MAX_BIN_LOG2: u32 = 61;
const MAX_RANKS: usize = 100_000;
/// The most GPUs, and the most CPU packages, of one machine.
const MAX_DEVICES: usize = 256;
const MAX_WATTS: f32 = 1e6;

type Checked = Result<(), &'static str>;

fn need(holds: bool, fault: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(fault) }
}

impl Profile {
    /// Names the first fault found.
    pub(super) fn check(&self) -> Checked {
        need((FINEST_BINS..=MAX_BIN_LOG2).contains(&self.bin_log2), "its bins have no such width")?;
        need((1..=MAX_RANKS).contains(&self.ranks.len()), "it has no rank, or too many")?;
        need(self.machines.len() <= self.ranks.len(), "it has more machines than ranks")?;
        need(self.gaps.len() <= MAX_GAPS, "it has too many gaps")?;
        self.ranks.iter().try_for_each(|rank| check_spans(&[rank.span]))?;
        check_names(&self.names)?;
        self.machines.iter().try_for_each(|machine| self.check_machine(machine))
    }

    fn check_machine(&self, machine: &Machine) -> Checked {
        let devices = machine.gpus.len().max(machine.packages.len());
        need(devices <= MAX_DEVICES, "a machine has too many devices")?;
        for (&range, track) in &machine.ranges {
            check_index(range, &self.names.ranges)?;
            self.check_track(track)?;
        }
        check_events(&machine.events, &self.names.ranges)?;
        for package in &machine.packages {
            check_spans(&package.spans)?;
            check_counter(&package.readings.counter)?;
        }
        machine.gpus.iter().try_for_each(|gpu| self.check_gpu(gpu))
    }

    fn check_gpu(&self, Gpu { spans, readings, activity, .. }: &Gpu) -> Checked {
        check_spans(spans)?;
        readings.throttled.iter().try_for_each(|&span| check_span(span))?;
        check_counter(&readings.counter)?;
        check_times(&readings.power)?;
        let mut watts = readings.power.iter().map(|sample| sample.1).chain(readings.limit);
        need(watts.all(is_power), "a power is impossible")?;

        need(activity.extent.is_none() == activity.operations.is_empty(), "its extent is wrong")?;
        activity.extent.into_iter().try_for_each(check_span)?;
        self.check_track(&activity.busy)?;
        for (&operation, track) in &activity.operations {
            check_index(operation, &self.names.operations)?;
            self.check_track(track)?;
        }
        for (&range, launched) in &activity.ranges {
            check_index(range, &self.names.ranges)?;
            self.check_track(&launched.track)?;
            let ran = launched.operations.keys().all(|key| activity.operations.contains_key(key));
            need(ran, "a range launched an operation that never ran")?;
        }
        if !activity.pauses.is_empty() {
            check_spans(&activity.pauses)?;
        }
        for (&operation, replays) in &activity.replays {
            check_index(operation, &self.names.operations)?;
            replays.iter().flat_map(Replay::spans).try_for_each(check_span)?;
        }
        check_events(&activity.events, &self.names.operations)
    }

    fn check_track(&self, track: &Track) -> Checked {
        need(track.cells.is_sorted_by(|a, b| a.0 < b.0), "a bin comes twice")?;
        let last = track.cells.last().map_or(0, |cell| cell.0);
        need(last <= LAST_TIME >> self.bin_log2, "a time is impossible")
    }
}

/// Drops what a faulty sensor said, which would keep the saved run from loading.
pub(super) fn repair(readings: &mut Readings) {
    for gpu in &mut readings.gpus {
        gpu.power.retain(|sample| is_power(sample.1) && sample.0 <= LAST_TIME);
        gpu.power.sort_by_key(|sample| sample.0);
        gpu.limit = gpu.limit.filter(|&watts| is_power(watts));
        gpu.throttled.retain(|&span| check_span(span).is_ok());
    }
    let counters = readings.gpus.iter_mut().map(|gpu| &mut gpu.counter);
    let counters = counters.chain(readings.packages.iter_mut().map(|package| &mut package.counter));
    counters.filter(|counter| check_counter(counter).is_err()).for_each(Vec::clear);
}

fn is_power(watts: f32) -> bool {
    (0.0..=MAX_WATTS).contains(&watts)
}

fn check_names(names: &Names) -> Checked {
    // Copies, memsets and the rows for "others" come on top of the limits.
    let few =
        names.operations.len() <= MAX_KERNELS + 32 && names.ranges.len() <= 2 * MAX_RANGES + 1;
    need(few, "it has too many names")?;
    for operation in &names.operations {
        let long = matches!(operation, Operation::Kernel(name) if name.len() > MAX_KERNEL_NAME);
        need(!long, "a kernel's name is too long")?;
    }
    for (index, range) in (0..).zip(&names.ranges) {
        need(range.name.len() <= MAX_RANGE_NAME, "a range's name is too long")?;
        need(range.parent < Some(index), "a range comes before its parent")?;
        need(names.lineage(index).count() <= MAX_DEPTH, "its ranges nest too deeply")?;
    }
    Ok(())
}

fn check_index<T>(index: Index, names: &[T]) -> Checked {
    need(usize::from(index) < names.len(), "a name is missing")
}

fn check_events<T>(events: &[Event], names: &[T]) -> Checked {
    events.iter().try_for_each(|&Event(index, _, _, start, length)| {
        check_index(index, names)?;
        check_span(Span { start, end: start.saturating_add(length) })
    })
}

fn check_span(span: Span) -> Checked {
    need(span.start <= span.end && span.end <= LAST_TIME, "a time is impossible")
}

fn check_spans(spans: &[Span]) -> Checked {
    let apart = !spans.is_empty() && spans.is_sorted_by(|a, b| a.end < b.start);
    need(apart, "its spans are missing or out of order")?;
    spans.iter().try_for_each(|&span| check_span(span))
}

fn check_times<T>(series: &[(Time, T)]) -> Checked {
    need(series.is_sorted_by_key(|point| point.0), "its readings are out of order")?;
    need(series.last().is_none_or(|point| point.0 <= LAST_TIME), "a time is impossible")
}

fn check_counter(counter: &[(Time, u64)]) -> Checked {
    check_times(counter)?;
    need(counter.is_sorted_by_key(|step| step.1), "an energy counter falls")
}
