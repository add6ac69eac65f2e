//! The CPU builder. It grows each tree depth first, with a tree for each thread. Once the trees run
//! out, idle threads take subtrees and share a large node's features.
//!
//! First `source` puts the features in the form that suits the job. Then, for each `open` node:
//!
//! 1. `measure` puts its weights and targets in fixed point.
//! 2. `draw` picks features, and `search` finds the best `cut` on each. A `Tally` keeps the sums on
//!    one side of a cut, and a criterion turns them into a score.
//! 3. `split` parts the rows at the best of those cuts.
//!
//! For most criteria `screen` does the same faster. Extra-trees have their own search, in `random`.

mod bins;
mod builder;
mod criteria;
mod cut;
mod draw;
mod grow;
mod grower;
mod lanes;
mod measure;
mod open;
mod order;
mod random;
mod row_table;
mod screen;
mod search;
mod source;
mod split;
mod tallies;
mod threads;

use super::finish::finish;
use super::job::Job;
use crate::data::cpu::ranks::HostRanks;
use crate::error::Result;
use crate::model::Tree;
use crate::runtime::control::Control;
use crate::runtime::stopwatch::Stopwatch;
use builder::Builder;
use grower::Grower;
pub(crate) use screen::can_screen;
use source::{Source, with_source};
pub(crate) use source::{has_short_columns, shared_keys};
use threads::Threads;

/// Grows a job's trees, with the `shared` ranks if they help.
pub(crate) fn grow(
    job: &Job,
    shared: Option<&HostRanks>,
    control: &Control,
    stopwatch: &Stopwatch,
) -> Result<Vec<Tree>> {
    with_source(job, shared, control, &|source| {
        stopwatch.end("rank");
        grow_trees(job, source, control)
    })
    .inspect(|_| stopwatch.end("grow"))
}

fn grow_trees(job: &Job, source: Source, control: &Control) -> Result<Vec<Tree>> {
    let threads = Threads::new(&job.seeds);
    let grow_one = |builder: &mut Builder, &seed: &u64| {
        let weights = job.sampler.weights(job.data, seed, control)?;
        let entries = job.sampler.entries(job.data, seed, &weights, control)?;
        let grower = Grower {
            job,
            source,
            fractions: weights.fractions.as_deref(),
            minima: job.minima(&weights),
            control,
            threads: &threads,
        };
        finish(job, seed, &weights, builder(&grower, seed, entries)?, control)
            .inspect(|_| control.advance(1))
    };
    threads.queue.take_all(threads.count, || Ok(criteria::builder(job)), grow_one)
}
