//! A leaf's statistics from its rows. The order of the rows cannot change a bit of them.

use fsum::FSum;
use smallvec::SmallVec;
use woodlot_memory::map_each;

use crate::data::dataset::Dataset;
use crate::data::entry::Entry;
use crate::model::Criterion;
use crate::model::{Channel, NodeStats, TOLERANCE};
use crate::numeric::fixed::{Sum, exponent_above, power2, round, round_positive, weight_factor};
use crate::train::cart::job::Job;
use crate::train::cart::sample::Weights;

/// The rows that a thread takes at a time.
pub(super) const PIECE_ROWS: usize = 1 << 14;

/// A leaf's rows, with their weights in fixed point.
#[derive(Clone, Copy)]
struct Rows<'a> {
    entries: &'a [Entry],
    fractions: Option<&'a [f64]>,
    /// The weights are the user's times this, and add up to `total`.
    factor: f64,
    total: u64,
}

pub(super) struct LeafMaker<'a> {
    data: &'a Dataset<'a>,
    criterion: Criterion,
    fractions: Option<&'a [f64]>,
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
            class_weights: vec![0; classes],
        }
    }

    pub fn stats(&mut self, entries: &[Entry]) -> NodeStats {
        let (own, data, criterion) =
            (Rows::new(entries, self.fractions), self.data, self.criterion);
        let (rows, weight) = (entries.len() as u32, own.total.real() / own.factor);
        if criterion.classifies() {
            return NodeStats::of_classes(rows, weight, self.classes(own), criterion, data.outputs);
        }
        let (mut channels, mut impurity) = (SmallVec::new(), 0.0);
        for output in 0..data.outputs {
            let y = move |entry: &Entry| data.y(entry.row, output);
            if let [only] = entries {
                channels.push(Channel::new(output as u32, y(only), y(only) * weight));
                continue;
            }
            let value = match criterion {
                Criterion::AbsoluteError => own.median(y),
                _ => own.mean(-own.greatest(move |entry| -y(entry)), y),
            };
            impurity += match criterion {
                // This one is the commonest, and is worth inlining.
                Criterion::SquaredError => {
                    own.mean(0.0, move |entry| Criterion::SquaredError.loss(y(entry), value))
                }
                _ => own.mean(0.0, |entry| criterion.loss(y(entry), value)),
            };
            channels.push(Channel::new(output as u32, value, value * weight));
        }
        NodeStats { rows, weight, impurity: impurity / data.outputs as f64, channels }
    }

    /// The halves of `tally` are the whole weights of two classes.
    pub fn stats_of_tally(&mut self, tally: u64, rows: u32) -> NodeStats {
        let both = [0, 1].map(|label| Entry::new(0, (tally >> (32 * label)) as u32, label));
        let present = usize::from(both[0].count() == 0)..2 - usize::from(both[1].count() == 0);
        NodeStats { rows, ..self.stats(&both[present]) }
    }

    fn classes(&mut self, rows: Rows) -> SmallVec<[Channel; 2]> {
        let (mut channels, mut first_channel) = (SmallVec::new(), 0);
        let (labels, binary) = (self.data.labels(), self.data.is_binary());
        for (output, classes) in self.data.classes.iter().enumerate() {
            let mut present = SmallVec::<[u32; 16]>::new();
            for entry in rows.entries {
                let at = entry.row as usize * self.data.outputs + output;
                let label = if binary { entry.binary_label() } else { labels[at] };
                if self.class_weights[label as usize] == 0 {
                    present.push(label);
                }
                self.class_weights[label as usize] += rows.weight(entry);
            }
            present.sort_unstable();
            channels.extend(present.iter().map(|&label| {
                let own = std::mem::take(&mut self.class_weights[label as usize]).real();
                Channel::new(first_channel + label, own / rows.total.real(), own / rows.factor)
            }));
            first_channel += classes;
        }
        channels
    }
}

impl<'a> Rows<'a> {
    fn new(entries: &'a [Entry], fractions: Option<&'a [f64]>) -> Self {
        let mut rows = Self { entries, fractions, factor: 1.0, total: 0 };
        if let Some(all) = fractions {
            let heaviest = rows.greatest(|entry| all[entry.row as usize]);
            rows.factor = weight_factor(heaviest, entries.len());
        }
        Self { total: rows.sum(|entry| rows.weight(entry).into()) as u64, ..rows }
    }

    #[inline]
    fn weight(&self, entry: &Entry) -> u64 {
        let fraction = |all: &[f64]| round_positive(all[entry.row as usize], self.factor);
        self.fractions.map_or(entry.count().into(), fraction)
    }

    /// `of` all the entries, which for a large leaf is `of` each piece, joined.
    #[inline]
    fn by_piece<T: Send>(&self, of: &(dyn Fn(&[Entry]) -> T + Sync), join: fn(T, T) -> T) -> T {
        if self.entries.len() <= PIECE_ROWS {
            return of(self.entries);
        }
        let pieces = map_each(self.entries.chunks(PIECE_ROWS), of);
        pieces.into_iter().reduce(join).expect("a large leaf has pieces")
    }

    fn sum(&self, of: impl Fn(&Entry) -> u128 + Sync + Copy) -> u128 {
        self.by_piece(&|piece| piece.iter().map(of).sum(), |a, b| a + b)
    }

    fn greatest(&self, of: impl Fn(&Entry) -> f64 + Sync + Copy) -> f64 {
        let greater = |a: f64, b: f64| if b > a { b } else { a };
        self.by_piece(&|piece| piece.iter().map(of).fold(f64::NEG_INFINITY, greater), greater)
    }

    fn median(&self, of: impl Fn(&Entry) -> f64) -> f64 {
        let mut sorted = Vec::from_iter(self.entries.iter().map(|own| (of(own), self.weight(own))));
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
        (first_past((self.total - 1) / 2) + first_past(self.total / 2)) / 2.0
    }

    /// The weighted mean of a number that is never below `low`.
    fn mean(&self, low: f64, of: impl Fn(&Entry) -> f64 + Sync + Copy) -> f64 {
        let (range, total) =
            (self.greatest(move |entry| of(entry) - low).max(0.0), self.total.real());
        let (factor, rows) = (power2(62 - exponent_above(range)), *self);
        let whole = move |entry: &Entry| u128::from(round((of(entry) - low) * factor));
        let sum = self.sum(move |entry| whole(entry) * u128::from(rows.weight(entry)));
        let mean = low + sum.real() / total / factor;

        let rounded_weights = self.fractions.map_or(0.0, |_| self.entries.len() as f64 / total);
        if range * (f64::EPSILON + rounded_weights) <= mean.abs() * TOLERANCE {
            return mean;
        }
        // Large values cancel, or a light row is far out. These sums are exact.
        let (mut sum, mut weights) = (FSum::new(), FSum::new());
        for entry in self.entries {
            let fraction = |all: &[f64]| all[entry.row as usize] * self.factor;
            let (value, weight) =
                (of(entry), self.fractions.map_or(entry.count().into(), fraction));
            let product = value * weight;
            sum.add(product).add(value.mul_add(weight, -product));
            weights.add(weight);
        }
        sum.value() / weights.value()
    }
}
