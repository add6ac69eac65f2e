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
mod split;
mod tallies;
mod threads;

use super::finish::{finish, restore_thresholds};
use super::job::Job;
use super::params::Splitter;
use crate::data::cpu::column::Column;
use crate::data::cpu::ranks::HostRanks;
use crate::data::cpu::unranked::Unranked;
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

/// Ranking a cell costs about as much as searching this many without ranks, and not with them.
const RANKING_COST: f64 = 2.0;

/// Grows a job's trees, with the `shared` ranks if they help.
pub(crate) fn grow(
    job: &Job,
    shared: Option<&HostRanks>,
    control: &Control,
    stopwatch: &Stopwatch,
) -> Result<Vec<Tree>> {
    let x = &job.data.x;
    let is_light = job.work() < RANKING_COST * x.rows() as f64 * x.features() as f64;
    let skips_ranks = match job.params.splitter {
        Splitter::Random => lanes::are_available(),
        Splitter::Best => is_light && shared.is_none(),
    };
    if skips_ranks
        && job.categories.is_none()
        && let Some(unranked) = Unranked::new(x, !is_light, control)?
    {
        stopwatch.end("rank");
        return grow_trees(job, &unranked.columns(), (Some(&unranked), None), control)
            .inspect(|_| stopwatch.end("grow"));
    }
    let own;
    let ranks = match shared {
        Some(ranks) => ranks,
        None => {
            own = HostRanks::new(x, job.data.subset, control)?;
            &own
        }
    };
    let mut columns = ranks.columns();
    let table = RowTable::new(job, &columns, can_screen(job), control);
    if let Some(table) = &table {
        table.lend_to(&mut columns);
    }
    stopwatch.end("rank");
    let screen = Screen::new(job, &columns, table.as_ref());
    let mut trees = grow_trees(job, &columns, (None, screen.as_ref()), control)?;
    restore_thresholds(&mut trees, &ranks.large.wide);
    stopwatch.end("grow");
    Ok(trees)
}

fn grow_trees(
    job: &Job,
    columns: &[Column],
    (unranked, screen): (Option<&Unranked>, Option<&Screen>),
    control: &Control,
) -> Result<Vec<Tree>> {
    let threads = Threads::new(&job.seeds);
    let grow_one = |builder: &mut Builder, &seed: &u64| {
        let weights = job.sampler.weights(job.data, seed, control)?;
        let entries = job.sampler.entries(job.data, seed, &weights, control)?;
        let grower = Grower {
            job,
            columns,
            unranked,
            screen,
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
