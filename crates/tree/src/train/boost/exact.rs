//! Boosting with exact splits. The features are ranked once, if at all. In each round CART fits a regression
//! tree to the negative gradients, and then each leaf gets the value that lowers the loss most.
//!
//! Only CART runs on a GPU: the host keeps the scores.

use woodlot_gpu::{Device, Gpu};
use woodlot_memory::map_with;

use super::job::{Job, Start};
use super::loss::{CHUNK, Objective, Slope};
use super::params::Loss;
use super::quantile::by_weight;
use super::rounds::{Losses, Rounds, Trainer, diverged};
use super::rows::{Rows, place};
use super::sample::{RoundKey, draw};
use crate::data::dataset::{Dataset, Target};
use crate::data::limits::MAX_MAGNITUDE;
use crate::data::matrix::Matrix;
use crate::data::ranked::{RankedData, Ranks};
use crate::error::{Result, try_table};
use crate::model::{Link, Model, Node, Schema, Tree};
use crate::numeric::lanes::lane_sum;
use crate::runtime::control::Control;
use crate::runtime::options::{GpuLimits, Options};
use crate::runtime::stopwatch::Stopwatch;
use crate::train::cart;
use crate::train::cart::cpu::{has_short_columns, shared_keys};
use crate::train::cart::params::Params;

pub(super) fn train(
    rounds: &Rounds,
    gpu: Option<&'static Gpu>,
    options: &Options,
    stopwatch: &Stopwatch,
) -> Result<Model> {
    let Rounds { job, workers, .. } = *rounds;
    let goes_on = |_| workers.serve_monitor().is_ok();
    let device = gpu.map_or(Device::Cpu, |gpu| Device::Cuda(gpu.ordinal()));
    let options = Options { device, monitor: Some(&goes_on), ..*options };
    let limits = options.gpu_limits();
    cart::fit::check_launch(&job.params.tree, limits)?;
    let given = job.data.ranks.filter(|ranks| ranks.device() == device);
    let (x, tree, fits) = (&job.data.x, &job.params.tree, job.params.rounds - job.first_round());
    let keys = match (given, gpu) {
        (None, None) => {
            workers.run(|control| shared_keys(x, tree, fits.saturating_mul(job.width), control))?
        }
        _ => None,
    };
    let own_ranks;
    let ranks = match (given, keys) {
        (Some(ranks), _) => Some(ranks),
        (None, None) if has_short_columns(x) => None,
        (None, keys) => {
            own_ranks = match keys {
                Some(keys) => RankedData { x: *x, ranks: Ranks::Host(keys), notice: None },
                None => RankedData::new(*x, &options)?,
            };
            Some(&own_ranks)
        }
    };
    let shared = match ranks {
        Some(ranks) if ranks.serve(job.data.subset)? => Some(&ranks.ranks),
        _ => None,
    };
    let Start { sum, training, validation } = workers.run(|control| job.start(control))?;
    stopwatch.end("rank");
    job.with_host_matrices(|x, other| {
        let scores = Scores {
            job,
            x,
            other,
            objective: job.objective,
            slopes: try_table(training.scores.len(), 1)?,
            leaves: try_table(training.len(), job.width)?,
            training,
            validation,
            bag: None,
        };
        let targets = try_table(x.rows(), 1)?;
        rounds.run(&mut Exact { scores, gpu, shared, limits, targets }, &sum)
    })
}

struct Exact<'a> {
    scores: Scores<'a>,
    gpu: Option<&'static Gpu>,
    shared: Option<&'a Ranks>,
    limits: GpuLimits,
    /// What CART is to fit, for each row of the matrix.
    targets: Vec<f64>,
}

/// The rows' scores, and what a round makes of them.
struct Scores<'a> {
    job: &'a Job<'a>,
    /// The matrices of the training and the validation rows.
    x: &'a Matrix<'a>,
    other: &'a Matrix<'a>,
    objective: Objective,
    training: Rows<'a>,
    validation: Option<Rows<'a>>,
    /// Without the weights.
    slopes: Vec<Slope>,
    /// Each training row's leaf, in one of the round's trees after another.
    leaves: Vec<u32>,
    bag: Option<Bag>,
}

/// The training rows' weights, for those that a round drew and for the others.
struct Bag {
    inside: Vec<f64>,
    outside: Vec<f64>,
}

impl Trainer for Exact<'_> {
    fn begin(&mut self) -> Result<Losses> {
        self.scores.draw_bag(self.scores.job.first_round())?;
        Ok(self.scores.losses())
    }

    fn boost(&mut self, round: usize, control: &Control) -> Result<(Vec<Tree>, Losses)> {
        let Self { scores, gpu, shared, limits, targets } = self;
        let (job, control, mut trees) = (scores.job, &control.for_part(), Vec::new());
        let weights = scores.prepare(round)?;
        for score in 0..job.width {
            if !scores.write_targets(score, targets) {
                return Err(diverged(round));
            }
            let (target, weights) =
                (Target::Values(targets), weights.as_deref().or(job.data.weights));
            let data = Dataset { target, classes: Vec::new(), weights, ..*job.data };
            // A seed of 31 bits is also a valid `random_state`.
            let seed = RoundKey::new(job.params.tree.seed, round).tree(score).0 >> 33;
            let params = Params { seed, ..job.params.tree.clone() };
            let job = cart::job::Job::new(&data, &params, rayon::current_num_threads())?;
            trees.extend(cart::fit::grow(
                &job,
                *gpu,
                *shared,
                *limits,
                control,
                &Stopwatch::start(),
            )?);
        }
        scores.add(&mut trees)?;
        Ok((trees, scores.losses()))
    }
}

impl Scores<'_> {
    fn draw_bag(&mut self, round: usize) -> Result<()> {
        let (params, rows) = (self.job.params, self.training.len());
        if params.subsample < 1.0 {
            let count = ((params.subsample * rows as f64) as u64).max(1);
            let key = RoundKey::new(params.tree.seed, round).rows();
            let marks = draw(key, |_| 0, vec![rows as u64], vec![count])?;
            let weights = |is_drawn: bool| {
                let weight =
                    |row| if marks[row] == is_drawn { self.training.weight_of(row) } else { 0.0 };
                (0..rows).map(weight).collect()
            };
            self.bag = Some(Bag { inside: weights(true), outside: weights(false) });
        }
        Ok(())
    }

    /// The weights of the training rows in this round.
    fn weights(&self) -> Option<&[f64]> {
        self.bag.as_ref().map(|bag| &bag.inside[..]).or(self.training.weights.as_deref())
    }

    /// Returns a weight for each row of the matrix, unless those of the data serve.
    fn prepare(&mut self, round: usize) -> Result<Option<Vec<f64>>> {
        self.draw_bag(round)?;
        let rows = &self.training;
        if let Loss::Huber(share) = self.objective.loss {
            let error = |row| (rows.residual(row).abs(), rows.weight_of(row));
            self.objective.delta =
                by_weight(&mut Vec::from_iter((0..rows.len()).map(error)), share);
        }
        rows.slopes(self.objective, None, &mut self.slopes);
        if self.bag.is_none() && rows.len() == self.job.data.rows().len() {
            return Ok(None);
        }
        // A round that drew no weight at all takes its splits from every row, and adds nothing.
        let drawn = self.weights().filter(|all| all.iter().any(|&weight| weight > 0.0));
        let mut weights = try_table(self.x.rows(), 1)?;
        for (row, &number) in rows.numbers.iter().enumerate() {
            weights[number as usize] = drawn.map_or(rows.weight_of(row), |all| all[row]);
        }
        Ok(Some(weights))
    }

    /// Returns whether all are small enough for CART.
    fn write_targets(&self, score: usize, targets: &mut [f64]) -> bool {
        let Rows { numbers, width, .. } = self.training;
        let fit = map_with(targets.chunks_mut(16 * CHUNK).enumerate(), |(), (chunk, targets)| {
            let first = chunk * 16 * CHUNK;
            let start = numbers.partition_point(|&number| (number as usize) < first);
            for (row, &number) in (start..).zip(&numbers[start..]) {
                let Some(target) = targets.get_mut(number as usize - first) else { break };
                *target = -self.slopes[place(width, row, score)][0];
            }
            targets.iter().all(|target| target.abs() <= MAX_MAGNITUDE)
        });
        !fit.contains(&false)
    }

    /// Gives the trees their values, and adds them to the scores.
    fn add(&mut self, trees: &mut [Tree]) -> Result<()> {
        let rows = self.training.len();
        for (score, tree) in trees.iter_mut().enumerate() {
            let leaves = self.leaves[score * rows..][..rows].chunks_mut(CHUNK);
            map_with(leaves.zip(self.training.numbers.chunks(CHUNK)), |(), (leaves, numbers)| {
                tree.find_leaves(self.x, numbers, leaves);
            });
            let leaves = &self.leaves[score * rows..][..rows];
            let values = match self.objective.loss.leaf_quantile() {
                Some(share) => self.quantiles(tree.nodes.len(), leaves, share),
                None => self.newton_steps(tree.nodes.len(), leaves, score),
            };
            shrink(tree, &values, self.job.params.learning_rate)?;
        }
        let leaves = &self.leaves;
        self.training
            .add(|row, score| trees[score].nodes[leaves[score * rows + row] as usize].value);
        let trees: Vec<&Tree> = trees.iter().collect();
        self.validation.iter_mut().for_each(|rows| rows.add_trees(self.other, &trees));
        Ok(())
    }

    fn newton_steps(&self, nodes: usize, leaves: &[u32], score: usize) -> Vec<f64> {
        let (weights, width, size) = (self.weights(), self.training.width, 16 * nodes.max(CHUNK));
        let chunks = map_with(leaves.chunks(size).enumerate(), |(), (chunk, leaves)| {
            let mut sums = vec![[0.0; 3]; nodes];
            for (row, &leaf) in (chunk * size..).zip(leaves) {
                let [gradient, hessian] = self.slopes[place(width, row, score)];
                let (weight, [g, h, w]) =
                    (weights.map_or(1.0, |all| all[row]), sums[leaf as usize]);
                sums[leaf as usize] = [g + weight * gradient, h + weight * hessian, w + weight];
            }
            sums
        });
        // Friedman's factor, since the scores of all classes move at once.
        let factor = if width > 1 { (width - 1) as f64 / width as f64 } else { 1.0 };
        let step = |node: usize| {
            let [gradient, hessian, weight] =
                [0, 1, 2].map(|at| chunks.iter().map(|sums| sums[node][at]).sum::<f64>());
            if hessian > 1e-150 * weight { -gradient * factor / hessian } else { 0.0 }
        };
        (0..nodes).map(step).collect()
    }

    fn quantiles(&self, nodes: usize, leaves: &[u32], share: f64) -> Vec<f64> {
        let (weights, Objective { loss, delta, .. }) = (self.weights(), self.objective);
        let counts = |row: usize| weights.is_none_or(|all| all[row] > 0.0);
        let leaf = |row: usize| if counts(row) { leaves[row] as usize } else { nodes };
        self.training.by_leaf(nodes, leaf, |items| {
            if !matches!(loss, Loss::Huber(_)) || items.is_empty() {
                return by_weight(items, share);
            }
            // On a copy, since the order that this leaves is the library's, and would change the sums.
            let median = by_weight(&mut items.to_vec(), share);
            let pull = lane_sum(items, |item| (item.0 - median).max(-delta).min(delta) * item.1);
            median + pull / lane_sum(items, |item| item.1)
        })
    }

    fn losses(&self) -> Losses {
        // scikit-learn reports these two as deviances.
        let is_doubled =
            self.objective.loss == Loss::SquaredError || self.objective.link == Link::Logistic;
        let mean = |rows: &Rows, weights: Option<&[f64]>| {
            let weight = weights.map_or(rows.weight, |all| lane_sum(all, |&own| own));
            let mean = if weight > 0.0 { rows.loss(self.objective, weights) / weight } else { 0.0 };
            if is_doubled { 2.0 * mean } else { mean }
        };
        Losses {
            training: Some(mean(&self.training, self.weights())),
            validation: self.validation.as_ref().map(|rows| mean(rows, rows.weights.as_deref())),
            out_of_bag: self.bag.as_ref().map(|bag| mean(&self.training, Some(&bag.outside))),
        }
    }
}

/// Gives each leaf its value in `values`, and multiplies every node by `rate`.
fn shrink(tree: &mut Tree, values: &[f64], rate: f64) -> Result<()> {
    let schema = Schema::of_one_number(0);
    let (mut as_leaves, mut all) = (tree.nodes.clone(), Vec::new());
    tree.visit_stats(&schema, |at, stats| all.push((at, stats.clone())));
    for (at, stats) in all {
        let is_leaf = tree.nodes[at].is_leaf();
        let node =
            if is_leaf { tree.nodes[at] } else { stats.to_leaf(&schema, &mut tree.details)? };
        let value = if is_leaf { values[at] } else { node.value };
        as_leaves[at] = Node { value: value * rate + 0.0, ..node };
        if is_leaf {
            tree.nodes[at] = as_leaves[at];
        }
    }
    tree.as_leaves = as_leaves;
    Ok(())
}
