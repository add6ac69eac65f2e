//! The report as one web page. It has no script, and loads nothing.

use super::chart::chart;
use super::names::{clip, plain};
use super::rows::Row;
use super::summary::{Remark, Summary};
use super::table::{self, Cells};
use crate::profile::Profile;

/// A longer name is shown as its label, which opens to the whole.
const NAME: usize = 72;
/// How many of a group's members show at first.
const MEMBERS: usize = 10;

pub(super) fn page(profile: &Profile, summary: &Summary) -> String {
    let command = escape(&clip(&profile.command.join(" "), 1000));
    let mut page = format!(
        "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n\
         <meta name='viewport' content='width=device-width, initial-scale=1'>\n\
         <meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>Energy of {command}</title>\n<style>\n{}</style>\n\
         <h1>Energy of <code>{command}</code></h1>\n<dl>",
        include_str!("page.css")
    );
    let gpus = match &summary.gpus[..] {
        [gpu] => ("GPU", table::gpu_energy(gpu)),
        _ => ("GPUs", table::energy(&summary.total)),
    };
    let cpu = ("CPU", table::energy(&summary.cpu()));
    for (term, value) in [gpus, ("Time", table::duration(profile, summary)), cpu] {
        page += &format!("<div><dt>{term}</dt><dd>{value}</dd></div>");
    }
    for step in summary.gpus.iter().filter_map(|gpu| gpu.step) {
        page += &format!("<div><dt>A step</dt><dd>{}</dd></div>", table::step(&step));
    }
    page += "</dl>\n";
    page += &remarks("Notes", "notes", &summary.notes);
    page += &remarks("What this suggests", "suggestions", &summary.suggestions);

    let replay = if profile.replay { " Grey marks replay, which is not counted." } else { "" };
    page += &format!(
        "<h2>Power</h2>\n<p>The dashed line is the power limit, and shading marks throttling.{replay}</p>\n"
    );
    for ((_, gpu), row) in profile.gpus().zip(&summary.gpus) {
        let caption =
            escape(&format!("{}: {}", table::gpu_name(profile, row), table::gpu_energy(row)));
        let chart = chart(gpu, profile.bin_log2).unwrap_or_default();
        page += &format!("<figure><figcaption>{caption}</figcaption>{chart}</figure>\n");
    }

    let operations = summary.rows.iter().map(|row| operation(summary, row)).collect();
    page += &section("Operations", "The rows add up to the total.", "operation", operations);
    let categories = table::categories(summary).iter().map(|own| {
        line("row", own.name, 0, summary.share(own.joules), table::category(summary, own))
    });
    page += &section("Categories", table::CATEGORIES, "category", categories.collect());
    let ranges = summary.ranges.iter().map(|range| {
        line(
            "row",
            &escape(&range.name),
            range.depth,
            summary.share(range.joules),
            table::range(summary, range),
        )
    });
    page + &section("Ranges", table::RANGES, "range", ranges.collect()) + "</html>\n"
}

/// A row, and the members if it is a group. A tick box opens a long list of them.
fn operation(summary: &Summary, row: &Row) -> String {
    let one = |row: &Row, class, depth| {
        let [label, whole, aside] =
            [&row.label, &row.name, &table::aside(row)].map(|name| escape(name));
        let name = match row.name.len() <= NAME {
            true => format!("{whole}<i>{aside}</i>"),
            false => format!("<details><summary>{label}<i>{aside}</i></summary>{whole}</details>"),
        };
        line(class, &name, depth, summary.share(row.joules), table::row(summary, row))
    };
    let (first, rest) = row.members.split_at(row.members.len().min(MEMBERS));
    let mut lines = one(row, "row", 0);
    lines.extend(first.iter().map(|member| one(member, "member", 1)));
    if !rest.is_empty() {
        let tick = format!("<label><input type='checkbox'> <i>{} more</i></label>", rest.len());
        lines += &line("member", &tick, 1, None, Cells::default());
        lines.extend(rest.iter().map(|member| one(member, "member rest", 1)));
    }
    format!("<tbody>{lines}</tbody>\n")
}

fn section(title: &str, about: &str, name: &str, lines: String) -> String {
    if lines.is_empty() {
        return lines;
    }
    let headings = table::HEADINGS.join("</th><th>");
    format!(
        "<h2>{title}</h2>\n<p>{about}</p>\n<table>\n<tr><th>{name}</th><th>{headings}</th></tr>\n{lines}</table>\n"
    )
}

/// One row of a table. `name` is markup.
fn line(class: &str, name: &str, depth: usize, share: Option<f64>, cells: Cells) -> String {
    let share = 100.0 * share.unwrap_or(0.0).clamp(0.0, 1.0);
    format!(
        "<tr class='{class}'><td class='name' style='--depth:{depth};--share:{share:.1}%'>{name}</td><td>{}</td></tr>\n",
        cells.join("</td><td>")
    )
}

fn remarks(title: &str, class: &str, remarks: &[Remark]) -> String {
    let items: String =
        remarks.iter().map(|remark| format!("<li>{}</li>\n", escape(&remark.text))).collect();
    if items.is_empty() {
        items
    } else {
        format!("<h2>{title}</h2>\n<ul class='{class}'>\n{items}</ul>\n")
    }
}

/// Users' text goes only between tags, never into an attribute.
fn escape(text: &str) -> String {
    plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
