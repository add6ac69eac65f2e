//! What a forest's out-of-bag rows give: a score, the columns' importances, and intervals.

use anyhow::Result;
use woodlot_table::{listed, quoted};
use woodlot_tree::{Dataset, Model, Options, Quantiles};

use super::task::Targets;
use crate::report::{monitor_of, progress};
use crate::saved::Saved;
use crate::scorer::Scorer;

/// The most probabilities (rows times classes) held to compute a score: 4 GiB of them.
pub const MAX_SCORED_VALUES: usize = 1 << 29;

/// Gives the model its importances and any intervals, and returns each row's prediction, or why there
/// are none. The model has the trees of an `earlier` one too.
pub fn study(
    saved: &mut Saved,
    earlier: Option<&Model>,
    (data, truth): (&Dataset, &Targets),
    options: &Options,
) -> Result<Result<Vec<f64>, &'static str>> {
    let monitor = monitor_of(progress("Scoring out-of-bag rows {spinner} {elapsed}"));
    let mut options = *options;
    options.monitor = Some(&monitor);
    let (model, options) = (&saved.model, &options);
    if !model.params().forest.as_ref().is_some_and(|forest| forest.bootstrap) {
        return Ok(Err("with no bootstrap, no row is left out; run `woodlot score` on other rows"));
    } else if !model.classes().is_empty()
        && truth.cells().saturating_mul(model.width()) / model.outputs() > MAX_SCORED_VALUES
    {
        return Ok(Err("there are too many classes to score on this many rows"));
    } else if !earlier.map_or(Ok(true), |earlier| earlier.was_grown_on(data, options))? {
        return Ok(Err(
            "the earlier trees were grown on other rows, or in another order; run `woodlot score` on new rows",
        ));
    }
    let predicted = model.predict_out_of_bag(data, options)?.values;
    if predicted.iter().all(|value| value.is_nan()) {
        return Ok(Err("every tree saw every row"));
    }
    let falls = model.out_of_bag_importances(data, &saved.sources(), options)?;
    let scored = || falls.chunks(saved.columns()).filter(|own| !own[0].is_nan());
    let trees = scored().count().max(1) as f64;
    let mean = |column: usize| scored().map(|own| own[column]).sum::<f64>() / trees;
    let importances = Vec::from_iter((0..saved.columns()).map(mean));
    if Quantiles::suit(model) {
        saved.model = Quantiles::new(model, data, options)?.to_model()?;
    }
    saved.keep_permutation_importances(&importances);
    Ok(Ok(predicted))
}

/// The score of the rows that have a prediction, and a warning if it says nothing of some classes.
pub fn score<'a>(
    model: &'a Model,
    predicted: &[f64],
    truth: &Targets,
) -> (Scorer<'a>, Option<String>) {
    let mut scorer = Scorer::new(model);
    let mut are_scored: Vec<_> =
        truth.class_names().iter().map(|own| vec![false; own.len()]).collect();
    for (row, values) in
        predicted.chunks(model.width()).enumerate().filter(|row| !row.1[0].is_nan())
    {
        let truth = |output| truth.at(row * model.outputs() + output);
        scorer.add(values, truth, 1.0);
        are_scored
            .iter_mut()
            .enumerate()
            .for_each(|(output, own)| own[truth(output) as usize] = true);
    }
    let mut targets = truth.class_names().iter().zip(&are_scored).zip(&model.metadata.output_names);
    let warning = targets.find_map(|((names, are_scored), target)| {
        let unscored: Vec<_> =
            names.iter().zip(are_scored).filter(|own| !own.1).map(|own| own.0).collect();
        (!unscored.is_empty()).then(|| format!(
            "the score leaves out every row whose {} is {}, as all trees drew those; run `woodlot \
             score` on other rows",
            quoted(target),
            listed(&unscored)
        ))
    });
    (scorer, warning)
}
