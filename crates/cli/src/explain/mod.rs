//! `woodlot explain`: the SHAP values of each row of a table, or a page of their plots.

mod page;
mod plot;

use std::io::Write;
use std::num::NonZero;

use anyhow::{Result, bail, ensure};
use clap::Args;
use woodlot_features::{matrix, scramble};
use woodlot_table::Features;
use woodlot_tree::{Explainer, Loss, Matrix, Prediction};

use crate::answers::Answers;
use crate::report::{monitor_of, note, progress};
use crate::saved::Saved;
use page::Section;

const PAGE_ROWS: usize = 1000;

#[derive(Args)]
pub struct Arguments {
    /// Write a page of importance and dependence plots, not a table. An --output that ends in .html
    /// implies it
    #[arg(long)]
    html: bool,
    /// The most rows on a page, drawn from the whole table [default: 1000]
    #[arg(long, value_name = "N")]
    rows: Option<NonZero<usize>>,
    #[command(flatten)]
    answers: Answers,
}

pub fn run(Arguments { html, rows, answers }: &Arguments, out: &mut impl Write) -> Result<()> {
    let ending = answers.file().and_then(|file| file.extension()).unwrap_or_default();
    if *html || ["html", "htm"].iter().any(|own| ending.eq_ignore_ascii_case(own)) {
        ensure!(!ending.eq_ignore_ascii_case("csv"), "a page is HTML, so end its name in .html");
        let most = rows.map_or(PAGE_ROWS, usize::from);
        return answers.write(out, |saved, out| write_page(answers, saved, most, out));
    }
    ensure!(rows.is_none(), "--rows is for a page; add --html");
    answers.write(out, |saved, out| write_table(answers, saved, out))
}

fn shap_values(
    explainer: &Explainer,
    x: &Matrix,
    answers: &Answers,
) -> woodlot_tree::Result<Prediction> {
    let monitor = monitor_of(progress("Explaining {wide_bar} {pos}/{len} rows, {elapsed}"));
    let mut options = answers.resources.options();
    options.monitor = Some(&monitor);
    explainer.shap_values(x, &options)
}

fn write_page(answers: &Answers, saved: &Saved, most: usize, out: &mut dyn Write) -> Result<()> {
    // The sample is the rows with the lowest hashes of their numbers.
    let (reader, request) = answers.open_for_page(saved)?;
    let (mut sample, mut hashes, mut all) = (None::<Features>, Vec::new(), 0);
    saved.read(reader, &request, &mut |rows| {
        let mut both = sample.take().unwrap_or_else(|| rows.features.part(0..0));
        both.append(&rows.features);
        hashes.extend((all..all + rows.features.rows).map(scramble));
        all += rows.features.rows;
        let mut lowest = Vec::from_iter(0..both.rows);
        lowest.sort_unstable_by_key(|&at| hashes[at]);
        lowest.truncate(most);
        hashes = lowest.iter().map(|&at| hashes[at]).collect();
        sample = Some(both.part(lowest.into_iter()));
        Ok(())
    })?;
    let Some(sample) = sample.filter(|own| own.rows > 0) else {
        bail!("the table has no rows to explain")
    };
    let explainer = Explainer::with_columns(&saved.model, &saved.sources())?;
    let Prediction { values, notice, .. } = shap_values(&explainer, &matrix(&sample)?, answers)?;
    notice.into_iter().for_each(note);
    let (expected, names, columns) =
        (explainer.expected_values(), names_of_explained(saved), saved.columns());
    let (width, first) = (expected.len(), expected.len() - names.len());
    let section = |(name, at): (String, usize)| {
        let of = |column: usize| {
            values[column * width + at..].iter().step_by(columns * width).copied().collect()
        };
        Section { name, expected: expected[at], values: (0..columns).map(of).collect() }
    };
    page::write(out, saved, (&sample, all), names.into_iter().zip(first..).map(section).collect())
}

fn write_table(answers: &Answers, saved: &Saved, out: &mut dyn Write) -> Result<()> {
    let mut header = vec!["explained".to_owned(), "expected".to_owned()];
    header.extend((0..saved.columns()).map(|column| format!("shap_{}", saved.column_name(column))));
    let (reader, request, mut sheet) = answers.open(saved, header, out)?;
    let explainer = Explainer::with_columns(&saved.model, &saved.sources())?;
    let (expected, names) = (explainer.expected_values(), names_of_explained(saved));
    let explain = |x: &Matrix| shap_values(&explainer, x, answers);
    let width = saved.columns() * expected.len();
    saved.predict(reader, &request, width, explain, |rows, start, values| {
        for (values, row) in values.chunks(width).zip(start..) {
            for (name, at) in names.iter().zip(expected.len() - names.len()..) {
                rows.kept.iter().for_each(|column| sheet.text(&column[row]));
                sheet.text(name);
                sheet.number(expected[at]);
                values[at..].iter().step_by(expected.len()).for_each(|&value| sheet.number(value));
                sheet.end_row()?;
            }
        }
        Ok(sheet.flush()?)
    })?;
    Ok(sheet.flush()?)
}

/// The numbers that a row's lines add up to. Of two classes, the second tells all.
fn names_of_explained(saved: &Saved) -> Vec<String> {
    let (model, outputs) = (&saved.model, 0..saved.model.outputs());
    let loss = model.boost_params().map(|params| params.loss);
    let mut names = match (model.classes(), loss) {
        ([], Some(Loss::Poisson | Loss::Gamma)) => vec![format!("log_{}", saved.output_name(0))],
        ([], _) => outputs.map(|output| saved.output_name(output)).collect(),
        (_, None) => saved.names_by_class("probability"),
        ([2], Some(Loss::Log)) => saved.names_by_class("log_odds"),
        (_, Some(_)) => saved.names_by_class("score"),
    };
    names.split_off((model.classes() == [2]).into())
}
