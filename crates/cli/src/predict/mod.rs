//! `woodlot predict`: a line for each row of a table.

mod sheet;

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use woodlot_table::{Reader, Request, Rows};
use woodlot_tree::Matrix;

use crate::input::{self, Input};
use crate::output;
use crate::resources::Resources;
use crate::saved::Saved;
use sheet::{Sheet, Style};

/// The ends of names that promise a format that is not written here.
const OTHER_FORMATS: &str = "7z arrow avro bz2 feather gz lz4 npy npz ods orc parq parquet pkl pq tar tgz tsv xls xlsx xz zip zst";
const JSON_FORMATS: &str = "json jsonl ndjson";

#[derive(Args)]
pub struct Arguments {
    /// A model saved by `woodlot fit`, or from Python or Rust
    model: PathBuf,
    /// Write to this file, not to stdout; it is replaced only when all rows are done
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A column to copy in front of the predictions, such as an id
    #[arg(long, value_name = "COLUMN")]
    keep: Vec<String>,
    /// Add the probability of each class
    #[arg(long)]
    probabilities: bool,
    /// Write a JSON object on each line, not CSV
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    resources: Resources,
}

impl Arguments {
    /// Where to write, if not to stdout.
    fn file(&self) -> Option<&PathBuf> {
        self.output.as_ref().filter(|file| file.as_os_str() != "-")
    }
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let inputs = [(&*arguments.input.table, "input table"), (&*arguments.model, "model")];
    let Some(file) = arguments.file() else {
        return output::check_stdout(&inputs).and_then(|()| write(arguments, out));
    };
    let ending = file.extension().unwrap_or_default();
    let names =
        |formats: &str| formats.split(' ').any(|format| ending.eq_ignore_ascii_case(format));
    ensure!(
        !names(OTHER_FORMATS) && (arguments.json || !names(JSON_FORMATS)),
        "cannot save to {}: predictions are plain CSV, or JSON Lines under --json; end the name in \
         .csv or .jsonl to match, or pipe stdout to a program such as gzip",
        file.display()
    );
    output::check(file, &inputs)?;
    output::write(file, |out| write(arguments, out))
}

fn write(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let saved = Saved::load(&arguments.model)?;
    let (model, classes) = (&saved.model, saved.class_names());
    ensure!(
        !arguments.probabilities || !classes.is_empty(),
        "--probabilities needs a model of classes, and this one predicts numbers"
    );
    let reader =
        arguments.input.open(saved.column_names(), &arguments.resources, saved.needs_float64())?;
    let kept = input::columns(&reader, &arguments.keep)?;
    let mut header: Vec<String> = kept.iter().map(|&at| reader.name(at).into()).collect();
    let own = own_columns(&saved, if arguments.probabilities { &classes } else { &[] });
    append_distinct(&mut header, own);
    refuse_piped_table(arguments, &reader, &header)?;
    let request =
        Request { features: saved.find_features(&reader, &kept)?, kept, targets: Vec::new() };

    let style = match arguments.file() {
        _ if arguments.json => Style::Json,
        None if io::stdout().is_terminal() => Style::Terminal,
        _ => Style::Csv,
    };
    let mut sheet = Sheet::new(out, style, &header);
    let mut write_row = |rows: &Rows, row: usize, labels: &[u32], values: &[f64]| {
        rows.kept.iter().for_each(|column| sheet.text(&column[row]));
        classes.iter().zip(labels).for_each(|(names, &label)| sheet.text(&names[label as usize]));
        values.iter().for_each(|&value| sheet.number(value));
        sheet.end_row()?;
        // A program at the end of a pipe gets each batch as soon as it is done.
        let is_last = row + 1 == rows.features.rows;
        if is_last { sheet.flush() } else { Ok(()) }
    };
    let (options, width) = (arguments.resources.options(), model.width());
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

/// A pipe may be fed by the very file that is to be replaced. That file then has the table's columns,
/// and not just those of earlier predictions, which are in `header`.
fn refuse_piped_table(arguments: &Arguments, reader: &Reader, header: &[String]) -> Result<()> {
    let Some(file) = arguments.file().filter(|_| output::is_piped(&arguments.input.table)) else {
        return Ok(());
    };
    let names = |own: &Reader| {
        own.columns().into_iter().map(|at| own.name(at).to_owned()).collect::<Vec<_>>()
    };
    match arguments.input.open_another(file, &names(reader), &arguments.resources, false) {
        Ok(earlier) if earlier.find_all(&names(reader)).is_ok() && names(&earlier) != header => {
            Err(output::may_be_piped(file))
        }
        _ => Ok(()),
    }
}

/// A name for each output, and then for the probability of each of `classes`.
fn own_columns(saved: &Saved, classes: &[Vec<String>]) -> Vec<String> {
    let outputs = saved.model.outputs();
    let mut names: Vec<_> = (0..outputs).map(|output| saved.output_name(output)).collect();
    for (output, classes) in classes.iter().enumerate() {
        let lead = if outputs > 1 { saved.output_name(output) + "_" } else { String::new() };
        names.extend(classes.iter().map(|class| format!("{lead}probability_{class}")));
    }
    names
}

/// A kept column may be the target itself, and no two columns should share a name.
fn append_distinct(header: &mut Vec<String>, names: Vec<String>) {
    let kept: HashSet<String> = header.iter().cloned().collect();
    for mut name in names {
        while kept.contains(&name) {
            name.insert_str(0, "predicted_");
        }
        header.push(name);
    }
}
