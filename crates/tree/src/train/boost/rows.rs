//! The training or the validation rows in host memory: their targets, weights and scores so far.

use woodlot_memory::map_with;

use super::loss::{CHUNK, Objective, Slope};
use super::params::Loss;
use super::quantile::quantile;
use crate::data::dataset::Dataset;
use crate::data::matrix::Matrix;
use crate::error::{Result, try_table};
use crate::model::{Link, Tree};
use crate::numeric::elementary::ln;
use crate::numeric::lanes::{lane_sum, widely_vectorized};
use crate::runtime::pages::large_zeros;

pub(super) struct Rows<'a> {
    /// The number that each has in its matrix.
    pub numbers: &'a [u32],
    pub targets: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    /// The weight of them all.
    pub weight: f64,
    /// How many scores a row has.
    pub width: usize,
    /// As [`place`] lays them out.
    pub scores: Vec<f64>,
}

/// Where a row's score or slope lies. A chunk of rows has all of one score, then all of the next.
#[inline]
pub(super) fn place(width: usize, row: usize, score: usize) -> usize {
    (row / CHUNK * width + score) * CHUNK + row % CHUNK
}

impl<'a> Rows<'a> {
    /// Their scores are zero.
    pub fn new(data: &Dataset, numbers: &'a [u32], width: usize) -> Result<Self> {
        let gather = |of: &(dyn Fn(&mut [f64], &[u32]) + Sync)| {
            let mut values = large_zeros(numbers.len())?;
            let chunks = values.chunks_mut(16 * CHUNK).zip(numbers.chunks(16 * CHUNK));
            map_with(chunks, |(), (values, rows)| of(values, rows));
            Result::Ok(values)
        };
        let targets =
            gather(&|out, rows| out.iter_mut().zip(rows).for_each(|(y, &r)| *y = data.y(r, 0)))?;
        let weights = data.weights.map(|all| {
            gather(&|out, rows| out.iter_mut().zip(rows).for_each(|(w, &r)| *w = all[r as usize]))
        });
        let weights = weights.transpose()?;
        let weight = weights.as_ref().map_or(numbers.len() as f64, |all| lane_sum(all, |&own| own));
        let scores = large_zeros(numbers.len().next_multiple_of(CHUNK) * width)?;
        Ok(Self { numbers, targets, weights, weight, width, scores })
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    #[inline]
    pub fn weight_of(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |all| all[row])
    }

    /// What a row's first score falls short of its target by.
    #[inline]
    pub fn residual(&self, row: usize) -> f64 {
        self.targets[row] - self.scores[place(self.width, row, 0)]
    }

    /// The constant scores with the least loss.
    pub fn baseline(&self, loss: Loss, link: Link) -> Result<Vec<f64>> {
        if let Some(share) = loss.leaf_quantile() {
            let mut items = try_table(self.len(), 1)?;
            (0..self.len()).for_each(|row| items[row] = (self.targets[row], self.weight_of(row)));
            return Ok(vec![quantile(&mut items, share, self.weights.is_some())]);
        }
        let mut sums = vec![0.0; self.width.max(2)];
        for (row, &y) in self.targets.iter().enumerate() {
            let (at, term) = if loss.classifies() { (y as usize, 1.0) } else { (0, y) };
            sums[at] += term * self.weight_of(row);
        }
        let mean = |at: usize| sums[at] / self.weight;
        // A class or a mean of zero would start at minus infinity.
        let log = |at: usize, least: f64| ln(mean(at).max(least * f64::EPSILON));
        Ok(match link {
            Link::Identity => vec![mean(0)],
            Link::Exp if loss == Loss::Gamma => vec![ln(mean(0).max(f64::MIN_POSITIVE))],
            Link::Exp => vec![log(0, 10.0)],
            Link::Logistic => vec![log(1, 10.0) - log(0, 10.0)],
            Link::DoubleLogistic => vec![0.5 * (log(1, 10.0) - log(0, 10.0))],
            Link::Softmax => {
                let logs = (0..self.width).map(|class| log(class, 1.0));
                let centre = logs.clone().sum::<f64>() / self.width as f64;
                logs.map(|own| own - centre).collect()
            }
        })
    }

    /// Adds `step(row, score)` to every score.
    pub fn add(&mut self, step: impl Fn(usize, usize) -> f64 + Sync) {
        let rows = self.len();
        map_with(self.scores.chunks_mut(CHUNK * self.width).enumerate(), |(), (chunk, scores)| {
            for (score, scores) in scores.chunks_mut(CHUNK).enumerate() {
                for (row, own) in (chunk * CHUNK..rows).zip(scores) {
                    *own += step(row, score);
                }
            }
        });
    }

    /// Adds a round's trees, for rows of the host matrix `x`.
    pub fn add_trees(&mut self, x: &Matrix, trees: &[&Tree]) {
        let chunks = self.scores.chunks_mut(CHUNK * self.width).zip(self.numbers.chunks(CHUNK));
        map_with(chunks, |(), (scores, numbers)| {
            let leaves = &mut [0; CHUNK][..numbers.len()];
            for (tree, scores) in trees.iter().zip(scores.chunks_mut(CHUNK)) {
                tree.find_leaves(x, numbers, leaves);
                let values = leaves.iter().map(|&leaf| tree.nodes[leaf as usize].value);
                scores.iter_mut().zip(values).for_each(|(score, value)| *score += value);
            }
        });
    }

    /// The sum of the rows' losses, each times its weight in `weights`.
    pub fn loss(&self, objective: Objective, weights: Option<&[f64]>) -> f64 {
        let chunks = self.targets.chunks(CHUNK).zip(self.scores.chunks(CHUNK * self.width));
        let sums = map_with(chunks.enumerate(), |(), (chunk, (targets, scores))| {
            widely_vectorized(
                #[inline(always)]
                || {
                    let mut losses = [[0.0; CHUNK]];
                    objective.write(targets, scores.as_chunks().0, &mut losses, |loss, _| loss);
                    let [losses] = &mut losses;
                    let weights = weights.map_or(&[][..], |all| &all[chunk * CHUNK..]);
                    losses.iter_mut().zip(weights).for_each(|(loss, weight)| *loss *= weight);
                    lane_sum(&losses[..targets.len()], |&loss| loss)
                },
            )
        });
        lane_sum(&sums, |&sum| sum)
    }

    /// Fills `slopes`, which lie as the scores do, each times its row's weight in `weights`. Returns
    /// for each score the sum of their sizes.
    pub fn slopes(
        &self,
        objective: Objective,
        weights: Option<&[f64]>,
        slopes: &mut [Slope],
    ) -> Vec<Slope> {
        let size = CHUNK * self.width;
        let chunks = self.targets.chunks(CHUNK).zip(self.scores.chunks(size));
        let chunks = chunks.zip(slopes.chunks_mut(size)).enumerate();
        let sums = map_with(chunks, |(), (chunk, ((targets, scores), slopes))| {
            widely_vectorized(
                #[inline(always)]
                || {
                    let slopes = slopes.as_chunks_mut::<CHUNK>().0;
                    objective.write(targets, scores.as_chunks().0, slopes, |_, slope| slope);
                    let weights = weights.map_or(&[][..], |all| &all[chunk * CHUNK..]);
                    let mut sums = Vec::with_capacity(slopes.len());
                    for slopes in slopes {
                        for (slope, weight) in slopes.iter_mut().zip(weights) {
                            *slope = [slope[0] * weight, slope[1] * weight];
                        }
                        let slopes = &slopes[..targets.len()];
                        sums.push([lane_sum(slopes, |s| s[0].abs()), lane_sum(slopes, |s| s[1])]);
                    }
                    sums
                },
            )
        });
        let total = |score: usize| [0, 1].map(|at| lane_sum(&sums, |own| own[score][at]));
        (0..self.width).map(total).collect()
    }

    /// For each of a tree's nodes, `value` of the residuals and weights of the rows that end there.
    /// `leaves` has each row's node, or anything past the last for a row that does not count.
    pub fn by_leaf(
        &self,
        nodes: usize,
        leaves: impl Fn(usize) -> usize,
        value: impl Fn(&mut [(f64, f64)]) -> f64 + Sync,
    ) -> Vec<f64> {
        let mut groups = vec![Vec::new(); nodes];
        for row in 0..self.len() {
            if let Some(group) = groups.get_mut(leaves(row)) {
                group.push((self.residual(row), self.weight_of(row)));
            }
        }
        woodlot_memory::map_each(groups, |mut group| value(&mut group))
    }
}
