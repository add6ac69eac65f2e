//! `woodlot fit`: from a table to a saved model.

mod boosting;
mod columns;
mod held_out;
mod out_of_bag;
mod parameters;
mod task;
mod warm_start;
mod warnings;
mod weights;

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use woodlot_energy::Energy;
use woodlot_features::{Job, matrix};
use woodlot_table::{Table, quoted};
use woodlot_tree::{Dataset, Extras, Fit, Launch, Metadata, Model, Options};

use crate::input::{self, Input};
use crate::report::{self, count, line, lines, note, progress, warn};
use crate::resources::Resources;
use crate::saved::Saved;
use crate::show::summary;
use crate::{joules, output};
use boosting::Recipe;
use columns::Columns;
use parameters::Parameters;
use task::Task;
use warm_start::Earlier;

const TOP_FEATURES: usize = 10;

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
    /// Keep the trees and parameters of this forest or booster, and grow more until there are
    /// --trees. Repeat its flags for columns and weights
    #[arg(long, value_name = "MODEL")]
    warm_start: Option<PathBuf>,
    /// Save the time of scoring the model on out-of-bag or held-out rows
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
    output::check_stdout(&[(&input.table, "input table"), (output, "model")])?;
    if output::is_piped(&input.table)
        && output.metadata().is_ok_and(|own| own.len() > 0)
        && !Model::is_in(output)
    {
        return Err(output::may_be_piped(output));
    }
    let earlier = arguments.warm_start.as_deref().map(Earlier::load).transpose()?;
    let kept = earlier.as_ref().map(|earlier| &earlier.saved.model);
    let task = parameters.check(arguments.task, kept)?;

    let start = Instant::now();
    let (table, monotonic, categorical) = read_table(arguments, task, earlier.as_ref())?;
    let read_seconds = start.elapsed().as_secs_f64();
    let Table {
        features: mut cells,
        skipped,
        summaries: features,
        mut encodings,
        targets,
        mut weights,
        ..
    } = table;
    let rows = cells.rows;
    let mut warnings = warnings::of_columns(&features, &targets);

    let mut metadata = Metadata::default();
    metadata.output_names = targets.iter().map(|target| target.name.clone()).collect();
    let (truth, choice) = task.choose(targets)?;
    metadata.class_names = truth.class_names().into();
    warnings.extend(warnings::of_classes(&metadata, rows));
    warnings.iter().for_each(warn);
    let mut recipe = parameters.recipe(&truth, &metadata.output_names, rows, &mut weights, kept)?;
    if !monotonic.is_empty() {
        recipe.tree().monotonic = monotonic;
    }
    recipe.tree().categorical = categorical;
    if let Some(earlier) = &earlier {
        earlier.follow(&metadata, &mut recipe)?;
    }
    let params = recipe.as_cart();

    let mut options = arguments.resources.options();
    options.launch = arguments.launch;
    let meter = joules::meter(options.device, &params, rows, features.len());
    let start = Instant::now();
    let job = Job { y: truth.y(), weights: weights.as_deref() };
    match kept {
        Some(_) => woodlot_features::repeat(&mut cells, &encodings, job)?,
        None => woodlot_features::choose(&mut cells, &mut encodings, job, &params, &options)?,
    }
    if !params.monotonic.is_empty() {
        recipe.tree().monotonic.resize(encodings.width(), 0);
    }
    let names: Vec<_> = features.iter().map(|feature| feature.name.clone()).collect();
    (metadata.feature_names, metadata.columns) =
        (encodings.names(&names), Some(encodings.to_json()));
    let data = job.dataset(matrix(&cells)?)?;
    recipe.check_categories(&cells, &names)?;
    let Fit { mut model, device, notice, .. } = grow(&data, &recipe, kept, options)?;
    let seconds = start.elapsed().as_secs_f64();
    let energy = meter.map(|meter| joules::parts(&meter.stop(), device)).unwrap_or_default();
    notice.into_iter().for_each(note);
    model.metadata = metadata;
    // Save before printing, so that a closed pipe cannot cost the model.
    model.save(output)?;

    let saved = Saved { model, encodings };
    let (model, targets) = (&saved.model, &saved.model.metadata.output_names);
    let score = match (&recipe, kept) {
        _ if arguments.no_score => Err("as asked"),
        (Recipe::Booster(_), Some(_)) => {
            Err("the earlier rounds may have seen any row; run `woodlot score` on new rows")
        }
        (Recipe::Booster(_), None) => {
            held_out::score(model, (&data, &cells, &truth), &options, |data, params| {
                grow(data, &Recipe::Booster(params.clone()), None, options)
            })?
        }
        (Recipe::Cart(_), _) => {
            out_of_bag::score(model, kept, &data, &truth, &options)?.map(|own| {
                warnings.extend(own.warning.inspect(|warning| warn(warning)));
                own.scorer
            })
        }
    };
    let (scored_key, scored_rows) = match recipe {
        Recipe::Cart(_) => ("out_of_bag", "out-of-bag row"),
        Recipe::Booster(_) => ("held_out", "held-out row"),
    };
    if arguments.json {
        let mut all = summary::json(&saved, &features);
        (all["rows"], all["skipped_rows"]) = (json!(rows), json!(skipped));
        (all["read_seconds"], all["fit_seconds"]) = (json!(read_seconds), json!(seconds));
        (all["device"], all["warnings"]) = (json!(device.to_string()), json!(warnings));
        [all["gpu_joules"], all["cpu_joules"]] =
            energy.map(|part| json!(part.and_then(Energy::joules)));
        all[scored_key] = json!(score.ok().map(|scorer| scorer.json(targets)));
        return Ok(report::json(out, &all)?);
    }
    let mut shape = vec![count(rows, "row"), count(saved.columns(), "feature")];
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
        Ok(scorer) => lines(out, "Score", &scorer.lines(scored_rows, targets))?,
        Err(reason) => line(out, "Score", format!("none: {reason}"))?,
    }
    Ok(lines(out, "Importance", &summary::importances(&saved, TOP_FEATURES))?)
}

/// Returns the table, its features' monotonic constraints, and those that get subset splits.
fn read_table(
    arguments: &Arguments,
    task: Task,
    earlier: Option<&Earlier>,
) -> Result<(Table, Vec<i8>, Vec<u32>)> {
    let expected = input::possible_names(&arguments.target);
    let booster = arguments.parameters.booster(false, earlier.map(|own| &own.saved.model))?;
    let has_bins = booster.as_ref().is_some_and(|own| own.histogram.is_some());
    let mut reader = arguments.input.open(&expected, &arguments.resources, has_bins)?;
    let (mut plan, mut monotonic) =
        arguments.columns.plan(&reader, &arguments.target, task.asked())?;
    earlier.map(|earlier| earlier.adopt(&reader, &mut plan, &mut monotonic)).transpose()?;
    ensure!(
        booster.is_none() || has_bins || monotonic.iter().all(|&sign| sign == 0),
        "exact-boosting has no --increasing or --decreasing; use --estimator boosting"
    );
    let bar = progress("Reading {spinner} {elapsed}");
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    let table = reader.learn(&plan)?;
    drop(bar);
    reader.notes().into_iter().for_each(note);
    for (at, &sign) in monotonic.iter().enumerate() {
        ensure!(
            sign == 0 || table.encodings.features[at].is_ordered(),
            "--increasing and --decreasing need a column with an order, and {} is text, which is \
             only sorted by its letters; write it as numbers in the order that you mean",
            quoted(&table.summaries[at].name)
        );
    }
    let features = plan.features.iter().zip(0..);
    let categorical = features.filter(|((at, _), _)| plan.categorical.contains(at));
    Ok((table, monotonic, categorical.map(|own| own.1).collect()))
}

/// The result has the trees of the `earlier` model too.
fn grow(
    data: &Dataset,
    recipe: &Recipe,
    earlier: Option<&Model>,
    options: Options,
) -> woodlot_tree::Result<Fit> {
    let bar = progress(match recipe {
        Recipe::Cart(_) => "Growing {wide_bar} {pos}/{len} trees, {elapsed}",
        Recipe::Booster(_) => "Boosting {wide_bar} {pos}/{len} rounds, {elapsed}{msg}",
    });
    let monitor = report::monitor_of(bar);
    let (mut options, mut extras) = (options, Extras::default());
    options.monitor = Some(&monitor);
    extras.earlier = earlier;
    let mut fit = match recipe {
        Recipe::Booster(params) => {
            return woodlot_tree::boost_with(data, params, &extras, &options);
        }
        Recipe::Cart(params) => woodlot_tree::fit(data, params, &options)?,
    };
    if let Some(earlier) = earlier {
        fit.model = Model::joined(&[earlier, &fit.model])?;
    }
    Ok(fit)
}
