//! `woodlot score`: how well a model predicts a table's own targets.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use woodlot_table::{Request, listed};
use woodlot_tree::Matrix;

use crate::input::{self, Input};
use crate::output;
use crate::report::{self, count, line, lines, warn};
use crate::resources::Resources;
use crate::saved::Saved;
use crate::scorer::Scorer;

#[derive(Args)]
pub struct Arguments {
    /// A model saved by `woodlot fit`, or from Python or Rust
    model: PathBuf,
    /// The column with the true values; once for each of the model's outputs [default: as in the fit]
    #[arg(long, value_name = "COLUMN")]
    target: Vec<String>,
    /// A column that says how much each row counts
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    resources: Resources,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    output::check_stdout(&[(&arguments.input.table, "input table"), (&arguments.model, "model")])?;
    let saved = Saved::load(&arguments.model)?;
    let (model, metadata) = (&saved.model, &saved.model.metadata);
    let named =
        if arguments.target.is_empty() { &metadata.output_names } else { &arguments.target };
    ensure!(!named.is_empty(), "the model has no name for its target; pass --target COLUMN");
    let expected = [saved.column_names(), named].concat();
    let reader = arguments.input.open(&expected, &arguments.resources, saved.needs_float64())?;
    let path = reader.path().display().to_string();

    let mut columns = input::columns(&reader, named)?;
    let targets: Vec<String> = columns.iter().map(|&at| reader.name(at).into()).collect();
    let outputs = model.outputs();
    ensure!(
        targets.len() == outputs,
        "the model predicts {}, and --target names {}",
        count(outputs, "column"),
        targets.len()
    );
    columns.extend(reader.find(arguments.weights.as_slice())?);
    let classes = saved.class_names();
    let classes = classes.iter().map(|names| Some(&names[..])).chain(std::iter::repeat(None));
    let request = Request {
        features: saved.find_features(&reader, &columns)?,
        targets: columns.into_iter().zip(classes).collect(),
        kept: Vec::new(),
    };

    let (mut scorer, mut skipped, mut strangers) = (Scorer::new(model), 0, 0);
    let options = arguments.resources.options();
    let predict = |x: &Matrix| model.predict(x, &options);
    let mut warnings =
        saved.predict(reader, &request, model.width(), predict, |rows, start, values| {
            for (predicted, row) in values.chunks(model.width()).zip(start..) {
                let truth = |output: usize| rows.targets[output][row];
                if (0..outputs).any(|output| truth(output).is_nan()) {
                    skipped += 1;
                    continue;
                }
                let weight = rows.targets.get(outputs).map_or(1.0, |weights| weights[row]);
                ensure!(
                    weight >= 0.0,
                    "{path}: {}: a weight cannot be missing or negative",
                    rows.place(row)
                );
                strangers +=
                    usize::from((0..model.classes().len()).any(|output| truth(output) < 0.0));
                scorer.add(predicted, truth, weight);
            }
            Ok(())
        })?;
    ensure!(scorer.rows > 0, "{path}: no row has a value in {} to be scored by", listed(&targets));
    if strangers > 0 {
        let rows = count(strangers, "row");
        let warning = format!("a class that was not seen in training counts as wrong, in {rows}");
        warn(&warning);
        warnings.push(warning);
    }

    if arguments.json {
        let mut all = scorer.json(&targets);
        (all["skipped_rows"], all["warnings"]) = (json!(skipped), json!(warnings));
        return Ok(report::json(out, &all)?);
    }
    lines(out, "Score", &scorer.lines("row", &targets))?;
    lines(out, "Constant", &scorer.constant_lines(&targets))?;
    lines(out, "Confusion", &scorer.confusion_lines(&targets, &saved.class_names()))?;
    if skipped > 0 {
        line(out, "Skipped", format!("{} with no target", count(skipped, "row")))?;
    }
    Ok(())
}
