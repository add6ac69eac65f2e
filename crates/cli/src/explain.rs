//! `woodlot explain`: the SHAP values of each row of a table.

use std::io::Write;

use anyhow::Result;
use woodlot_tree::{Explainer, Loss, Matrix};

use crate::answers::Answers;
use crate::report::{monitor_of, progress};
use crate::saved::Saved;

pub fn run(answers: &Answers, out: &mut impl Write) -> Result<()> {
    answers.write(out, |saved, out| write(answers, saved, out))
}

fn write(answers: &Answers, saved: &Saved, out: &mut dyn Write) -> Result<()> {
    let mut header = vec!["explained".to_owned(), "expected".to_owned()];
    header.extend((0..saved.columns()).map(|column| format!("shap_{}", saved.column_name(column))));
    let (reader, request, mut sheet) = answers.open(saved, header, out)?;
    let columns: Vec<u32> = saved.encodings.sources().map(|column| column as u32).collect();
    let explainer = Explainer::with_columns(&saved.model, &columns)?;
    let (expected, names) = (explainer.expected_values(), names_of_explained(saved));
    let explain = |x: &Matrix| {
        let bar = progress("Explaining {wide_bar} {pos}/{len} rows, {elapsed}");
        let monitor = monitor_of(bar);
        let mut options = answers.resources.options();
        options.monitor = Some(&monitor);
        explainer.shap_values(x, &options)
    };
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
