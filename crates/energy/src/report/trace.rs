//! The run as a Chrome trace, which Perfetto opens.

use super::labels::labels;
use super::rows::sum;
use super::summary::Summary;
use super::units::count;
use super::{names, table};
use crate::profile::{Event, MAX_EVENTS, Profile};
use crate::readings::Time;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

/// The most points of a power track. A longer one is averaged.
const MAX_POINTS: usize = 50_000;
/// Half the seconds between the power samples of the driver's log.
const HALF_PERIOD: f64 = 0.01;
/// Every event repeats its name, so one of more characters gives way to its label. Only
/// the first event of each GPU then has it whole.
const NAME: usize = 200;

struct Writer<'a> {
    out: &'a mut dyn Write,
    origin: Time,
    separator: &'static str,
    /// How many processes and threads have been named. The viewer needs each to have its own id.
    ids: usize,
}

/// What the trace leaves out, if anything.
pub(super) fn cap(profile: &Profile) -> Option<String> {
    let activities = || profile.gpus().map(|(_, gpu)| &gpu.activity);
    let ranges = profile.machines.iter().flat_map(|machine| machine.ranges.values());
    let all = sum(activities()
        .flat_map(|activity| activity.operations.values())
        .chain(ranges)
        .map(|track| track.calls));
    let lists = activities()
        .map(|activity| &activity.events)
        .chain(profile.machines.iter().map(|machine| &machine.events));
    let kept = sum(lists.map(|events| events.len() as u64));
    (kept < all).then(|| {
        format!(
            "The trace is capped at the first {} operations and as many ranges, so it shows {} of \
             {} events. Its power track and the report cover the whole run.",
            count(MAX_EVENTS as u64),
            count(kept),
            count(all)
        )
    })
}

pub(super) fn write(profile: &Profile, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let starts = profile.ranks.iter().map(|rank| rank.span.start);
    let origin = starts
        .chain(profile.gpus().filter_map(|(_, gpu)| Some(gpu.activity.extent?.start)))
        .min()
        .unwrap_or(0);
    let cap = cap(profile);
    let about = json!({"command": profile.command, "capped": cap});
    write!(out, "{{\"otherData\":{about},\"traceEvents\":[")?;
    let mut writer = Writer { out, origin, separator: "\n", ids: 0 };
    if let Some(cap) = cap {
        let pid = writer.process(&cap)?;
        writer.event(json!({"ph": "i", "s": "p", "pid": pid, "tid": pid, "ts": 0, "name": cap}))?;
    }

    let whole = Vec::from_iter(profile.names.operations.iter().map(names::operation));
    let labels = labels(&Vec::from_iter(whole.iter().map(String::as_str)));
    let shown = |(name, label): (&String, String)| match names::plain(name) {
        name if name.len() <= NAME => (name, None),
        name => (label, Some(name)),
    };
    let operations = Vec::from_iter(whole.iter().zip(labels).map(shown));
    for ((_, gpu), row) in profile.gpus().zip(&summary.gpus) {
        let pid = writer.process(&table::gpu_name(profile, row))?;
        // A counter's value holds from its time on, and a sample tells of the time before.
        let back = row.sensor.map_or(0.0, |sensor| sensor.delay()) + HALF_PERIOD;
        let earlier = |sample: &(Time, f32)| writer.microseconds(sample.0) <= (back * 1e6).round();
        let power = &gpu.readings.power;
        let power = &power[power.partition_point(earlier).saturating_sub(1)..];
        for samples in power.chunks(power.len().div_ceil(MAX_POINTS).max(1)) {
            let watts = samples.iter().map(|sample| f64::from(sample.1)).sum::<f64>()
                / samples.len() as f64;
            let ts = (writer.microseconds(samples[0].0) - (back * 1e6).round()).max(0.0);
            let args = json!({"W": (watts * 10.0).round() / 10.0});
            writer
                .event(json!({"ph": "C", "pid": pid, "ts": ts, "name": "Power", "args": args}))?;
        }
        writer.slices(pid, "stream", &gpu.activity.events, &operations)?;
        let pauses =
            gpu.activity.pauses.iter().map(|own| Event(0, 0, 0, own.start, own.end - own.start));
        writer.slices(pid, "replay", &Vec::from_iter(pauses), &[("[replay]".into(), None)])?;
    }
    let ranges: Vec<_> =
        profile.names.ranges.iter().map(|range| (names::plain(&range.name), None)).collect();
    for machine in profile.machines.iter().filter(|machine| !machine.events.is_empty()) {
        let pid = writer.process(&format!("NVTX ranges on {}", machine.host))?;
        writer.slices(pid, "thread", &machine.events, &ranges)?;
    }
    writer.out.write_all(b"\n]}\n")
}

impl Writer<'_> {
    fn event(&mut self, event: Value) -> io::Result<()> {
        write!(self.out, "{}{event}", std::mem::replace(&mut self.separator, ",\n"))
    }

    fn microseconds(&self, time: Time) -> f64 {
        time.saturating_sub(self.origin) as f64 / 1e3
    }

    fn process(&mut self, name: &str) -> io::Result<usize> {
        self.ids += 1;
        let args = json!({"name": names::plain(name)});
        self.event(json!({"ph": "M", "pid": self.ids, "name": "process_name", "args": args}))?;
        Ok(self.ids)
    }

    /// Writes events on one lane for each stream or thread. The viewer drops a slice that overlaps
    /// another without nesting in it, so those go on further lanes. `names` has what each is shown as,
    /// and its whole name if that differs.
    fn slices(
        &mut self,
        pid: usize,
        kind: &str,
        events: &[Event],
        names: &[(String, Option<String>)],
    ) -> io::Result<()> {
        const MAX_LANES: usize = 64;
        let mut events = events.to_vec();
        events.sort_by_key(|event| (event.3, std::cmp::Reverse(event.4)));
        // Each lane's id, and the ends of the slices that are open on it.
        let mut sources = BTreeMap::<_, Vec<(usize, Vec<Time>)>>::new();
        let mut spelled = BTreeSet::new();
        for Event(index, process, source, start, length) in events {
            let lanes = sources.entry((process, source)).or_default();
            let free = lanes.iter_mut().position(|(_, open)| {
                open.truncate(open.partition_point(|&end| end > start));
                open.last().is_none_or(|&end| end >= start + length)
            });
            if free.is_none() && lanes.len() < MAX_LANES {
                self.ids += 1;
                lanes.push((self.ids, Vec::new()));
                let args = json!({"name": format!("{kind} {source} of process {process}")});
                self.event(json!({"ph": "M", "pid": pid, "tid": self.ids, "name": "thread_name", "args": args}))?;
            }
            let lane = free.unwrap_or(lanes.len() - 1);
            let (tid, open) = &mut lanes[lane];
            open.push(start + length);
            let (ts, dur, (name, whole)) =
                (self.microseconds(start), length as f64 / 1e3, &names[usize::from(index)]);
            let mut slice =
                json!({"ph": "X", "pid": pid, "tid": tid, "ts": ts, "dur": dur, "name": name});
            if let Some(whole) = whole.as_ref().filter(|_| spelled.insert(index)) {
                slice["args"] = json!({"whole name": whole});
            }
            self.event(slice)?;
        }
        Ok(())
    }
}
