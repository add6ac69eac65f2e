//! The rows of the report, summed over the GPUs.

use super::attribution::{Attribution, Group, Reason};
use super::estimate::{Estimate, total};
use super::names;
use crate::profile::{Index, Operation, Profile};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    #[default]
    Kernel,
    Copy,
    Memset,
    Group,
    Idle,
    Unexplained,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Row {
    pub kind: Kind,
    pub name: String,
    /// A short name that no other operation of the run has.
    pub label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<&'static str>,
    pub calls: u64,
    pub seconds: f64,
    pub bytes: u64,
    pub joules: Option<Estimate>,
    pub watts: Option<f64>,
    /// The least and the most joules of a group's member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounds: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// Whether its joules rest on its watts in replay; or why they do not, though that was asked for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_replayed: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Row>,
}

impl Row {
    /// Its members, if it is a group, and then itself.
    pub fn with_members(&self) -> impl Iterator<Item = &Self> {
        self.members.iter().chain([self])
    }
}

/// One NVTX range, with all that is nested in it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RangeRow {
    /// Its name after those of the ranges around it, as in `train/forward`.
    pub name: String,
    /// How many ranges lie around it.
    pub depth: usize,
    /// How many times it was opened.
    pub calls: u64,
    /// The time that its work ran, plus the time that the GPU sat idle while it was open. On
    /// several GPUs, the longest.
    pub seconds: f64,
    /// The joules of that time, or `None` if the run was too short to measure.
    pub joules: Option<Estimate>,
    /// Its joules over its seconds.
    pub watts: Option<f64>,
    /// Whether it was long enough for the sensor to see it alone, rather than through the fit.
    pub measured: bool,
}

pub(super) fn watts(joules: Option<Estimate>, seconds: f64) -> Option<f64> {
    joules.filter(|_| seconds > 0.0).map(|joules| joules.value / seconds)
}

/// Operations and groups, hungriest first, then idle and unexplained energy. Empty if nothing ran.
pub(super) fn operations(
    profile: &Profile,
    parts: &[Attribution],
    all: Option<Estimate>,
) -> Vec<Row> {
    let mut rows: Vec<Row> =
        joined(profile, parts).iter().map(|groups| row(profile, groups)).collect();
    if rows.is_empty() {
        return rows;
    }
    let size = |row: &Row| row.joules.map_or(row.seconds, |joules| joules.value);
    rows.sort_by(|a, b| size(b).total_cmp(&size(a)));

    let (joules, seconds) = (
        total(parts.iter().map(|part| part.idle)),
        parts.iter().map(|part| part.idle_seconds).sum(),
    );
    let watts = watts(joules, seconds);
    rows.push(Row {
        kind: Kind::Idle,
        name: "[idle]".into(),
        seconds,
        joules,
        watts,
        ..Row::default()
    });
    let explained: f64 = rows.iter().filter_map(|row| row.joules).map(|joules| joules.value).sum();
    let joules = all.map(|all| Estimate::around(all.value - explained, 0.0));
    rows.push(Row {
        kind: Kind::Unexplained,
        name: "[unexplained]".into(),
        joules,
        ..Row::default()
    });
    rows
}

/// The groups of all GPUs, gathered wherever they have an operation in common.
fn joined<'a>(profile: &Profile, parts: &'a [Attribution]) -> Vec<Vec<&'a Group>> {
    let groups = || parts.iter().flat_map(|part| &part.groups);
    let mut leaders: Vec<usize> = (0..profile.names.operations.len()).collect();
    let leader = |leaders: &mut [usize], operation: Index| {
        let mut place = usize::from(operation);
        while leaders[place] != place {
            leaders[place] = leaders[leaders[place]];
            place = leaders[place];
        }
        place
    };
    for pair in groups().flat_map(|group| group.members.windows(2)) {
        let [first, second] =
            [&pair[0], &pair[1]].map(|member| leader(&mut leaders, member.operation));
        leaders[second] = first;
    }
    let mut joined = BTreeMap::<_, Vec<_>>::new();
    for group in groups() {
        joined.entry(leader(&mut leaders, group.members[0].operation)).or_default().push(group);
    }
    joined.into_values().collect()
}

fn row(profile: &Profile, groups: &[&Group]) -> Row {
    let all = || groups.iter().flat_map(|group| &group.members);
    let mut bounds = BTreeMap::new();
    for member in all() {
        let sum: &mut Option<[f64; 2]> = bounds.entry(member.operation).or_insert(Some([0.0; 2]));
        *sum = sum.zip(member.bounds).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]);
    }
    let reasons =
        all().filter_map(|member| Some((member.operation, member.not_replayed.as_ref()?)));
    let reasons = BTreeMap::from_iter(reasons);
    let bounded = |(index, bounds)| {
        let not_replayed = reasons.get(&index).map(|&reason| reason.clone());
        Row { bounds, not_replayed, ..operation(profile, index) }
    };
    let mut members: Vec<Row> = bounds.into_iter().map(bounded).collect();
    members.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let joules = total(groups.iter().map(|group| group.joules));
    let watts = watts(joules, all().map(|member| member.seconds).sum());
    if let [only] = &members[..] {
        let replayed = groups.iter().any(|group| group.is_replayed);
        return Row { joules, watts, bounds: None, replayed, ..only.clone() };
    }
    Row {
        kind: Kind::Group,
        name: format!("[group of {}]", members.len()),
        calls: sum(members.iter().map(|member| member.calls)),
        seconds: members.iter().map(|member| member.seconds).sum(),
        bytes: sum(members.iter().map(|member| member.bytes)),
        joules,
        watts,
        reason: groups.iter().filter_map(|group| group.reason).max(),
        members,
        ..Row::default()
    }
}

/// An operation's counts, with no joules.
pub(super) fn operation(profile: &Profile, index: Index) -> Row {
    let operation = &profile.names.operations[usize::from(index)];
    let tracks = || profile.gpus().filter_map(|(_, gpu)| gpu.activity.operations.get(&index));
    Row {
        kind: match operation {
            Operation::Kernel(_) | Operation::OtherKernels => Kind::Kernel,
            Operation::Copy(..) => Kind::Copy,
            Operation::Memset => Kind::Memset,
        },
        name: names::operation(operation),
        calls: sum(tracks().map(|track| track.calls)),
        seconds: sum(tracks().map(|track| track.nanoseconds())) as f64 / 1e9,
        bytes: sum(tracks().map(|track| track.bytes)),
        ..Row::default()
    }
}

pub(super) fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

/// Each range, followed by those inside it, with the hungriest of each level first.
pub(super) fn ranges(profile: &Profile, parts: &[Attribution]) -> Vec<RangeRow> {
    let mut children = BTreeMap::<_, Vec<_>>::new();
    for (index, range) in (0..).zip(&profile.names.ranges) {
        let uses = || parts.iter().filter_map(|part| part.ranges.get(&index));
        let opened = profile.machines.iter().filter_map(|machine| machine.ranges.get(&index));
        let seconds = uses().map(|used| used.seconds).fold(0.0, f64::max);
        let joules = uses().next().and_then(|_| total(uses().map(|used| used.joules)));
        let row = RangeRow {
            name: names::range(&profile.names, index),
            depth: profile.names.lineage(index).count() - 1,
            calls: sum(opened.map(|track| track.calls)),
            seconds,
            joules,
            watts: watts(joules, seconds),
            measured: joules.is_some() && uses().all(|used| used.measured),
        };
        children.entry(range.parent).or_default().push((index, row));
    }
    let size = |row: &RangeRow| row.joules.map_or(row.seconds, |joules| joules.value);
    let mut below = |parent| {
        let mut rows = children.remove(&parent).unwrap_or_default();
        rows.sort_by(|a, b| size(&a.1).total_cmp(&size(&b.1)));
        rows
    };
    let (mut waiting, mut rows) = (below(None), Vec::new());
    while let Some((index, row)) = waiting.pop() {
        waiting.extend(below(Some(index)));
        // Where no GPU was used, a range has nothing to be charged.
        rows.extend((row.seconds > 0.0 || row.joules.is_some()).then_some(row));
    }
    rows
}
