//! The report for a terminal.

use super::names::{clip, command, plain};
use super::rows::{self, Kind, RangeRow, Row};
use super::summary::{Remark, Summary};
use super::units::counted;
use super::{estimate, table};
use crate::profile::Profile;

/// The most characters of a name, and of a line of prose.
pub(super) const NAME: usize = 64;
const PROSE: usize = 96;
/// The most rows of each kind. The saved file and the page have them all.
pub(super) const ROWS: usize = 20;
const MEMBERS: usize = 12;

pub(super) fn text(profile: &Profile, summary: &Summary) -> String {
    let mut parts = vec![totals(profile, summary)];
    if !summary.rows.is_empty() {
        parts.push(operations(summary));
    }
    if let categories @ [_, ..] = table::categories(summary) {
        let lines = categories.iter().map(|own| (table::category(summary, own), own.name.into()));
        let table = align(table::HEADINGS, "category", lines.collect());
        parts.push(format!("{}\n{table}", table::CATEGORIES));
    }
    if !summary.ranges.is_empty() {
        parts.push(ranges(summary));
    }
    parts.extend(remarks("Notes", &summary.notes));
    parts.extend(remarks("What this suggests", &summary.suggestions));
    parts.join("\n")
}

fn totals(profile: &Profile, summary: &Summary) -> String {
    let command = command(&profile.command, NAME);
    let mut text = format!("Energy of `{command}` ({})\n", table::duration(profile, summary));
    if summary.gpus.len() != 1 {
        text += &format!("  GPUs: {}\n", table::energy(&summary.total));
    }
    for gpu in &summary.gpus {
        text += &format!(
            "  GPU: {} ({})\n",
            table::gpu_energy(gpu),
            clip(&table::gpu_name(profile, gpu), PROSE)
        );
        text.extend(
            gpu.step.map(|step| format!("    A step of its loop: {}\n", table::step(&step))),
        );
    }
    text += &format!("  CPU: {}", table::energy(&summary.cpu()));
    if !summary.packages.is_empty() {
        text += &format!(" ({})", counted(summary.packages.len(), "package"));
    }
    text + "\n"
}

fn operations(summary: &Summary) -> String {
    let (work, last) = summary.rows.split_at(summary.rows.len() - 2);
    let mut lines = Vec::new();
    let mut add = |row: &Row, indent: usize| {
        let name = format!("{:indent$}{}{}", "", row.label, table::aside(row));
        lines.push((table::row(summary, row), name));
    };
    for row in fold(work, ROWS).iter().chain(last) {
        add(row, 0);
        // A group that hardly matters gets few lines.
        let minor = summary.share(row.joules).is_some_and(|share| share < 0.05);
        fold(&row.members, if minor { MEMBERS / 3 } else { MEMBERS })
            .iter()
            .for_each(|member| add(member, 2));
    }
    align(table::HEADINGS, "operation", lines)
}

/// The first rows, and then the sum of the rest.
fn fold(rows: &[Row], most: usize) -> Vec<Row> {
    if rows.len() <= most {
        return rows.to_vec();
    }
    let (first, rest) = rows.split_at(most - 1);
    let add =
        |sum: [f64; 2], row: &Row| row.bounds.map(|[low, high]| [sum[0] + low, sum[1] + high]);
    let more = Row {
        kind: Kind::Group,
        label: format!("[{} more]", rest.len()),
        calls: rows::sum(rest.iter().map(|row| row.calls)),
        seconds: rest.iter().map(|row| row.seconds).sum(),
        joules: estimate::total(rest.iter().map(|row| row.joules)),
        bounds: rest.iter().try_fold([0.0; 2], add),
        ..Row::default()
    };
    [first, &[more]].concat()
}

fn ranges(summary: &Summary) -> String {
    let size = |range: &RangeRow| range.joules.map_or(range.seconds, |joules| joules.value);
    let mut shown: Vec<_> = summary.ranges.iter().enumerate().collect();
    shown.sort_by(|a, b| size(b.1).total_cmp(&size(a.1)));
    shown.truncate(ROWS);
    shown.sort_by_key(|(place, _)| *place);
    let line = |&(_, range): &(usize, &RangeRow)| (table::range(summary, range), path(&range.name));
    let mut lines: Vec<_> = shown.iter().map(line).collect();
    if summary.ranges.len() > ROWS {
        lines.push((Default::default(), format!("[{} more]", summary.ranges.len() - ROWS)));
    }
    format!("{}\n{}", table::RANGES, align(table::HEADINGS, "range", lines))
}

/// A range's name, cut at the front, since its end is its own.
pub(super) fn path(name: &str) -> String {
    clip(&name.chars().rev().collect::<String>(), NAME).chars().rev().collect()
}

/// Figures flush right under their headings, then a name, whose width then does not matter.
pub(super) fn align<const N: usize>(
    headings: [&str; N],
    name: &str,
    mut lines: Vec<([String; N], String)>,
) -> String {
    let widest = |column: usize| lines.iter().map(|line| line.0[column].len()).max().unwrap_or(0);
    let filled = (0..N).filter(|&column| widest(column) > 0);
    let widths: Vec<_> =
        filled.map(|column| (column, widest(column).max(headings[column].len()))).collect();
    lines.insert(0, (headings.map(String::from), name.into()));
    let mut text = String::new();
    for (cells, name) in lines {
        text.extend(widths.iter().map(|&(column, width)| format!("  {:>width$}", cells[column])));
        text += &format!("  {name}\n");
    }
    text
}

fn remarks(title: &str, remarks: &[Remark]) -> Option<String> {
    let mut text = format!("{title}:");
    for remark in remarks {
        let mut used = 3;
        text += "\n  -";
        for word in plain(&remark.text).split(' ') {
            if used + word.len() >= PROSE && used > 3 {
                text += "\n   ";
                used = 3;
            }
            text += &format!(" {word}");
            used += word.len() + 1;
        }
    }
    (!remarks.is_empty()).then(|| text + "\n")
}
