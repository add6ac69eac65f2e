//! One page, with no script and no outside file: each column's importance, and how a prediction depends
//! on the most important ones.

use std::fmt::Write as _;
use std::io::Write;

use anyhow::Result;
use woodlot_table::Features;

use super::plot::{dependence, text};
use crate::report::{count, rounded};
use crate::saved::Saved;

/// The most columns that are listed, and that get a plot.
const LISTED_COLUMNS: usize = 40;
const PLOTTED_COLUMNS: usize = 12;
/// The most classes or outputs that are shown.
const MOST_SECTIONS: usize = 12;

/// One of the numbers that are explained.
pub struct Section {
    pub name: String,
    pub expected: f64,
    /// For each column, each row's SHAP value.
    pub values: Vec<Vec<f64>>,
}

fn importance(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).sum::<f64>() / values.len() as f64
}

/// `rows` are those that were explained, among so many in `all`.
pub fn write(
    out: &mut dyn Write,
    saved: &Saved,
    (rows, all): (&Features, usize),
    mut sections: Vec<Section>,
) -> Result<()> {
    let targets = Vec::from_iter((0..saved.model.outputs().min(3)).map(|at| saved.output_name(at)));
    let title = format!("What moves {}", text(&targets.join(", ")));
    let mut page = format!(
        "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n\
         <meta name='viewport' content='width=device-width'>\n\
         <meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n<h1>{title}</h1>\n",
        include_str!("page.css")
    );
    let sample =
        if rows.rows < all { format!(", drawn from {}", count(all, "row")) } else { String::new() };
    writeln!(
        page,
        "<p>A SHAP value tells how far one column moves one row's prediction from the mean. These are \
         of {}{sample}.</p>",
        count(rows.rows, "row")
    )?;
    if sections.len() > MOST_SECTIONS {
        let size = |own: &Section| own.values.iter().map(|values| importance(values)).sum::<f64>();
        sections.sort_by(|a, b| size(b).total_cmp(&size(a)));
        writeln!(
            page,
            "<p>Of {} predicted numbers, these {MOST_SECTIONS} move most.</p>",
            sections.len()
        )?;
    }
    for Section { name, expected, values } in sections.iter().take(MOST_SECTIONS) {
        let mut columns = Vec::from_iter(values.iter().map(|own| importance(own)).zip(0..));
        columns.sort_by(|a, b| b.0.total_cmp(&a.0));
        writeln!(
            page,
            "<h2>{}</h2>\n<p>Its mean is {}. A column's importance is the mean size of its SHAP \
             values.</p>\n<table>",
            text(name),
            rounded(*expected)
        )?;
        for &(size, column) in columns.iter().take(LISTED_COLUMNS) {
            writeln!(
                page,
                "<tr><th>{}</th><td>{}</td><td><div class='bar' style='width:{:.1}%'></div></td></tr>",
                text(&saved.column_name(column)),
                rounded(size),
                100.0 * size / columns[0].0.max(f64::MIN_POSITIVE)
            )?;
        }
        page += "</table>\n<p>Each dot is a row. Beside numbers, the SHAP value runs upwards, and the \
                 outermost hundredth at each end is drawn at the edge. Beside categories, it runs to \
                 the right.</p>\n<div class='plots'>\n";
        for &(_, column) in columns.iter().take(PLOTTED_COLUMNS).filter(|own| own.0 > 0.0) {
            let plot = dependence(saved, rows, column, &values[column])?;
            let name = text(&saved.column_name(column));
            writeln!(page, "<figure><figcaption>{name}</figcaption>\n{plot}</figure>")?;
        }
        page += "</div>\n";
    }
    Ok(writeln!(out, "{page}</html>")?)
}
