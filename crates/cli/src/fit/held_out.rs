//! Scores a booster on rows that it never learned from.

use anyhow::Result;
use woodlot_features::matrix;
use woodlot_table::Features;
use woodlot_tree::{BoostParams, Dataset, Error, Fit, Model, Options, held_out};

use super::boosting::VALIDATION_FRACTION;
use super::out_of_bag::MAX_SCORED_VALUES;
use super::task::Targets;
use crate::scorer::Scorer;

/// The score of `model` on the rows that it held out, or why it has none. If it learned from all
/// rows, `train` makes its twin that holds some out, and the score is the twin's.
pub fn score<'a>(
    model: &'a Model,
    (data, cells, truth): (&Dataset, &Features, &Targets),
    options: &Options,
    train: impl Fn(&Dataset, &BoostParams) -> woodlot_tree::Result<Fit>,
) -> Result<Result<Scorer<'a>, &'static str>> {
    let Some(params) = model.boost_params() else { return Ok(Err("it is not a booster")) };
    let labels = if let Targets::Labels { labels, .. } = truth { &labels[..] } else { &[] };
    let fraction = params.validation_fraction.unwrap_or(VALIDATION_FRACTION);
    let too_few = Ok(Err("there are too few rows to hold some out"));
    let Ok(marks) = held_out(cells.rows, labels, fraction, params.tree.seed) else {
        return too_few;
    };
    let rows: Vec<usize> = (0..cells.rows).filter(|&row| marks[row]).collect();
    if rows.len().saturating_mul(model.width()) > MAX_SCORED_VALUES {
        return Ok(Err("there are too many classes to score on this many rows"));
    }
    let mut scored = model.clone();
    if params.validation_fraction.is_none() {
        let mut params = params.clone();
        params.validation_fraction = Some(fraction);
        scored = match train(data, &params) {
            Err(Error::Invalid(_)) => return too_few,
            twin => twin?.model,
        };
    }
    let predicted = scored.predict(&matrix(&cells.part(rows.iter().copied()))?, options)?.values;
    let mut scorer = Scorer::new(model);
    for (&row, values) in rows.iter().zip(predicted.chunks(model.width())) {
        scorer.add(values, |_| truth.at(row), 1.0);
    }
    Ok(Ok(scorer))
}
