//! The text of the report's lines and cells, for both the terminal and the HTML page.

use super::Estimate;
use super::attribution::Reason;
use super::categories::CategoryRow;
use super::names::clip;
use super::rows::{Kind, RangeRow, Row};
use super::summary::{GpuRow, Step, Summary, Total};
use super::units::{count, counted, figure, interval, percent, time};
use crate::Energy;
use crate::profile::Profile;

pub(super) const HEADINGS: [&str; 6] =
    ["joules", "95% interval", "share", "watts", "time", "calls"];
pub(super) const RANGES: &str = "NVTX ranges are the same joules again, each with those inside it.";

pub(super) const CATEGORIES: &str =
    "Categories are the same joules again, by what the operations' names suggest.";
const MANY_ROWS: usize = 10;

pub(super) type Cells = [String; 6];

fn cells(
    summary: &Summary,
    joules: Option<Estimate>,
    watts: Option<f64>,
    seconds: f64,
    calls: u64,
) -> Cells {
    [
        joules.map(|joules| figure(joules.value)),
        joules.map(|joules| interval(joules.low, joules.high)),
        summary.share(joules).map(percent),
        watts.map(figure),
        Some(time(seconds)),
        (calls > 0).then(|| count(calls)),
    ]
    .map(Option::unwrap_or_default)
}

pub(super) fn row(summary: &Summary, row: &Row) -> Cells {
    let mut cells = cells(summary, row.joules, row.watts, row.seconds, row.calls);
    if let Some([low, high]) = row.bounds {
        cells[1] = interval(low, high);
    }
    if row.kind == Kind::Unexplained {
        [1, 4].into_iter().for_each(|cell| cells[cell].clear());
    }
    cells
}

pub(super) fn range(summary: &Summary, range: &RangeRow) -> Cells {
    cells(summary, range.joules, range.watts, range.seconds, range.calls)
}

pub(super) fn category(summary: &Summary, category: &CategoryRow) -> Cells {
    let CategoryRow { joules, bounds, seconds, calls, .. } = *category;
    row(summary, &Row { joules, bounds, seconds, calls, ..Row::default() })
}

/// The categories, where there are enough operations for them to say something new.
pub(super) fn categories(summary: &Summary) -> &[CategoryRow] {
    let operations: usize = summary.rows.iter().map(|row| row.members.len().max(1)).sum();
    if operations > MANY_ROWS && summary.categories.len() > 1 { &summary.categories } else { &[] }
}

/// Such as "41.2 J (40.5 to 41.9) in 78.1 ms, with 612 operations; the mean of 160 steps".
pub(super) fn step(step: &Step) -> String {
    let joules = step.joules.map_or(String::new(), |own| {
        format!("{} J ({}) in ", figure(own.value), interval(own.low, own.high))
    });
    let [operations, steps] = [counted(step.operations, "operation"), counted(step.count, "step")];
    format!("{joules}{}, with {operations}; the mean of {steps}", time(step.seconds))
}

/// What follows a row's name: why it is a group, whether it was replayed, or how much it moved.
pub(super) fn aside(row: &Row) -> String {
    if let (Kind::Kernel, Some(reason)) = (row.kind, &row.not_replayed) {
        return format!(" (not replayed: {})", clip(reason, 100));
    }
    match row.reason {
        None if row.replayed => " (replayed)".into(),
        Some(Reason::Together) => " always run together, so each has only bounds".into(),
        Some(Reason::Brief) => " too brief to tell apart, so each has only bounds".into(),
        None if row.bytes >= 1_000_000_000 => format!(" {} GB", figure(row.bytes as f64 / 1e9)),
        None if row.bytes >= 100_000 => format!(" {} MB", figure(row.bytes as f64 / 1e6)),
        None if row.bytes > 0 => format!(" {} B", count(row.bytes)),
        None => String::new(),
    }
}

/// Such as "412 J (integrated power), mean 103 W", or why there are no joules.
pub(super) fn energy(total: &Total) -> String {
    let (Some(joules), Some(watts)) = (total.joules, total.mean_watts) else {
        return total.energy.to_string();
    };
    let label =
        if matches!(total.energy, Energy::Integrated(_)) { " (integrated power)" } else { "" };
    format!("{} J{label}, mean {} W", figure(joules.value), figure(watts))
}

pub(super) fn gpu_energy(gpu: &GpuRow) -> String {
    let peak = gpu.peak_watts.map(|watts| format!(", peak {} W", figure(watts.into())));
    energy(&gpu.total) + &peak.unwrap_or_default()
}

/// A GPU's product name and, where there are several, what tells it from the others.
pub(super) fn gpu_name(profile: &Profile, gpu: &GpuRow) -> String {
    let id: String = gpu.uuid.chars().take(12).collect();
    match (profile.machines.len(), profile.gpus().nth(1)) {
        (_, None) => gpu.name.clone(),
        (1, _) => format!("{} {id}", gpu.name),
        _ => format!("{} {id} on {}", gpu.name, gpu.host),
    }
}

/// How long the run took, and how many ranks it had.
pub(super) fn duration(profile: &Profile, summary: &Summary) -> String {
    match profile.ranks.len() {
        1 => time(summary.seconds),
        launches => format!(
            "{}, {launches} {} on {}",
            time(summary.seconds),
            if profile.ranks.iter().any(|launch| launch.rank.is_some()) { "ranks" } else { "runs" },
            counted(profile.machines.len(), "host")
        ),
    }
}
