//! `woodlot predict`: a line of CSV for each row of a table.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use woodlot_table::Reader;
use woodlot_tree::{Device, Matrix, Model, Options};

use crate::input::Input;
use crate::note;
use crate::report::count;

/// The most features and predicted values held at once.
const BATCH_CELLS: usize = 1 << 24;

#[derive(Args)]
pub struct Arguments {
    /// A model saved by `woodlot fit`, or from Python or Rust
    model: PathBuf,
    #[command(flatten)]
    input: Input,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: Device,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let model = Model::load(&arguments.model)?;
    let mut reader = arguments.input.open(&model.metadata.feature_names)?;
    let features = find_features(&model, &reader, &arguments.input)?;
    let mut options = Options::default();
    options.device = arguments.device;

    let mut writer = csv::Writer::from_writer(out);
    // The header waits for the first batch, so that most errors leave stdout empty.
    let mut header = Some(output_names(&model));
    let batch_rows = (BATCH_CELLS / (model.features() + model.width())).max(1);
    loop {
        let table = reader.read(&features, &[], batch_rows)?;
        let mut values = Vec::new();
        if table.rows() > 0 {
            let x = Matrix::from_rows(&table.cells, features.len())?;
            let prediction = model.predict(&x, &options)?;
            prediction.notice.into_iter().for_each(note);
            values = prediction.values;
        }
        if let Some(names) = header.take() {
            write_row(&mut writer, names)?;
        }
        write_predictions(&mut writer, &model, &values)?;
        if table.rows() < batch_rows {
            break;
        }
    }
    writer.flush()?;
    reader.notes().into_iter().for_each(note);
    Ok(())
}

/// The table's column for each of the model's features.
fn find_features(model: &Model, reader: &Reader, input: &Input) -> Result<Vec<usize>> {
    if !model.metadata.feature_names.is_empty() {
        return Ok(reader.find(&model.metadata.feature_names)?);
    }
    let columns = reader.columns();
    ensure!(
        columns.len() == model.features(),
        "{} has {}, but the model has no feature names and so takes exactly {}, in the order it \
         was fitted on",
        input.table.display(),
        count(columns.len(), "named column"),
        model.features()
    );
    Ok(columns)
}

fn output_names(model: &Model) -> Vec<String> {
    let name = |output| match model.metadata.output_names.get(output) {
        Some(name) => as_text(String::as_str(name)),
        None if model.outputs() == 1 => "prediction".into(),
        None => format!("prediction_{}", output + 1),
    };
    (0..model.outputs()).map(name).collect()
}

fn write_predictions(
    writer: &mut csv::Writer<impl Write>,
    model: &Model,
    values: &[f64],
) -> io::Result<()> {
    if model.classes().is_empty() {
        // The shortest digits that read back as the same number.
        let digits = |value: &f64| format!("{value:?}");
        let mut rows = values.chunks(model.outputs());
        return rows.try_for_each(|row| write_row(writer, row.iter().map(digits)));
    }
    let name = |(output, &label): (usize, &u32)| match model.metadata.class_names.get(output) {
        Some(names) => as_text(&names[label as usize]),
        None => label.to_string(),
    };
    let labels = model.most_likely(values);
    let mut rows = labels.chunks(model.outputs());
    rows.try_for_each(|row| write_row(writer, row.iter().enumerate().map(name)))
}

fn write_row(
    writer: &mut csv::Writer<impl Write>,
    cells: impl IntoIterator<Item = String>,
) -> io::Result<()> {
    // The csv crate's own conversion would hide that a pipe was closed.
    writer.write_record(cells).map_err(|error| match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    })
}

/// Puts an apostrophe before a name that a spreadsheet would run as a formula.
fn as_text(name: &str) -> String {
    let is_formula = name.trim_start().starts_with(['=', '+', '-', '@']) && name.len() > 1;
    let is_number = name.parse::<f64>().is_ok_and(f64::is_finite);
    if is_formula && !is_number { format!("'{name}") } else { name.into() }
}
