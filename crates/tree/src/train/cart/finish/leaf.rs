//! A leaf's statistics from its rows. The order of the rows cannot change a bit of them.

use fsum::FSum;
use smallvec::SmallVec;

use crate::data::dataset::Dataset;
use crate::data::entry::Entry;
use crate::model::Criterion;
use crate::model::{Channel, NodeStats, TOLERANCE};
use crate::numeric::fixed::{Sum, exponent_above, power2, round, round_positive, weight_factor};
use crate::train::cart::job::Job;
use crate::train::cart::sample::Weights;

pub(super) struct LeafMaker<'a> {
    data: &'a Dataset<'a>,
    criterion: Criterion,
    fractions: Option<&'a [f64]>,
    /// The leaf's rows, as (target in one output, weight in fixed point).
    rows: Vec<(f64, u64)>,
    /// Each class's weight; all zero between leaves.
    class_weights: Vec<u64>,
}

impl<'a> LeafMaker<'a> {
    pub fn new(job: &'a Job, weights: &'a Weights) -> Self {
        let classes = job.data.classes.iter().max().map_or(0, |&classes| classes as usize);
        Self {
            data: job.data,
            criterion: job.params.criterion,
            fractions: weights.fractions.as_deref(),
            rows: Vec::new(),
            class_weights: vec![0; classes],
        }
    }

    pub fn stats(&mut self, entries: &[Entry]) -> NodeStats {
        self.rows.clear();
        let mut factor = 1.0;
        if let Some(fractions) = self.fractions {
            let weights = entries.iter().map(|entry| fractions[entry.row as usize]);
            factor = weight_factor(weights.clone().fold(0.0, f64::max), entries.len());
            self.rows.extend(weights.map(|weight| (0.0, round_positive(weight, factor))));
        } else {
            self.rows.extend(entries.iter().map(|entry| (0.0, u64::from(entry.count()))));
        }
        let total: u64 = self.rows.iter().map(|row| row.1).sum();
        let (rows, weight) = (entries.len() as u32, total.real() / factor);
        if self.criterion.classifies() {
            let channels = self.classes(entries, total, factor);
            return NodeStats::of_classes(
                rows,
                weight,
                channels,
                self.criterion,
                self.data.outputs,
            );
        }
        let (mut channels, mut impurity) = (SmallVec::new(), 0.0);
        for output in 0..self.data.outputs {
            for (row, entry) in self.rows.iter_mut().zip(entries) {
                row.0 = self.data.y(entry.row, output);
            }
            let value = match self.criterion {
                Criterion::AbsoluteError => self.median(total),
                _ => {
                    let low = self.rows.iter().fold(f64::INFINITY, |low, row| low.min(row.0));
                    self.mean(entries, (total, factor), low, |y| y)
                }
            };
            impurity += self.mean(entries, (total, factor), 0.0, |y| self.criterion.loss(y, value));
            channels.push(Channel::new(output as u32, value, value * weight));
        }
        NodeStats { rows, weight, impurity: impurity / self.data.outputs as f64, channels }
    }

    fn classes(&mut self, entries: &[Entry], total: u64, factor: f64) -> SmallVec<[Channel; 2]> {
        let (mut channels, mut first_channel) = (SmallVec::new(), 0);
        let (labels, binary) = (self.data.labels(), self.data.is_binary());
        for (output, classes) in self.data.classes.iter().enumerate() {
            let mut present = SmallVec::<[u32; 16]>::new();
            for (entry, row) in entries.iter().zip(&self.rows) {
                let at = entry.row as usize * self.data.outputs + output;
                let label = if binary { entry.binary_label() } else { labels[at] };
                if self.class_weights[label as usize] == 0 {
                    present.push(label);
                }
                self.class_weights[label as usize] += row.1;
            }
            present.sort_unstable();
            channels.extend(present.iter().map(|&label| {
                let own = std::mem::take(&mut self.class_weights[label as usize]).real();
                Channel::new(first_channel + label, own / total.real(), own / factor)
            }));
            first_channel += classes;
        }
        channels
    }

    fn median(&self, total: u64) -> f64 {
        let mut sorted = self.rows.clone();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let first_past = |half: u64| {
            let mut below = 0;
            let past = sorted.iter().find(|row| {
                below += row.1;
                below > half
            });
            past.map_or(0.0, |row| row.0)
        };
        // The two are the same row unless the weight falls exactly in half between two rows.
        (first_past((total - 1) / 2) + first_past(total / 2)) / 2.0
    }

    /// The weighted mean of a function of the target that is never below `low`. The weights in
    /// fixed point add up to `total`, and are the user's times `weight_factor`.
    fn mean(
        &self,
        entries: &[Entry],
        (total, weight_factor): (u64, f64),
        low: f64,
        of: impl Fn(f64) -> f64,
    ) -> f64 {
        let range = self.rows.iter().fold(0.0, |range, row| (of(row.0) - low).max(range));
        let factor = power2(62 - exponent_above(range));
        let term =
            |row: &(f64, u64)| u128::from(round((of(row.0) - low) * factor)) * u128::from(row.1);
        let mean = low + self.rows.iter().map(term).sum::<u128>().real() / total.real() / factor;

        let rounded_weights = self.fractions.map_or(0.0, |_| entries.len() as f64 / total.real());
        if range * (f64::EPSILON + rounded_weights) <= mean.abs() * TOLERANCE {
            return mean;
        }
        // Large values cancel, or a light row is far out. These sums are exact.
        let (mut sum, mut weights) = (FSum::new(), FSum::new());
        for (entry, row) in entries.iter().zip(&self.rows) {
            let weight =
                self.fractions.map_or(row.1.real(), |all| all[entry.row as usize] * weight_factor);
            let product = of(row.0) * weight;
            sum.add(product).add(of(row.0).mul_add(weight, -product));
            weights.add(weight);
        }
        sum.value() / weights.value()
    }
}
