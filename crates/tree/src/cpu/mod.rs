//! The CPU builder: depth first, in parallel over trees and, once those run out, within them.
//!
//! `ranks` replaces each cell by its rank, and a `table` may hold them again, row by row. For each
//! `open` node, `measure` puts weights and targets in fixed point, `draw` has `search` find each
//! drawn feature's best `cut`, and `split` parts the rows at the best of those. `grow` repeats that
//! down a tree. A `Tally` keeps the sums on one side of a cut, and a criterion turns them into a
//! score. For the commonest fits, `screen` finds the same cuts faster.

mod arena;
mod bins;
mod column;
mod crew;
mod criteria;
mod cut;
mod distinct;
mod draw;
mod grow;
mod measure;
mod open;
mod random_cut;
mod ranks;
mod screen;
mod search;
mod sort;
mod sparse;
mod split;
mod table;
mod tallies;

use std::cell::RefCell;

use crate::error::Result;
use crate::finish::finish;
use crate::fit::Stopwatch;
use crate::gpu::with_host_matrix;
use crate::job::Job;
use crate::model::Tree;
use crate::options::Watch;
use crate::params::Criterion;
use crate::wide::restore_thresholds;
use arena::Arena;
pub(crate) use arena::prefetch;
use column::Column;
use crew::Crew;
use criteria::{AbsoluteError, Entropy, Gini, Poisson, SquaredError, SumScore};
use screen::Screen;
pub(crate) use screen::can_screen;
use split::{Grower, Room};
use table::Table;
use tallies::{Classes, Many, OneOutput, OneSum, Tally};

type GrowAll = fn(&Job, &[Column], Option<&Table>, &Watch) -> Result<Vec<Tree>>;

pub(crate) fn grow(job: &Job, watch: &Watch, stopwatch: &Stopwatch) -> Result<Vec<Tree>> {
    let mut room = arena::room_for(&job.data.x)?;
    let arena = Arena::new(&mut room);
    let (mut columns, wide) = with_host_matrix(&job.data.x, |x| ranks::rank(x, &arena, watch))?;
    let table = Table::new(job, &columns, watch);
    if let Some(table) = &table {
        table.lend_to(&mut columns);
    }
    stopwatch.end("rank");
    let grow_all: GrowAll = match (job.params.criterion, job.data.is_binary()) {
        (Criterion::Gini, true) => grow_all::<OneSum<u64, Gini>>,
        (Criterion::Gini, _) if job.sampler.is_fractional() => {
            by_output::<Classes<u128, Gini>>(job)
        }
        (Criterion::Gini, _) => by_output::<Classes<u64, Gini>>(job),
        (Criterion::Entropy, true) => grow_all::<OneSum<u64, Entropy>>,
        (Criterion::Entropy, _) => by_output::<Classes<u64, Entropy>>(job),
        (Criterion::SquaredError, _) => on_sums::<SquaredError>(job),
        (Criterion::Poisson, _) => on_sums::<Poisson>(job),
        (Criterion::AbsoluteError, _) => grow_all::<AbsoluteError>,
    };
    let mut trees = grow_all(job, &columns, table.as_ref(), watch)?;
    restore_thresholds(&mut trees, &wide);
    stopwatch.end("grow");
    Ok(trees)
}

fn on_sums<C: SumScore<u64> + SumScore<u128>>(job: &Job) -> GrowAll {
    match job.sampler.is_fractional() {
        false => by_output::<OneSum<u64, C>>(job),
        true => by_output::<OneSum<u128, C>>(job),
    }
}

fn by_output<T: OneOutput>(job: &Job) -> GrowAll {
    if job.data.outputs == 1 { grow_all::<T> } else { grow_all::<Many<T>> }
}

fn grow_all<T: Tally>(
    job: &Job,
    columns: &[Column],
    table: Option<&Table>,
    watch: &Watch,
) -> Result<Vec<Tree>> {
    let crew = Crew::new(&job.seeds);
    let screen = Screen::new(job, columns, table);
    let grow_one = |room: &RefCell<Room<T>>, &seed: &u64| {
        let weights = job.sampler.weights(job.data, seed, watch)?;
        let entries = job.sampler.entries(job.data, seed, &weights, watch)?;
        let grower = Grower {
            job,
            columns,
            screen: screen.as_ref(),
            fractions: weights.fractions.as_deref(),
            minima: job.minima(&weights),
            watch,
            crew: &crew,
        };
        finish(job, seed, &weights, grower.grow(seed, entries, &mut room.borrow_mut())?, watch)
            .inspect(|_| watch.advance(1))
    };
    crew.turns.take_all(crew.threads, || Ok(RefCell::default()), grow_one)
}
