//! The CPU trainer.
//!
//! The bins lie in a `table`, by column for moving rows and by row for counting them. A `grow`er takes
//! one tree at a time, and has threads `count` and search a node together where that pays.

mod count;
mod grow;
mod lists;
mod table;

use std::sync::{Mutex, PoisonError};

use woodlot_memory::map_with;

use super::bins::{Bins, by_value};
use super::finish::{Refit, to_tree};
use super::interactions::Interactions;
use super::split::{GrowingNode, Rules, Units};
use crate::data::gpu::matrix::with_host_matrix;
use crate::error::{Result, try_table};
use crate::model::{Model, Tree};
use crate::runtime::control::Control;
use crate::runtime::pages::large_zeros;
use crate::runtime::stopwatch::Stopwatch;
use crate::runtime::threads::try_each;
use crate::train::boost::job::{Job, Start};
use crate::train::boost::loss::Slope;
use crate::train::boost::params::Histogram;
use crate::train::boost::rounds::{Losses, Rounds, Trainer, diverged};
use crate::train::boost::rows::Rows;
use crate::train::boost::sample::RoundKey;
use count::Slopes;
use grow::{Grower, Growth};
use lists::leaf_below;
use table::Table;

pub(in crate::train::boost) fn train(
    rounds: &Rounds,
    histogram: &Histogram,
    stopwatch: &Stopwatch,
) -> Result<Model> {
    let job = rounds.job;
    let (mut trainer, sum) = rounds.workers.run(|control| {
        let Start { sum, training, validation } = job.start(control)?;
        let threads = rayon::current_num_threads();
        // Threads that each have a tree never wait for one another, which pays if most have one.
        let growers = if 2 * job.width > threads { job.width.min(threads) } else { 1 };
        let threads = threads.div_ceil(growers);
        let (bins, table, mut validation_bins) = Table::new(job, histogram, threads, control)?;
        if let Some(other) = job.other_data {
            validation_bins = with_host_matrix(&other.x, |x| by_value(&bins, x, &job.validation))?;
        }
        let grower = |_| Grower::new(training.len(), threads, growers);
        let trainer = CpuTrainer {
            job,
            rules: Rules::new(job, histogram),
            interactions: Interactions::new(&histogram.interactions, bins.len()),
            growers: (0..growers).map(grower).collect::<Result<_>>()?,
            slopes: large_zeros(training.scores.len())?,
            leaves: try_table(job.width, training.len())?,
            bins,
            table,
            validation_bins,
            training,
            validation,
        };
        Ok((trainer, sum))
    })?;
    stopwatch.end("bin");
    rounds.run(&mut trainer, &sum)
}

struct CpuTrainer<'a> {
    job: &'a Job<'a>,
    rules: Rules,
    interactions: Interactions,
    bins: Vec<Bins>,
    table: Table,
    /// One feature after another.
    validation_bins: Vec<u8>,
    training: Rows<'a>,
    validation: Option<Rows<'a>>,
    growers: Vec<Grower>,
    slopes: Vec<Slope>,
    /// Each training row's leaf, in one of the round's trees after another.
    leaves: Vec<u32>,
}

impl Trainer for CpuTrainer<'_> {
    fn begin(&mut self) -> Result<Losses> {
        Ok(self.losses())
    }

    fn wants_spinning_threads(&self) -> bool {
        self.growers.len() == 1
    }

    fn boost(&mut self, round: usize, control: &Control) -> Result<(Vec<Tree>, Losses)> {
        let key = RoundKey::new(self.job.params.tree.seed, round);
        let Self { job, training, slopes, rules, .. } = self;
        let sizes = training.slopes(job.objective, training.weights.as_deref(), slopes);
        if !sizes.iter().flatten().all(|size| size.is_finite()) {
            return Err(diverged(round));
        }
        let units: Vec<Units> = sizes.into_iter().map(|own| Units::new(own, rules)).collect();
        let mut grown = self.grow(key, &units, control)?;
        if let Some(share) = self.job.objective.loss.leaf_quantile() {
            let refit = Refit { share, rules: &self.rules, signs: &self.job.params.tree.monotonic };
            refit.apply(&mut grown[0], &self.training, &self.leaves, key.rows());
        }
        self.add(&grown);
        let trees = map_with(grown.iter().zip(&units), |(), (nodes, units)| {
            to_tree(nodes, units, &self.bins)
        });
        Ok((trees.into_iter().collect::<Result<_>>()?, self.losses()))
    }
}

impl CpuTrainer<'_> {
    /// Each grower takes the next score until none is left.
    fn grow(
        &mut self,
        key: RoundKey,
        units: &[Units],
        control: &Control,
    ) -> Result<Vec<Vec<GrowingNode>>> {
        let Self { table, rules, interactions, slopes, .. } = self;
        let mut grown = vec![Vec::new(); units.len()];
        let jobs = self.leaves.chunks_mut(self.training.len()).zip(&mut grown).enumerate();
        let jobs = Mutex::new(jobs);
        let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
        try_each(&mut self.growers, |grower| {
            while let Some((score, (leaves, nodes))) = next() {
                let slopes = Slopes { all: slopes, width: units.len(), score, units: units[score] };
                let growth = Growth { table, rules, interactions, slopes, control };
                *nodes = grower.grow(&growth, key.rows(), key.tree(score), leaves)?;
            }
            Ok(())
        })?;
        Ok(grown)
    }

    fn add(&mut self, grown: &[Vec<GrowingNode>]) {
        let steps = |nodes: &Vec<GrowingNode>| nodes.iter().map(|node| node.step).collect();
        let steps: Vec<Vec<f64>> = grown.iter().map(steps).collect();
        let (leaves, rows) = (&self.leaves[..], self.training.len());
        self.training.add(|row, score| steps[score][leaves[score * rows + row] as usize]);
        if let Some(validation) = &mut self.validation {
            let (bins, rows) = (&self.validation_bins[..], validation.len());
            validation
                .add(|row, score| steps[score][leaf_below(&grown[score], 0, bins, rows, row)]);
        }
    }

    fn losses(&self) -> Losses {
        let mean =
            |rows: &Rows| rows.loss(self.job.objective, rows.weights.as_deref()) / rows.weight;
        Losses {
            training: self.job.measures_loss().then(|| mean(&self.training)),
            validation: self.validation.as_ref().map(mean),
            out_of_bag: None,
        }
    }
}
