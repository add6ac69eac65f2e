//! `woodlot fit`: from a table to a saved model.

mod columns;
mod parameters;
mod task;
mod warnings;
mod weights;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use woodlot_energy::Energy;
use woodlot_table::{Table, listed, quoted};
use woodlot_tree::{Dataset, Fit, Launch, Matrix, Metadata, Model, Options, Params, Progress};

use crate::input::{self, Input};
use crate::report::{self, count, line, lines};
use crate::resources::Resources;
use crate::saved::Saved;
use crate::scorer::Scorer;
use crate::show::summary;
use crate::{joules, note, output, warn};
use columns::Columns;
use parameters::Parameters;
use task::{Known, Task};

const TOP_FEATURES: usize = 10;

/// The most probabilities (rows times classes) held to compute a score: 4 GiB of them.
const MAX_SCORED_VALUES: usize = 1 << 29;

#[derive(Args)]
pub struct Arguments {
    /// The column to predict, or several; every other column is a feature
    #[arg(long, value_name = "COLUMN", required = true)]
    target: Vec<String>,
    /// Where to save the model
    #[arg(long, value_name = "MODEL")]
    output: PathBuf,
    /// Whether the target holds classes or amounts
    #[arg(long, default_value = "auto")]
    task: Task,
    /// Keep the trees and parameters of this forest, and grow more until there are --trees. Repeat
    /// its flags for columns and weights
    #[arg(long, value_name = "MODEL")]
    warm_start: Option<PathBuf>,
    /// Save the time of scoring the model on out-of-bag rows
    #[arg(long)]
    no_score: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    resources: Resources,
    /// Who launches a GPU's kernels: auto, host or device
    #[arg(long, default_value = "auto", help_heading = "Where to run")]
    launch: Launch,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let Arguments { input, output, parameters, .. } = arguments;
    ensure!(output.as_os_str() != "-", "a model is saved to a file; give --output its name");
    output::check(output, &[(&input.table, "input table")])?;
    let earlier = arguments.warm_start.as_deref().map(Model::load).transpose()?;
    let inherited = earlier.as_ref().map(Model::params);
    let task = parameters.check(arguments.task, inherited)?;

    let start = Instant::now();
    let (table, monotonic) = read_table(arguments, task)?;
    let read_seconds = start.elapsed().as_secs_f64();
    let Table { rows, skipped, cells, features, encodings, targets, mut weights, .. } = table;
    let mut warnings = warnings::of_columns(&features, &targets);

    let mut metadata = Metadata::default();
    metadata.feature_names = features.iter().map(|feature| feature.name.clone()).collect();
    metadata.output_names = targets.iter().map(|target| target.name.clone()).collect();
    metadata.columns = Some(encodings.to_json());
    let merges = warnings::of_merges(&targets);
    let (known, choice) = task.choose(targets)?;
    metadata.class_names = known.class_names().into();
    warnings.extend(merges.into_iter().filter(|_| !metadata.class_names.is_empty()));
    warnings.extend(warnings::of_classes(&metadata, rows));
    warnings.iter().for_each(warn);
    let mut params =
        parameters.params(&known, &metadata.output_names, rows, &mut weights, inherited)?;
    if !monotonic.is_empty() {
        params.monotonic = monotonic;
    }
    let data = known.dataset(Matrix::from_rows(&cells, features.len())?, weights.as_deref())?;
    if let (Some(earlier), Some(path)) = (&earlier, &arguments.warm_start) {
        follow(earlier, path, &metadata, &mut params)?;
    }

    let mut options = arguments.resources.options();
    options.launch = arguments.launch;
    let meter = joules::meter(options.device, &params, rows, features.len());
    let start = Instant::now();
    let Fit { mut model, device, notice, .. } = grow(&data, &params, options)?;
    let seconds = start.elapsed().as_secs_f64();
    let energy = meter.map(|meter| joules::parts(&meter.stop(), device)).unwrap_or_default();
    notice.into_iter().for_each(note);
    if let Some(earlier) = earlier {
        model = Model::joined(&[&earlier, &model])?;
    }
    model.metadata = metadata;
    // Save before printing, so that a closed pipe cannot cost the model.
    model.save(output)?;

    let saved = Saved { model, encodings };
    let (model, targets) = (&saved.model, &saved.model.metadata.output_names);
    let score = match arguments.no_score {
        true => Err("as asked"),
        false => out_of_bag(model, &data, &known, rows, &options)?,
    };
    if arguments.json {
        let mut all = summary::json(&saved, &features);
        (all["rows"], all["skipped_rows"]) = (json!(rows), json!(skipped));
        (all["read_seconds"], all["fit_seconds"]) = (json!(read_seconds), json!(seconds));
        (all["device"], all["warnings"]) = (json!(device.to_string()), json!(warnings));
        [all["gpu_joules"], all["cpu_joules"]] =
            energy.map(|part| json!(part.and_then(Energy::joules)));
        all["out_of_bag"] = json!(score.ok().map(|scorer| scorer.json(targets)));
        return Ok(report::json(out, &all)?);
    }
    let mut shape = vec![count(rows, "row"), count(model.features(), "feature")];
    match model.classes() {
        _ if targets.len() > 1 => shape.push(count(targets.len(), "target")),
        classes => shape.extend(classes.iter().map(|&own| count(own as usize, "class"))),
    }
    line(out, "Table", shape.join(", "))?;
    if skipped > 0 {
        line(out, "Skipped", format!("{} with no target", count(skipped, "row")))?;
    }
    lines(out, "Features", &summary::features(&saved, &features))?;
    line(out, "Task", choice)?;
    line(out, "Model", summary::size(model))?;
    line(out, "Device", device)?;
    line(out, "Time", format!("{read_seconds:.2} s to read, {seconds:.2} s to fit"))?;
    let spent = energy.iter().zip(["GPU", "CPU"]);
    let spent: Vec<_> =
        spent.filter_map(|(part, on)| Some(format!("{} on the {on}", (*part)?))).collect();
    if !spent.is_empty() {
        line(out, "Energy", spent.join(", "))?;
    }
    line(out, "Fingerprint", model.fingerprint())?;
    line(out, "Saved", output.display())?;
    match score {
        Ok(scorer) => lines(out, "Score", &scorer.lines("out-of-bag row", targets))?,
        Err(reason) => line(out, "Score", format!("none: {reason}"))?,
    }
    Ok(lines(out, "Importance", &summary::importances(&saved, TOP_FEATURES))?)
}

/// Returns the table, and its features' monotonic constraints.
fn read_table(arguments: &Arguments, task: Task) -> Result<(Table, Vec<i8>)> {
    let expected = input::possible_names(&arguments.target);
    let mut reader = arguments.input.open(&expected, &arguments.resources)?;
    let (plan, monotonic) = arguments.columns.plan(&reader, &arguments.target, task.asked())?;
    let bar = progress("Reading {spinner} {elapsed}")?;
    bar.enable_steady_tick(Duration::from_millis(200));
    let table = reader.learn(&plan)?;
    drop(bar);
    reader.notes().into_iter().for_each(note);
    for (at, &sign) in monotonic.iter().enumerate() {
        ensure!(
            sign == 0 || table.encodings.features[at].is_ordered(),
            "--increasing and --decreasing need a column with an order, and {} is text, which is \
             only sorted by its letters; write it as numbers in the order that you mean",
            quoted(&table.features[at].name)
        );
    }
    Ok((table, monotonic))
}

/// Makes `params` grow the trees that follow those of `earlier`, which was loaded from `path`.
fn follow(earlier: &Model, path: &Path, metadata: &Metadata, params: &mut Params) -> Result<()> {
    let (path, kept) = (path.display(), earlier.trees());
    let (Some(forest), Some(first)) = (&mut params.forest, &earlier.params().forest) else {
        bail!("--warm-start is for forests");
    };
    let targets = &earlier.metadata.output_names;
    ensure!(
        targets.is_empty() || *targets == metadata.output_names,
        "{path} predicts {}, and --warm-start needs the same --target",
        listed(targets)
    );
    ensure!(
        (params.splitter, forest.bootstrap, forest.max_samples)
            == (earlier.params().splitter, first.bootstrap, first.max_samples),
        "--warm-start keeps the --estimator, --bootstrap and --max-samples of {path}; leave them out"
    );
    ensure!(forest.trees > kept, "{path} has {} already; raise --trees", count(kept, "tree"));
    let known =
        |own: &Metadata| (own.feature_names.clone(), own.class_names.clone(), own.columns.clone());
    ensure!(
        known(&earlier.metadata) == known(metadata),
        "--warm-start needs a table with the columns, categories, dates and classes that {path} was \
         fitted on; repeat that fit's flags for columns"
    );
    (forest.first_tree, forest.trees) = (first.first_tree + kept, forest.trees - kept);
    Ok(())
}

/// Shown only if stderr is a terminal.
fn progress(template: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(template)?;
    Ok(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear))
}

fn grow(data: &Dataset, params: &Params, options: Options) -> Result<Fit> {
    let bar = progress("Growing {wide_bar} {pos}/{len} trees, {elapsed}")?;
    let monitor = |progress: Progress| {
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        true
    };
    let mut options = options;
    options.monitor = Some(&monitor);
    Ok(woodlot_tree::fit(data, params, &options)?)
}

/// Scores each row by the trees that never saw it, or says why that cannot be done.
fn out_of_bag<'a>(
    model: &'a Model,
    data: &Dataset,
    truth: &Known,
    rows: usize,
    options: &Options,
) -> Result<Result<Scorer<'a>, &'static str>> {
    if !model.params().forest.as_ref().is_some_and(|forest| forest.bootstrap) {
        return Ok(Err("with no bootstrap, no row is left out; run `woodlot score` on other rows"));
    }
    if !model.classes().is_empty() && rows.saturating_mul(model.width()) > MAX_SCORED_VALUES {
        return Ok(Err("there are too many classes to score on this many rows"));
    }
    let (predicted, mut scorer) =
        (model.predict_out_of_bag(data, options)?.values, Scorer::new(model));
    for (row, values) in
        predicted.chunks(model.width()).enumerate().filter(|row| !row.1[0].is_nan())
    {
        scorer.add(values, |output| truth.at(row * model.outputs() + output), 1.0);
    }
    Ok(if scorer.rows > 0 { Ok(scorer) } else { Err("every tree saw every row") })
}
