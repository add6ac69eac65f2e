//! The loop over the rounds, which keeps the history and knows when to stop.

use std::sync::Arc;

use super::job::Job;
use super::params::BoostParams;
use super::record::{History, Record};
use crate::error::{Error, Result};
use crate::model::{Model, Schema, Sum, Tree};
use crate::runtime::threads::Workers;

/// Mean losses, as in [`History`].
#[derive(Clone, Copy, Default)]
pub(super) struct Losses {
    pub training: Option<f64>,
    pub validation: Option<f64>,
    pub out_of_bag: Option<f64>,
}

pub(super) trait Trainer {
    /// The losses before the first round.
    fn begin(&mut self, workers: &Workers) -> Result<Losses>;

    /// Grows a tree for each score and adds it. Returns them, and the losses afterwards.
    fn boost(&mut self, round: usize, workers: &Workers) -> Result<(Vec<Tree>, Losses)>;
}

/// What a trainer is run by.
pub(super) struct Rounds<'a> {
    pub job: &'a Job<'a>,
    pub workers: &'a Workers<'a>,
    pub after_round: Option<&'a dyn Fn(&Model) -> bool>,
}

pub(super) fn diverged(round: usize) -> Error {
    Error::Invalid(format!(
        "the scores grew without bound in round {}; lower learning_rate, or scale the target",
        round + 1
    ))
}

impl Rounds<'_> {
    pub fn run(&self, trainer: &mut dyn Trainer, sum: &Sum) -> Result<Model> {
        let Self { job, workers, after_round } = *self;
        let schema = Schema::of_one_number(job.data.x.features());
        let model = |trees: Vec<Arc<Tree>>, history: History| {
            let record = Arc::new(Record { params: job.params.clone(), history });
            Model { sum: Some(sum.clone()), ..Model::new(schema.clone(), record, trees) }
        };
        let mut trees = job.earlier.map_or(Vec::new(), |earlier| earlier.trees.clone());
        let mut history = job.earlier.and_then(Model::history).cloned().unwrap_or_default();
        for (list, loss) in series(&mut history, trainer.begin(workers)?) {
            match loss {
                Some(loss) if list.is_empty() => list.push(loss),
                Some(_) => {}
                None => list.clear(),
            }
        }
        workers.control.advance(job.first_round());
        for round in job.first_round()..job.params.rounds {
            let (grown, losses) = trainer.boost(round, workers)?;
            let mut nodes = grown.iter().flat_map(|tree| &tree.as_leaves);
            if nodes.any(|node| !node.value.is_finite()) {
                return Err(diverged(round));
            }
            trees.extend(grown.into_iter().map(Arc::new));
            series(&mut history, losses).for_each(|(list, loss)| list.extend(loss));
            workers.validation_loss.set(losses.validation);
            workers.control.advance(1);
            workers.serve_monitor()?;
            let goes_on = after_round.is_none_or(|ask| ask(&model(trees.clone(), history.clone())));
            if !goes_on || has_stalled(job.params, &history) {
                break;
            }
        }
        Ok(model(trees, history))
    }
}

/// Each list with its loss, which is made finite so that a file can hold it.
fn series(
    history: &mut History,
    losses: Losses,
) -> impl Iterator<Item = (&mut Vec<f64>, Option<f64>)> {
    let lists = [&mut history.training, &mut history.validation, &mut history.out_of_bag];
    let finite = |loss: f64| if loss.is_finite() { loss } else { f64::MAX };
    let losses = [losses.training, losses.validation, losses.out_of_bag];
    lists.into_iter().zip(losses.map(|loss| loss.map(finite)))
}

/// scikit-learn has a rule for each kind of booster.
fn has_stalled(params: &BoostParams, history: &History) -> bool {
    let Some(stopping) = params.early_stopping else { return false };
    let losses =
        if history.validation.is_empty() { &history.training } else { &history.validation };
    let is_progress = |from: &f64, to: &f64| to + stopping.tolerance < *from;
    let Some(first) = losses.len().checked_sub(stopping.patience.saturating_add(1)) else {
        return false;
    };
    let (recent, last) = (&losses[first..], losses.len() - 1 - first);
    match params.histogram {
        Some(_) => !recent[1..].iter().any(|loss| is_progress(&recent[0], loss)),
        None => first > 0 && !recent[..last].iter().any(|loss| is_progress(loss, &recent[last])),
    }
}
