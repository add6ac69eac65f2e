//! `woodlot fit`: from a table to a saved forest.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use woodlot_table::Table;
use woodlot_tree::{Dataset, Device, Fit, Matrix, Options, Params, Progress};

use crate::input::Input;
use crate::note;
use crate::report::{self, count, line};
use crate::task::{Known, Task};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The column to predict; every other column is a feature
    #[arg(long, value_name = "COLUMN")]
    target: String,
    /// Where to save the model
    #[arg(long, value_name = "MODEL")]
    output: PathBuf,
    /// Whether the target holds classes or amounts
    #[arg(long, default_value = "auto")]
    task: Task,
    /// The number of trees
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    trees: u32,
    /// Fixes every random draw: the same table and seed give the same model on any device
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: Device,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let Arguments { input, output, .. } = arguments;
    check_output(output, &input.table)
        .map_err(|cause| anyhow!("cannot save the model to {}: {cause}", output.display()))?;

    let mut table = read_table(arguments)?;
    let column = table.kept.remove(0);
    let target = arguments.task.read(&column)?;
    let rows = table.rows();
    table.retain_rows(&target.present);
    ensure!(
        table.rows() > 0,
        "{}: no row has a value in the column {:?}",
        input.table.display(),
        column.name()
    );
    let data = target.known.dataset(Matrix::from_rows(&table.cells, table.features.len())?)?;

    let mut params = Params::random_forest(target.known.criterion(), arguments.trees as usize);
    params.seed = arguments.seed;
    let start = Instant::now();
    let Fit { mut model, device, notice, .. } = grow(&data, &params, arguments.device)?;
    let seconds = start.elapsed().as_secs_f64();
    notice.into_iter().for_each(note);

    model.metadata.feature_names = table.features.clone();
    model.metadata.output_names = vec![column.name().into()];
    let mut shape = [count(table.rows(), "row"), count(model.features(), "feature")].join(", ");
    if let Known::Labels { names, .. } = &target.known {
        model.metadata.class_names = vec![names.clone()];
        shape += &format!(", {}", count(names.len(), "class"));
    }
    // Save before printing, so that a closed pipe cannot cost the model.
    model.save(output)?;

    line(out, "Table", shape)?;
    if rows > table.rows() {
        line(out, "Skipped", format!("{} with no target", count(rows - table.rows(), "row")))?;
    }
    line(out, "Task", &target.choice)?;
    line(out, "Device", device)?;
    line(out, "Time", format!("{seconds:.2} s"))?;
    line(out, "Forest", [count(model.trees(), "tree"), count(model.nodes(), "node")].join(", "))?;
    line(out, "Fingerprint", model.fingerprint())?;
    line(out, "Saved", output.display())?;
    line(out, "Score", report::out_of_bag_score(&model, &data, &target.known)?)?;
    report::top_features(out, &model)
}

/// Fails now for an output that would fail, or destroy the table, after the fit.
fn check_output(output: &Path, table: &Path) -> Result<()> {
    let output = output.canonicalize().or_else(|_| std::path::absolute(output))?;
    ensure!(
        table.canonicalize().ok().as_ref() != Some(&output),
        "that is the input table; give --output another name"
    );
    if let Ok(earlier) = output.metadata() {
        ensure!(earlier.is_file(), "it is not a plain file; give --output a file's name");
        ensure!(!earlier.permissions().readonly(), "the file is read-only");
    }
    let folder = output.parent().unwrap_or(&output);
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    let named_as_folder = output.to_string_lossy().ends_with(std::path::is_separator);
    ensure!(!named_as_folder, "that names a folder; give --output a file's name");
    tempfile::tempfile_in(folder)?;
    Ok(())
}

/// Reads every named column as a feature, but for the target, which is kept as it was written.
fn read_table(Arguments { input, target, .. }: &Arguments) -> Result<Table> {
    let target = std::slice::from_ref(target);
    let mut reader = input.open(target)?;
    let kept = reader.find(target)?;
    // Looking the features up as `predict` will refuses a name that two columns share.
    let mut features = reader.find(&reader.names())?;
    features.retain(|column| !kept.contains(column));
    let path = input.table.display();
    ensure!(!features.is_empty(), "{path} has no column besides the target to learn from");
    let table = reader.read(&features, &kept, usize::MAX)?;
    ensure!(table.rows() > 0, "{path} has no rows under its header");
    reader.notes().into_iter().for_each(note);
    Ok(table)
}

/// Fits, with a progress bar if stderr is a terminal.
fn grow(data: &Dataset, params: &Params, device: Device) -> Result<Fit> {
    let style = ProgressStyle::with_template("Growing {wide_bar} {pos}/{len} trees, {elapsed}")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let monitor = |progress: Progress| {
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        true
    };
    let mut options = Options::default();
    options.device = device;
    options.monitor = Some(&monitor);
    Ok(woodlot_tree::fit(data, params, &options)?)
}
