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
use crate::data::cpu::ranks::HostRanks;
use crate::data::cpu::sparse::SparseRows;
use crate::data::cpu::unranked::{Order, Unranked};
use crate::error::Result;
use crate::model::Tree;
use crate::runtime::control::Control;
use crate::runtime::stopwatch::Stopwatch;
use builder::Builder;
use grower::{Grower, Source};
use row_table::RowTable;
use screen::Screen;
pub(crate) use screen::can_screen;
use threads::Threads;

/// A fit ranks the matrix if it visits each cell this often on average. Otherwise it copies the matrix
/// into the order that suits it, if it visits each cell that often.
const RANKING_COST: f64 = 2.0;
const COPYING_COST: f64 = 0.25;

/// Grows a job's trees, with the `shared` ranks if they help.
pub(crate) fn grow(
    job: &Job,
    shared: Option<&HostRanks>,
    control: &Control,
    stopwatch: &Stopwatch,
) -> Result<Vec<Tree>> {
    let x = &job.data.x;
    let visits = job.work() / (x.rows() as f64 * x.features() as f64);
    let order = match job.params.splitter {
        _ if job.categories.is_some() => None,
        Splitter::Random if !lanes::are_available() => None,
        Splitter::Best if shared.is_some() || visits >= RANKING_COST => None,
        _ if visits < COPYING_COST => Some(Order::Any),
        Splitter::Random => Some(Order::ByRow),
        Splitter::Best => Some(Order::ByColumn),
    };
    if let Some(order) = order
        && let Some(unranked) = Unranked::new(x, order, control)?
    {
        stopwatch.end("rank");
        let columns = &unranked.columns();
        let source = Source { columns, unranked: Some(&unranked), ..Source::default() };
        return grow_trees(job, source, control).inspect(|_| stopwatch.end("grow"));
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
    let sparse_rows = (x.dense().is_none() && job.levels() >= row_table::LEVELS)
        .then(|| SparseRows::new(x.rows(), &columns))
        .transpose()?;
    stopwatch.end("rank");
    let screen = Screen::new(job, &columns, table.as_ref());
    let source = Source {
        columns: &columns,
        unranked: None,
        sparse_rows: sparse_rows.as_ref(),
        screen: screen.as_ref(),
    };
    let mut trees = grow_trees(job, source, control)?;
    restore_thresholds(&mut trees, &ranks.large.wide);
    stopwatch.end("grow");
    Ok(trees)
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
