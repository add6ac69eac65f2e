//! The loop over the rounds, which keeps the history and knows when to stop.

use std::sync::Arc;

use woodlot_memory::with_spinning_threads;

use super::job::Job;
use super::params::BoostParams;
use super::record::{History, Record};
use crate::error::{Error, Result};
use crate::model::{Model, Schema, Sum, Tree};
use crate::runtime::control::Control;
use crate::runtime::threads::Workers;

/// Mean losses, as in [`History`].
#[derive(Clone, Copy, Default)]
pub(super) struct Losses {
    pub training: Option<f64>,
    pub validation: Option<f64>,
    pub out_of_bag: Option<f64>,
}

/// Its methods are called on the workers' pool.
pub(super) trait Trainer: Send {
    /// The losses before the first round.
    fn begin(&mut self) -> Result<Losses>;

    /// Grows a tree for each score and adds it. Returns them, and the losses afterwards.
    fn boost(&mut self, round: usize, control: &Control) -> Result<(Vec<Tree>, Losses)>;

    /// Whether all threads share each of its short steps, and so should not sleep between them.
    fn wants_spinning_threads(&self) -> bool {
        false
    }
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
        let mut booster = workers.run(|control| Booster::begin(job, trainer, control))?;
        let is_asked = after_round.is_some();
        while !booster.is_done {
            // The pool goes through all the rounds, unless this thread has a call to make after each.
            let mut go_on = |trainer: &mut dyn Trainer, control: &Control| loop {
                booster.add_round(trainer, control)?;
                if booster.is_done || is_asked {
                    return Ok(());
                }
            };
            workers.run(|control| {
                let (mut result, is_spinning) = (Ok(()), trainer.wants_spinning_threads());
                let mut work = || result = go_on(trainer, control);
                if is_spinning {
                    with_spinning_threads(&mut work)
                } else {
                    work()
                }
                result
            })?;
            workers.serve_monitor()?;
            booster.is_done |= after_round.is_some_and(|ask| !ask(&booster.model(sum)));
        }
        Ok(booster.model(sum))
    }
}

/// The rounds so far.
struct Booster<'a> {
    job: &'a Job<'a>,
    trees: Vec<Arc<Tree>>,
    history: History,
    is_done: bool,
}

impl<'a> Booster<'a> {
    fn begin(job: &'a Job<'a>, trainer: &mut dyn Trainer, control: &Control) -> Result<Self> {
        let trees = job.earlier.map_or(Vec::new(), |earlier| earlier.trees.clone());
        let mut history = job.earlier.and_then(Model::history).cloned().unwrap_or_default();
        for (list, loss) in series(&mut history, trainer.begin()?) {
            match loss {
                Some(loss) if list.is_empty() => list.push(loss),
                Some(_) => {}
                None => list.clear(),
            }
        }
        control.advance(job.first_round());
        Ok(Self { job, trees, history, is_done: job.first_round() == job.params.rounds })
    }

    fn add_round(&mut self, trainer: &mut dyn Trainer, control: &Control) -> Result<()> {
        let (round, params) = (self.trees.len() / self.job.width, self.job.params);
        let (grown, losses) = trainer.boost(round, control)?;
        if grown.iter().flat_map(|tree| &tree.as_leaves).any(|node| !node.value.is_finite()) {
            return Err(diverged(round));
        }
        self.trees.extend(grown.into_iter().map(Arc::new));
        series(&mut self.history, losses).for_each(|(list, loss)| list.extend(loss));
        self.is_done = round + 1 == params.rounds || has_stalled(params, &self.history);
        control.set_validation_loss(losses.validation);
        control.advance(1);
        control.check()
    }

    fn model(&self, sum: &Sum) -> Model {
        let schema = Schema::of_one_number(self.job.data.x.features());
        let record = Record { params: self.job.params.clone(), history: self.history.clone() };
        Model { sum: Some(sum.clone()), ..Model::new(schema, Arc::new(record), self.trees.clone()) }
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
