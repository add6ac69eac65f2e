//! Splits a group by the watts that its kernels drew when each was replayed alone.

use super::groups::{Group, Member};
use super::model::Model;
use super::response::Sensor;
use super::solve::dot;
use crate::profile::{Burst, Gpu, Names, Operation, Outcome, Replay, SHARED_GPU};
use crate::readings::{GpuReadings, Span, Time};
use crate::report::Estimate;
use serde::Serialize;

/// A burst's samples count from this many of the sensor's widths after its start.
const SETTLING: f64 = 3.0;
const MIN_SAMPLES: usize = 3;
/// How far off the mean of a burst's samples may be beyond their noise, as a part of it.
const MISFIT: f64 = 0.01;
/// How far a kernel's watts alone may be from its watts in the loop, as a part of them.
const ALONE: f64 = 0.07;
/// A replayed launch stands for its like if it took within this factor of their mean time.
const ALIKE: f64 = 8.0;

const NOT_A_KERNEL: &str = "only kernels are replayed";
const NOT_CHOSEN: &str = "it took too little time, or was launched for under 1 s";

/// A group that replay has split.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Split {
    /// The kernels that got their own rows, and their part of the group's time.
    pub kernels: usize,
    pub time_share: f64,
    /// The group's joules in the program.
    pub joules: f64,
    /// How much the parts exceeded that before they were scaled, as a part of it. Those that were not
    /// replayed count at the group's mean watts.
    pub gap: f64,
}

/// Gives each replayed member of `group` a row, and the others a smaller group.
pub fn split(
    mut group: Group,
    gpu: &Gpu,
    names: &Names,
    model: &Model,
) -> (Vec<Group>, Option<Split>) {
    let Some(whole) = group.joules.filter(|joules| group.members.len() > 1 && joules.value > 0.0)
    else {
        return (vec![group], None);
    };
    let seconds: f64 = group.members.iter().map(|member| member.seconds).sum();
    let (mut parts, mut rest) = (Vec::new(), Vec::new());
    for member in std::mem::take(&mut group.members) {
        let replays = gpu.activity.replays.get(&member.operation).map_or(&[][..], Vec::as_slice);
        let watts = match names.operations[usize::from(member.operation)] {
            // Each rank has a launcher of its own, which does not see the others' work.
            Operation::Kernel(_) if gpu.users > 1 => Err(SHARED_GPU),
            Operation::Kernel(_) => kernel_watts(replays, &gpu.readings, model),
            _ => Err(NOT_A_KERNEL),
        };
        match watts {
            Ok(watts) => parts.push((member, watts)),
            Err(reason) => rest.push(Member { not_replayed: Some(reason.into()), ..member }),
        }
    }
    let sum: f64 = parts.iter().map(|(member, watts)| member.seconds * watts.value).sum();
    if sum <= 0.0 {
        rest.extend(parts.into_iter().map(|part| part.0));
        return (vec![Group { members: rest, ..group }], None);
    }

    // The parts and the rest each close the gap in proportion to the square of their uncertainty.
    let rest_seconds: f64 = rest.iter().map(|member| member.seconds).sum();
    let guess = whole.value * rest_seconds / seconds;
    let excess = sum + guess - whole.value;
    let [own, other] = [ALONE * sum, (model.ceiling - model.floor) / 3.0 * rest_seconds];
    let left = guess - excess * other.powi(2) / (own.powi(2) + other.powi(2));
    let [least, most] = [model.floor, model.brief_ceiling()].map(|watts| watts * rest_seconds);
    let left = left.max(least).min(most);
    let scale = (whole.value - left).max(0.0) / sum;

    let time_share = 1.0 - rest_seconds / seconds;
    let split =
        Split { kernels: parts.len(), time_share, joules: whole.value, gap: excess / whole.value };
    let mut margins = whole.margin();
    let row = |(member, watts): (Member, Estimate)| {
        let joules = scale * watts.value * member.seconds;
        let errors = [watts.margin() * member.seconds, joules * whole.margin() / whole.value];
        let margin =
            dot(&errors, &errors).sqrt() + (scale - 1.0).abs() * watts.value * member.seconds;
        margins += margin;
        let joules = Estimate::around(joules, margin).within(0.0, whole.high);
        Group { is_replayed: true, ..Group::new(vec![member], joules, None, model) }
    };
    let mut groups = Vec::from_iter(parts.into_iter().map(row));
    if !rest.is_empty() {
        let joules = Estimate::around(left, margins).within(least, most);
        groups.push(Group::new(rest, joules, group.reason, model));
    }
    (groups, Some(split))
}

/// The mean over a kernel's sizes of launch, by their time in the program; or else why there is none.
fn kernel_watts<'a>(
    replays: &'a [Replay],
    readings: &GpuReadings,
    model: &Model,
) -> Result<Estimate, &'a str> {
    let (mut sum, mut measured, mut refused) = (Estimate::default(), 0.0, Vec::new());
    for replay in replays {
        let time = replay.nanoseconds as f64;
        match replay_watts(replay, readings, model.sensor) {
            Ok(watts) => {
                (sum, measured) = (
                    sum + Estimate::around(time * watts.value, time * watts.margin()),
                    measured + time,
                );
            }
            Err(reason) => refused.push((replay.nanoseconds, reason)),
        }
    }
    if measured <= refused.iter().map(|own| own.0 as f64).sum() {
        return Err(refused.into_iter().max().map_or(NOT_CHOSEN, |own| own.1));
    }
    Ok(Estimate::around(sum.value / measured, sum.margin() / measured))
}

/// A burst's power is the idle watts, plus the kernel's and the restoring's watts above those for
/// their parts of the time.
fn replay_watts<'a>(
    replay: &'a Replay,
    readings: &GpuReadings,
    sensor: Sensor,
) -> Result<Estimate, &'a str> {
    let (idle, restoring, repeating) = match &replay.outcome {
        Outcome::Measured { idle, restoring, repeating } => (*idle, *restoring, *repeating),
        Outcome::Refused(reason) => return Err(reason),
    };
    let each = |nanoseconds: u64, calls: u64| nanoseconds as f64 / calls as f64;
    let ratio = each(repeating.kernel, repeating.repeats) / each(replay.nanoseconds, replay.calls);
    if !(1.0 / ALIKE..ALIKE).contains(&ratio) {
        return Err("the launch that was repeated was unlike its others");
    }
    let part = |burst: Burst, nanoseconds: u64| nanoseconds as f64 * 1e-9 / burst.span.seconds();
    let kernel = part(repeating, repeating.kernel);
    let restored = restoring
        .map_or(0.0, |alone| part(repeating, repeating.restore) / part(alone, alone.restore));
    let terms = [
        (repeating.span, 1.0 / kernel),
        (restoring.map_or(idle, |alone| alone.span), -restored / kernel),
        (idle, 1.0 - (1.0 - restored) / kernel),
    ];
    let (mut watts, mut variance) = (0.0, 0.0);
    for (span, weight) in terms {
        let power =
            mean_power(readings, span, sensor).ok_or("the sensor gave too few samples of it")?;
        (watts, variance) =
            (watts + weight * power.value, variance + (weight * power.margin()).powi(2));
    }
    let margin = variance.sqrt().hypot(ALONE * watts);
    (margin < watts / 2.0)
        .then(|| Estimate::around(watts, margin))
        .ok_or("alone it was too brief to measure")
}

/// The mean of the samples that saw nothing but `span`.
fn mean_power(readings: &GpuReadings, span: Span, sensor: Sensor) -> Option<Estimate> {
    // A steady loop says little of the lag, so the samples end with the burst whatever it is.
    let start = span.start + ((sensor.lag.max(0.0) + SETTLING * sensor.width()) * 1e9) as Time;
    let from = readings.power.partition_point(|sample| sample.0 < start);
    let within = readings.power[from..].iter().take_while(|sample| sample.0 <= span.end);
    let watts = Vec::from_iter(within.map(|sample| f64::from(sample.1)));
    let count = watts.len() as f64;
    let mean = watts.iter().sum::<f64>() / count;
    let variance = watts.iter().map(|watts| (watts - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let margin = (2.0 * (variance / count).sqrt()).hypot(MISFIT * mean);
    (watts.len() >= MIN_SAMPLES).then(|| Estimate::around(mean, margin))
}
