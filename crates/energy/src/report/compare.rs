//! What changed from one run to another.

use super::Estimate;
use super::labels::labels;
use super::names::{clip, command};
use super::rows::{Kind, Row};
use super::summary::{Step, Summary};
use super::text::{NAME, ROWS, align, path};
use super::units::{counted, figure, interval, percent, time};
use crate::profile::Profile;
use std::collections::BTreeMap;

const HEADINGS: [&str; 5] =
    ["joules before", "joules after", "change", "time before", "time after"];
const NOISE: &str = "within the intervals";

/// One run's figures for one name.
#[derive(Clone, Copy)]
struct Side {
    joules: Option<Estimate>,
    /// Whether the joules are only bounds, with no best figure.
    bounded: bool,
    seconds: f64,
}

impl Side {
    fn of(row: &Row) -> Self {
        let bounds =
            row.bounds.map(|[low, high]| Estimate { value: low.midpoint(high), low, high });
        Self { joules: row.joules.or(bounds), bounded: bounds.is_some(), seconds: row.seconds }
    }

    fn joules(self) -> String {
        match self.joules {
            Some(joules) if self.bounded => interval(joules.low, joules.high),
            Some(joules) => figure(joules.value),
            None => "unknown".into(),
        }
    }
}

/// Both runs' figures, by what matches them, with the name to show.
#[derive(Default)]
struct Pairs(BTreeMap<String, (String, [Option<Side>; 2])>);

impl Pairs {
    fn add(&mut self, run: usize, key: String, name: String, mut side: Side) {
        let place = &mut self.0.entry(key).or_insert((name, [None; 2])).1[run];
        // Two symbols can demangle to one name.
        if let Some(known) = place {
            side.joules = side.joules.zip(known.joules).map(|(a, b)| a + b);
            side.bounded |= known.bounded;
            side.seconds += known.seconds;
        }
        *place = Some(side);
    }

    /// The largest rows, if there are any.
    fn table(self, title: &str) -> Option<String> {
        let mut pairs: Vec<_> = self.0.into_values().collect();
        let size = |sides: &[Option<Side>; 2]| {
            let size = |side: &Side| side.joules.map_or(side.seconds, |joules| joules.value);
            sides.iter().flatten().map(size).fold(0.0, f64::max)
        };
        pairs.sort_by(|a, b| size(&b.1).total_cmp(&size(&a.1)));
        let mut lines: Vec<_> =
            pairs.iter().take(ROWS).map(|(name, sides)| (cells(*sides), name.clone())).collect();
        if pairs.len() > ROWS {
            lines.push((Default::default(), format!("[{} more]", pairs.len() - ROWS)));
        }
        (!lines.is_empty()).then(|| align(HEADINGS, title, lines))
    }
}

fn cells([before, after]: [Option<Side>; 2]) -> [String; 5] {
    let change = match (before, after) {
        (Some(before), Some(after)) => change(before, after).unwrap_or_default(),
        (None, _) => "new".into(),
        (_, None) => "gone".into(),
    };
    let joules = |side: Option<Side>| side.map(Side::joules).unwrap_or_default();
    let seconds = |side: Option<Side>| side.map(|side| time(side.seconds)).unwrap_or_default();
    [joules(before), joules(after), change, seconds(before), seconds(after)]
}

fn change(before: Side, after: Side) -> Option<String> {
    let (old, new) = (before.joules?, after.joules?);
    Some(if new.low <= old.high && old.low <= new.high {
        NOISE.into()
    } else if before.bounded || after.bounded || old.value <= 0.0 {
        if new.value < old.value { "less" } else { "more" }.into()
    } else {
        signed(new.value / old.value - 1.0)
    })
}

fn signed(part: f64) -> String {
    format!("{}{}", if part > 0.0 { "+" } else { "" }, percent(part))
}

pub(super) fn compare(runs: [(&Profile, &Summary); 2]) -> String {
    let (mut operations, mut ranges) = (Pairs::default(), Pairs::default());
    let rows = runs.iter().flat_map(|(_, summary)| &summary.rows);
    let names = Vec::from_iter(rows.flat_map(Row::with_members).map(|row| row.name.as_str()));
    let labels = BTreeMap::from_iter(names.iter().copied().zip(labels(&names)));
    let mut head = String::new();
    for (run, (profile, summary)) in runs.into_iter().enumerate() {
        head += &format!("{} `{}`\n", ["Before:", "After: "][run], command(&profile.command, NAME));
        let rows = summary.rows.iter().flat_map(Row::with_members);
        for row in rows.filter(|row| row.kind != Kind::Unexplained) {
            // A group matches only one with the same members.
            let mut members: Vec<_> = row.members.iter().map(|member| &member.name).collect();
            members.sort();
            let name = match row.members.first() {
                Some(first) => {
                    format!("{} with {}", row.name, clip(&labels[first.name.as_str()], NAME - 20))
                }
                None => labels[row.name.as_str()].clone(),
            };
            operations.add(
                run,
                format!("{:?} {} {members:?}", row.kind, row.name),
                name,
                Side::of(row),
            );
        }
        for range in &summary.ranges {
            let side = Side { joules: range.joules, bounded: false, seconds: range.seconds };
            ranges.add(run, range.name.clone(), path(&range.name), side);
        }
    }
    // Its members say more than a group that the other run lacks.
    operations.0.retain(|key, (_, sides)| key.ends_with("[]") || sides.iter().all(Option::is_some));

    let summaries = runs.map(|(_, summary)| summary);
    let mut parts = vec![head + &totals(summaries)];
    match summaries.map(|summary| summary.rows.is_empty()) {
        // What was not traced is neither new nor gone.
        [true, false] => parts.push("No work was traced before, so only totals compare.\n".into()),
        [false, true] => parts.push("No work was traced after, so only totals compare.\n".into()),
        _ => parts.extend(operations.table("operation").into_iter().chain(ranges.table("range"))),
    }
    let mut foot = String::from(
        "The intervals cover the measurement, not how a program varies from run to run.\n\
         `woodlot tune` repeats runs to find that.\n",
    );
    for (name, summary) in ["before", "after"].into_iter().zip(summaries) {
        foot.extend(
            summary.notes.iter().map(|note| format!("Note, {name}: {}\n", clip(&note.text, 400))),
        );
    }
    parts.push(foot);
    parts.join("\n")
}

fn totals([before, after]: [&Summary; 2]) -> String {
    let mut text = String::new();
    for (label, totals) in
        [("GPU", [before.total.clone(), after.total.clone()]), ("CPU", [before.cpu(), after.cpu()])]
    {
        let sides = totals.each_ref().map(|total| Side {
            joules: total.joules,
            bounded: false,
            seconds: 0.0,
        });
        let [old, new] = totals.map(|total| match total.joules {
            Some(joules) => format!("{} J", figure(joules.value)),
            None => total.energy.to_string(),
        });
        let gpus = [before, after].map(|run| run.gpus.len());
        text += &match change(sides[0], sides[1]) {
            // A run that is not wholly traced counts idle GPUs too, so the totals say nothing alone.
            Some(_) if label == "GPU" && gpus[0] != gpus[1] => {
                let [first, second] = gpus.map(|count| counted(count, "GPU"));
                format!("  GPU: {old} on {first} before, {new} on {second} after\n")
            }
            Some(change) => format!("  {label}: {old} to {new} ({change})\n"),
            None if old == new => format!("  {label}: {old}\n"),
            None => format!("  {label}: {old} before, {new} after\n"),
        };
    }
    if let ([old], [new]) = (&before.gpus[..], &after.gpus[..])
        && let (Some(old), Some(new)) = (old.step, new.step)
    {
        let sides =
            [old, new].map(|Step { joules, seconds, .. }| Side { joules, bounded: false, seconds });
        let ([first, second], [long, longer]) =
            (sides.map(Side::joules), sides.map(|side| time(side.seconds)));
        text.extend(change(sides[0], sides[1]).map(|change| {
            format!("  A step: {first} J to {second} J ({change}), {long} to {longer}\n")
        }));
    }
    let change = signed(after.seconds / before.seconds.max(1e-9) - 1.0);
    text + &format!("  Time: {} to {} ({change})\n", time(before.seconds), time(after.seconds))
}
