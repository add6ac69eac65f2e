//! `woodlot predict`: a line for each row of a table.

use std::io::Write;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use woodlot_table::Rows;
use woodlot_tree::{Matrix, Model, Quantiles};

use crate::answers::Answers;
use crate::saved::Saved;

#[derive(Args)]
pub struct Arguments {
    /// Add the probability of each class
    #[arg(long)]
    probabilities: bool,
    /// Add a low and a high end that hold this share of the targets, for a forest that predicts a
    /// number [default: 0.9]
    #[arg(long, value_name = "COVERAGE", num_args = 0..=1, default_missing_value = "0.9", value_parser = coverage)]
    interval: Option<f64>,
    #[command(flatten)]
    answers: Answers,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    arguments.answers.write(out, |saved, out| write(arguments, saved, out))
}

fn write(arguments: &Arguments, saved: &Saved, out: &mut dyn Write) -> Result<()> {
    let (model, classes) = (&saved.model, saved.class_names());
    ensure!(
        !arguments.probabilities || !classes.is_empty(),
        "--probabilities needs a model of classes, and this one predicts numbers"
    );
    let mut own: Vec<_> = (0..model.outputs()).map(|output| saved.output_name(output)).collect();
    if arguments.probabilities {
        own.extend(saved.names_by_class("probability"));
    }
    let interval = arguments.interval.map(|coverage| quantiles_of(model, coverage)).transpose()?;
    if interval.is_some() {
        own.extend(["low", "high"].map(|end| format!("{}_{end}", saved.output_name(0))));
    }
    let (reader, request, mut sheet) = arguments.answers.open(saved, own, out)?;
    let mut write_row = |rows: &Rows, row: usize, labels: &[u32], values: &[f64]| {
        rows.kept.iter().for_each(|column| sheet.text(&column[row]));
        classes.iter().zip(labels).for_each(|(names, &label)| sheet.text(&names[label as usize]));
        values.iter().for_each(|&value| sheet.number(value));
        sheet.end_row()?;
        // A program at the end of a pipe gets each batch as soon as it is done.
        let is_last = row + 1 == rows.features.rows;
        if is_last { sheet.flush() } else { Ok(()) }
    };
    let (options, width) = (arguments.answers.resources.options(), model.width());
    if let Some((quantiles, coverage)) = interval {
        let predict = |x: &Matrix| {
            let (means, mut all) =
                (model.predict(x, &options)?, quantiles.predict_interval(x, coverage, &options)?);
            let rows = means.values.into_iter().zip(all.values.chunks(2));
            all.values = rows.flat_map(|(mean, ends)| [mean, ends[0], ends[1]]).collect();
            Ok(all)
        };
        saved.predict(reader, &request, 3, predict, |rows, start, values| {
            Ok(values
                .chunks(3)
                .zip(start..)
                .try_for_each(|(own, row)| write_row(rows, row, &[], own))?)
        })?;
    } else if classes.is_empty() || arguments.probabilities {
        let predict = |x: &Matrix| model.predict(x, &options);
        saved.predict(reader, &request, width, predict, |rows, start, values| {
            let mut each = values.chunks(width).zip(start..);
            Ok(each.try_for_each(|(own, row)| write_row(rows, row, &model.most_likely(own), own))?)
        })?;
    } else {
        let predict = |x: &Matrix| model.predict_classes(x, &options);
        saved.predict(reader, &request, classes.len(), predict, |rows, start, labels| {
            let mut each = labels.chunks(classes.len()).zip(start..);
            Ok(each.try_for_each(|(own, row)| write_row(rows, row, own, &[]))?)
        })?;
    }
    Ok(sheet.flush()?)
}

fn quantiles_of(model: &Model, coverage: f64) -> Result<(Quantiles, f64)> {
    ensure!(
        Quantiles::suit(model),
        "--interval needs a random forest that predicts one number{}",
        if model.rounds() > 0 { "; a booster learns each end with --loss quantile" } else { "" }
    );
    let quantiles = Quantiles::of(model)?.ok_or_else(|| {
        anyhow!(
            "this forest keeps no intervals; fit it with bootstrap and without --no-score, or in Python \
             as a RandomForestQuantileRegressor"
        )
    })?;
    Ok((quantiles, coverage))
}

fn coverage(text: &str) -> Result<f64, &'static str> {
    text.parse().map_err(|_| "give a share such as 0.9, or put --interval last")
}
