//! `--predictions`: what each row of a fit gets from trees that never saw it.

use std::path::Path;

use anyhow::Result;

use super::task::Targets;
use crate::answers::{Sheet, Style, append_distinct};
use crate::output;
use crate::saved::Saved;

/// `values` has the model's numbers for each row, which are NaN if it has none. `skipped` are the
/// table's rows that had no target.
pub fn write(
    file: &Path,
    saved: &Saved,
    truth: &Targets,
    values: &[f64],
    skipped: &[usize],
) -> Result<()> {
    let (model, classes) = (&saved.model, saved.class_names());
    let targets = &model.metadata.output_names;
    let mut header = targets.clone();
    append_distinct(&mut header, [&targets[..], &saved.names_by_class("probability")].concat());
    let mut row_name = String::from("row");
    while header.contains(&row_name) {
        row_name.insert_str(0, "table_");
    }
    header.insert(0, row_name);
    let numbers = (0..).filter(|row| skipped.binary_search(row).is_err());
    output::write(file, |out| {
        let mut sheet = Sheet::new(out, Style::Csv, &header);
        for (row, (values, number)) in values.chunks(model.width()).zip(numbers).enumerate() {
            sheet.text(&(number + 1).to_string());
            for output in 0..targets.len() {
                let own = truth.at(row * targets.len() + output);
                match classes.get(output) {
                    Some(names) => sheet.text(&names[own as usize]),
                    None => sheet.number(own),
                }
            }
            if values[0].is_nan() {
                (0..classes.len() + values.len()).for_each(|_| sheet.text(""));
            } else {
                let labels = classes.iter().zip(model.most_likely(values));
                labels.for_each(|(names, label)| sheet.text(&names[label as usize]));
                values.iter().for_each(|&value| sheet.number(value));
            }
            sheet.end_row()?;
        }
        Ok(sheet.flush()?)
    })
}
