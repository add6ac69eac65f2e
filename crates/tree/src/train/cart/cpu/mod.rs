//! The CPU builder. It grows each tree depth first, with a tree for each thread. Once the trees run
//! out, idle threads take subtrees and share a large node's features.
//!
//! For each `open` node:
//!
//! 1. `measure` puts its weights and targets in fixed point.
//! 2. `draw` picks features, and `search` finds the best `cut` on each. A `Tally` keeps the sums on
//!    one side of a cut, and a criterion turns them into a score.
//! 3. `split` parts the rows at the best of those cuts.
//!
//! For squared error and two-class Gini, `screen` does the same faster.

mod bins;
mod builder;
mod criteria;
mod cut;
mod draw;
mod grow;
mod grower;
mod measure;
mod open;
mod order;
mod random_cut;
mod row_table;
mod screen;
mod search;
mod split;
mod tallies;
mod threads;

use super::finish::{finish, restore_thresholds};
use super::job::Job;
use crate::data::cpu::ranks::HostRanks;
use crate::error::Result;
use crate::model::Tree;
use crate::runtime::control::Control;
use crate::runtime::stopwatch::Stopwatch;
use builder::Builder;
use grower::Grower;
use row_table::RowTable;
use screen::Screen;
pub(crate) use screen::can_screen;
use threads::Threads;

pub(crate) fn grow(
    job: &Job,
    ranks: &HostRanks,
    control: &Control,
    stopwatch: &Stopwatch,
) -> Result<Vec<Tree>> {
    let mut columns = ranks.columns();
    let table = RowTable::new(job, &columns, can_screen(job), control);
    if let Some(table) = &table {
        table.lend_to(&mut columns);
    }
    stopwatch.end("rank");
    let (threads, screen) = (Threads::new(&job.seeds), Screen::new(job, &columns, table.as_ref()));
    let grow_one = |builder: &mut Builder, &seed: &u64| {
        let weights = job.sampler.weights(job.data, seed, control)?;
        let entries = job.sampler.entries(job.data, seed, &weights, control)?;
        let grower = Grower {
            job,
            columns: &columns,
            screen: screen.as_ref(),
            fractions: weights.fractions.as_deref(),
            minima: job.minima(&weights),
            control,
            threads: &threads,
        };
        finish(job, seed, &weights, builder(&grower, seed, entries)?, control)
            .inspect(|_| control.advance(1))
    };
    let mut trees =
        threads.queue.take_all(threads.count, || Ok(criteria::builder(job)), grow_one)?;
    restore_thresholds(&mut trees, &ranks.large.wide);
    stopwatch.end("grow");
    Ok(trees)
}
