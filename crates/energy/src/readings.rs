//! The sensors' readings over a span of time.

use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::Energy;

/// Nanoseconds since 1970 on `CLOCK_REALTIME`, the clock of both CUPTI and NVML.
pub type Time = u64;

/// A thousandth of a second.
pub const MILLISECOND: Time = 1_000_000;

/// The shortest span that has an energy: two steps of a card's counter.
pub const SHORTEST: Time = 200 * MILLISECOND;

/// How far past its first and last readings a sensor is trusted.
const REACH: Time = 250 * MILLISECOND;

/// The time now.
pub fn now() -> Time {
    UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as Time)
}

/// A half-open stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// Its first moment.
    pub start: Time,
    /// The first moment after it.
    pub end: Time,
}

impl Span {
    /// Its length.
    pub fn seconds(self) -> f64 {
        self.end.saturating_sub(self.start) as f64 * 1e-9
    }

    /// Whether the sensors cannot resolve it.
    pub fn is_too_short(self) -> bool {
        self.end.saturating_sub(self.start) < SHORTEST
    }
}

/// The union of `spans`, as sorted and disjoint spans.
pub(crate) fn union(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touch = next.start <= kept.end;
        if touch {
            kept.end = kept.end.max(next.end);
        }
        touch
    });
    spans
}

/// What `holes` leave of `spans`. All three are sorted and disjoint.
pub(crate) fn without(spans: &[Span], holes: &[Span]) -> Vec<Span> {
    let mut left = Vec::new();
    for &Span { mut start, end } in spans {
        let later = &holes[holes.partition_point(|hole| hole.end <= start)..];
        for hole in later.iter().take_while(|hole| hole.start < end) {
            left.extend((start < hole.start).then_some(Span { start, end: hole.start }));
            start = hole.end;
        }
        left.extend((start < end).then_some(Span { start, end }));
    }
    left
}

/// The readings of one machine. They reach a little past `span` on both sides where they can.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Readings {
    /// The machine's name.
    pub host: String,
    /// The stretch that was asked about.
    pub span: Span,
    /// The GPUs that `CUDA_VISIBLE_DEVICES` lets a program see.
    pub gpus: Vec<GpuReadings>,
    /// The CPU packages; none if RAPL is absent or unreadable.
    pub packages: Vec<PackageReadings>,
}

/// The readings of one GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuReadings {
    /// As NVML spells it: `GPU-` and 36 characters.
    pub uuid: String,
    /// The product's name.
    pub name: String,
    /// Watts, in order of time. Each is a mean over a short window that ends near its time.
    /// After some 87 minutes, neighbours are merged into one mean of the time since the one before.
    pub power: Vec<(Time, f32)>,
    /// Millijoules since some earlier moment, at the times when the card's counter was seen to
    /// step, which is once near each end of the span. Empty on a card that has none.
    pub counter: Vec<(Time, u64)>,
    /// The power limit in force, in watts.
    pub limit: Option<f32>,
    /// When power or heat held the clock down.
    pub throttled: Vec<Span>,
    /// The most processes outside the measured one and its descendants that held the card at once.
    pub other_users: u32,
    /// Whether the card is split by MIG, so that its sensors see every slice.
    pub sliced: bool,
}

/// The readings of one CPU package.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackageReadings {
    /// As RAPL names it, such as `package-0`.
    pub name: String,
    /// Microjoules since some earlier moment. It never falls: wraps have been undone.
    pub counter: Vec<(Time, u64)>,
}

impl GpuReadings {
    /// The energy of `span`. The power samples place its edges between the counter's steps, and
    /// stand in for a counter that is missing.
    pub fn energy(&self, span: Span) -> Energy {
        self.energy_without(span, &[])
    }

    /// The same, less the energy of `pauses`, which are sorted and disjoint.
    pub(crate) fn energy_without(&self, span: Span, pauses: &[Span]) -> Energy {
        if span.is_too_short() {
            return Energy::TooShort;
        }
        let sum = |of: &dyn Fn(Span) -> Option<f64>| sum_without(span, pauses, of);
        let energy =
            sum(&|part| counted(&self.counter, &self.power, 1e-3, part)).map(Energy::Counted);
        let integrated = || sum(&|part| integral(&self.power, part));
        energy.or_else(|| integrated().map(Energy::Integrated)).unwrap_or(Energy::NotMeasured)
    }
}

impl PackageReadings {
    /// The energy of `span`.
    pub fn energy(&self, span: Span) -> Energy {
        self.energy_without(span, &[])
    }

    /// The same, less the energy of `pauses`, which are sorted and disjoint.
    pub(crate) fn energy_without(&self, span: Span, pauses: &[Span]) -> Energy {
        if span.is_too_short() {
            return Energy::TooShort;
        }
        let joules = sum_without(span, pauses, |part| counted(&self.counter, &[], 1e-6, part));
        joules.map_or(Energy::NotMeasured, Energy::Counted)
    }
}

/// The sum of `joules` over what `pauses` leave of `span`, if there are any.
fn sum_without(span: Span, pauses: &[Span], joules: impl Fn(Span) -> Option<f64>) -> Option<f64> {
    let sum: f64 = without(&[span], pauses).into_iter().map(joules).sum::<Option<_>>()?;
    (sum > 0.0).then_some(sum)
}

/// The joules of `span` by a counter of `unit` joules, if it reaches that far.
fn counted(counter: &[(Time, u64)], power: &[(Time, f32)], unit: f64, span: Span) -> Option<f64> {
    let last_pair = counter.len().checked_sub(2)?;
    let joules = |count: u64| (i128::from(count) - i128::from(counter[0].1)) as f64 * unit;
    let between = |start, end| integral(power, Span { start, end });
    let at = |time: Time| {
        let pair = counter.partition_point(|step| step.0 <= time).saturating_sub(1).min(last_pair);
        let [(start, low), (end, high)] = [pair, pair + 1].map(|step| counter[step]);
        let (low, high) = (joules(low), joules(high));
        let by_power = match time {
            _ if time < start => between(time, start).map(|before| low - before),
            _ if time > end => between(end, time).map(|after| high + after),
            _ => (between(start, time).zip(between(start, end)))
                .map(|(part, whole)| low + (high - low) * part / whole),
        };
        by_power.filter(|joules| joules.is_finite()).or_else(|| {
            let share =
                (i128::from(time) - i128::from(start)) as f64 / end.checked_sub(start)? as f64;
            reaches(start, end, time).then_some(low + (high - low) * share)
        })
    };
    Some(at(span.end)? - at(span.start)?).filter(|joules| joules.is_finite())
}

/// The joules of `span` by samples that reach over it. Each holds since the one before.
fn integral(power: &[(Time, f32)], span: Span) -> Option<f64> {
    let (first, last) = (power.first()?, power.last()?);
    if !reaches(first.0, last.0, span.start) || !reaches(first.0, last.0, span.end) {
        return None;
    }
    let later = &power[power.partition_point(|sample| sample.0 <= span.start)..];
    let (mut start, mut joules) = (span.start, 0.0);
    for &(time, watts) in later.iter().chain(&[(span.end, last.1)]) {
        joules += f64::from(watts) * Span { start, end: time.min(span.end) }.seconds();
        start = time;
        if start >= span.end {
            break;
        }
    }
    Some(joules)
}

fn reaches(first: Time, last: Time, time: Time) -> bool {
    (first.saturating_sub(REACH)..=last.saturating_add(REACH)).contains(&time)
}
