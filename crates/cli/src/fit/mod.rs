//! `woodlot fit`: from a table to a saved model.

mod boosting;
mod columns;
mod folds;
mod held_out;
mod out_of_bag;
mod parameters;
mod predictions;
mod report;
mod rows;
mod search;
mod task;
mod warm_start;
mod warnings;
mod weights;

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use woodlot_features::{Job, matrix};
use woodlot_table::{Table, quoted};
use woodlot_tree::{Dataset, Extras, Fit, Launch, Metadata, Model, Options};

use crate::answers::check_ending;
use crate::input::{self, Input};
use crate::report::{monitor_of, note, progress, warn};
use crate::resources::Resources;
use crate::saved::Saved;
use crate::{joules, output};
use boosting::Recipe;
use columns::Columns;
use folds::Folds;
use parameters::Parameters;
use report::Report;
use rows::Rows;
use search::{Candidate, Results, Search};
use task::Task;
use warm_start::Earlier;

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
    /// Save the time of what out-of-bag or held-out rows give: the score, and a forest's importances
    /// and intervals
    #[arg(long)]
    no_score: bool,
    /// Write CSV with each row's out-of-bag prediction, or with --cv that of the other folds
    #[arg(long, value_name = "FILE", visible_alias = "out-of-bag")]
    predictions: Option<PathBuf>,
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
    search: Search,
    #[command(flatten)]
    resources: Resources,
    /// Who launches a GPU's kernels: auto, host or device
    #[arg(long, default_value = "auto", help_heading = "Where to run")]
    launch: Launch,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    check_files(arguments)?;
    let earlier = arguments.warm_start.as_deref().map(Earlier::load).transpose()?;
    let kept = earlier.as_ref().map(|earlier| &earlier.saved.model);
    let candidates = arguments.search.candidates(&arguments.parameters)?;
    let task =
        candidates.iter().try_fold(arguments.task, |task, own| own.parameters.check(task, kept))?;
    let mut options = arguments.resources.options();
    options.launch = arguments.launch;

    let start = Instant::now();
    let (table, monotonic, categorical) =
        read_table(arguments, &candidates, task, earlier.as_ref())?;
    let mut seconds = [start.elapsed().as_secs_f64(), 0.0, 0.0];
    let Table {
        features: cells, skipped, summaries: features, encodings, targets, weights, ..
    } = table;
    let mut warnings = warnings::of_columns(&features, &targets);
    let mut metadata = Metadata::default();
    metadata.output_names = targets.iter().map(|target| target.name.clone()).collect();
    let (truth, task) = task.choose(targets)?;
    metadata.class_names = truth.class_names().into();
    warnings.extend(warnings::of_classes(&metadata, cells.rows));
    warnings.iter().for_each(warn);
    let names = features.iter().map(|feature| feature.name.clone()).collect();
    let targets = metadata.output_names.clone();
    let rows = Rows { cells, encodings, truth, weights, names, targets, monotonic, categorical };

    let start = Instant::now();
    let (folds, mut predicted) = cross_validate(arguments, &rows, &candidates, &options)?;
    seconds[1] = start.elapsed().as_secs_f64();
    let best = folds.as_ref().map_or(&candidates[0], Results::best);
    let (mut recipe, weights) = rows.recipe(&best.parameters, kept)?;
    if let Some(earlier) = &earlier {
        earlier.follow(&metadata, &mut recipe)?;
    }
    let params = recipe.as_cart();
    let bootstraps = matches!(recipe, Recipe::Cart(_))
        && params.forest.as_ref().is_some_and(|own| own.bootstrap);
    ensure!(
        arguments.predictions.is_none() || folds.is_some() || bootstraps && !arguments.no_score,
        "--predictions needs --cv, or the out-of-bag score of a forest with bootstrap"
    );

    let Rows { mut cells, mut encodings, truth, names, .. } = rows;
    let meter = joules::meter(options.device, &params, cells.rows, names.len());
    let start = Instant::now();
    let job = Job { y: truth.y(), weights: weights.as_deref() };
    match kept {
        Some(_) => woodlot_features::repeat(&mut cells, &encodings, job)?,
        None => woodlot_features::choose(&mut cells, &mut encodings, job, &params, &options)?,
    }
    (metadata.feature_names, metadata.columns) =
        (encodings.names(&names), Some(encodings.to_json()));
    let data = job.dataset(matrix(&cells)?)?;
    recipe.suit(&cells, &names)?;
    let Fit { mut model, device, notice, .. } = grow(&data, &recipe, kept, options)?;
    seconds[2] = start.elapsed().as_secs_f64();
    let energy = meter.map(|meter| joules::parts(&meter.stop(), device)).unwrap_or_default();
    notice.into_iter().for_each(note);
    model.metadata = metadata;

    let mut saved = Saved { model, encodings };
    let out_of_bag = match recipe {
        _ if arguments.no_score => Ok(Err("as asked")),
        Recipe::Cart(_) => out_of_bag::study(&mut saved, kept, (&data, &truth), &options),
        Recipe::Booster(_) => {
            Ok(Err("the earlier rounds may have seen any row; run `woodlot score` on new rows"))
        }
    };
    // Saved before any error or printing, so that neither can cost the model.
    saved.model.save(&arguments.output)?;
    let score = match out_of_bag? {
        Ok(values) => {
            let (scorer, warning) = out_of_bag::score(&saved.model, &values, &truth);
            warnings.extend(warning.inspect(|warning| warn(warning)));
            predicted.get_or_insert(values);
            Ok(scorer)
        }
        Err(_) if saved.model.rounds() > 0 && kept.is_none() && !arguments.no_score => {
            held_out::score(&saved.model, (&data, &cells, &truth), &options, |data, params| {
                grow(data, &Recipe::Booster(params.clone()), None, options)
            })?
        }
        Err(reason) => Err(reason),
    };
    match (&arguments.predictions, predicted, &score) {
        (Some(file), Some(values), _) => {
            predictions::write(file, &saved, &truth, &values, &skipped)?
        }
        (Some(_), _, Err(reason)) => {
            bail!("the model is saved, but has no --predictions: {reason}")
        }
        _ => {}
    }
    let (saved, output, features) = (&saved, &*arguments.output, &features[..]);
    let (rows, skipped) = (cells.rows, skipped.len());
    let report = Report {
        saved,
        output,
        features,
        rows,
        skipped,
        task,
        device,
        seconds,
        energy,
        warnings,
        score,
        folds,
    };
    if arguments.json { report.json(out) } else { report.text(out) }
}

/// Fails now for an output that would fail after the work, or destroy an input.
fn check_files(Arguments { input, output, predictions, warm_start, .. }: &Arguments) -> Result<()> {
    ensure!(output.as_os_str() != "-", "a model is saved to a file; give --output its name");
    let mut files = vec![(&*input.table, "input table")];
    output::check(output, &files)?;
    files.push((output, "model"));
    let has_content = |file: &PathBuf| file.metadata().is_ok_and(|own| own.len() > 0);
    if output::is_piped(&input.table) && has_content(output) && !Model::is_in(output) {
        return Err(output::may_be_piped(output));
    }
    if let Some(file) = predictions {
        ensure!(file.as_os_str() != "-", "the report goes to stdout; give --predictions a file");
        check_ending(file, false)?;
        let others = warm_start.iter().map(|earlier| (&**earlier, "model"));
        output::check(file, &Vec::from_iter(files.iter().copied().chain(others)))?;
        ensure!(
            woodlot_file::check(file)? != woodlot_file::check(output)?,
            "--predictions and --output name the same file"
        );
        ensure!(
            !(output::is_piped(&input.table) && has_content(file)),
            "{} may be the input table; give --predictions another name, or remove the file first",
            file.display()
        );
        files.push((file, "predictions"));
    }
    output::check_stdout(&files)
}

/// Under `--cv` or `--search`: how the candidates did, and any `--predictions` of the best.
fn cross_validate<'a>(
    arguments: &Arguments,
    rows: &Rows,
    candidates: &'a [Candidate],
    options: &Options,
) -> Result<(Option<Results<'a>>, Option<Vec<f64>>)> {
    let Some(folds) = arguments.search.folds() else { return Ok((None, None)) };
    let classes = rows.truth.class_names();
    let (measure, folds) =
        (arguments.search.measure(!classes.is_empty())?, Folds::new(rows, folds)?);
    let width = classes.iter().map(Vec::len).sum::<usize>().max(rows.targets.len());
    let length =
        arguments.predictions.as_ref().map_or(0, |_| rows.cells.rows.saturating_mul(width));
    let mut predicted = woodlot_memory::filled(f64::NAN, length)?;
    let mut keep = |row: usize, values: &[f64]| {
        predicted
            .chunks_mut(width)
            .nth(row)
            .into_iter()
            .for_each(|own| own.copy_from_slice(values));
    };
    let results =
        Results::new(measure, candidates, folds.score(candidates, measure, options, &mut keep)?)?;
    if length > 0 && candidates.len() > 1 {
        folds.score(std::slice::from_ref(results.best()), measure, options, &mut keep)?;
    }
    Ok((Some(results), (length > 0).then_some(predicted)))
}

/// Returns the table, its features' monotonic constraints, and those that get subset splits.
fn read_table(
    arguments: &Arguments,
    candidates: &[Candidate],
    task: Task,
    earlier: Option<&Earlier>,
) -> Result<(Table, Vec<i8>, Vec<u32>)> {
    let expected = input::possible_names(&arguments.target);
    let booster =
        |own: &Candidate| own.parameters.booster(false, earlier.map(|own| &own.saved.model));
    let boosters: Vec<_> = candidates.iter().map(booster).collect::<Result<_>>()?;
    let any = |has_bins| boosters.iter().flatten().any(|own| own.histogram.is_some() == has_bins);
    let mut reader = arguments.input.open(&expected, &arguments.resources, any(true))?;
    let (mut plan, mut monotonic) =
        arguments.columns.plan(&reader, &arguments.target, task.asked())?;
    earlier.map(|earlier| earlier.adopt(&reader, &mut plan, &mut monotonic)).transpose()?;
    ensure!(
        !any(false) || monotonic.iter().all(|&sign| sign == 0),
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
    let monitor = monitor_of(bar);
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
