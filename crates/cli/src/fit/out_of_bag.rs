//! Scores each row of a fit by the trees that never saw it.

use anyhow::Result;
use woodlot_table::{listed, quoted};
use woodlot_tree::{Dataset, Model, Options};

use super::task::Targets;
use crate::scorer::Scorer;

/// The most probabilities (rows times classes) held to compute a score: 4 GiB of them.
pub const MAX_SCORED_VALUES: usize = 1 << 29;

pub struct OutOfBag<'a> {
    pub scorer: Scorer<'a>,
    /// Which classes the score says nothing of, if any.
    pub warning: Option<String>,
}

/// The score of `model`, which has the trees of an `earlier` one too, or why it has none.
pub fn score<'a>(
    model: &'a Model,
    earlier: Option<&Model>,
    data: &Dataset,
    truth: &Targets,
    options: &Options,
) -> Result<Result<OutOfBag<'a>, &'static str>> {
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
    let (predicted, mut scorer) =
        (model.predict_out_of_bag(data, options)?.values, Scorer::new(model));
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
    Ok(if scorer.rows > 0 {
        Ok(OutOfBag { scorer, warning })
    } else {
        Err("every tree saw every row")
    })
}
