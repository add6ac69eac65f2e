//! `woodlot predict`: a line for each row of a table.

use std::io::Write;

use anyhow::{Result, ensure};
use clap::Args;
use woodlot_table::Rows;
use woodlot_tree::Matrix;

use crate::answers::Answers;
use crate::saved::Saved;

#[derive(Args)]
pub struct Arguments {
    /// Add the probability of each class
    #[arg(long)]
    probabilities: bool,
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
    if classes.is_empty() || arguments.probabilities {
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
