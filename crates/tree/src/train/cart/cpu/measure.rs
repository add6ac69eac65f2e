//! A node's weights and targets, and the fixed-point scales that its own rows call for.

use super::lanes::first;
use crate::data::dataset::{Dataset, Target};
use crate::data::entry::Entry;
use crate::model::Criterion;
use crate::numeric::fixed::{
    Sum, bit_length, exponent_above, positive_origin, power2, round, round_positive, target_bits,
    weight_factor, x_log2_x, x_log2_x_table,
};
use crate::numeric::lanes::vectorized;

/// How one output's targets become whole numbers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scale {
    pub origin: f64,
    pub factor: f64,
    /// This output's unit over that of the output with the widest range.
    pub share: f64,
}

impl Scale {
    /// Fits targets from `origin` to `high` into `bits`, and also gives the size of 1 there.
    #[inline(always)]
    fn over([origin, high]: [f64; 2], bits: i32) -> (Self, f64) {
        let spare = bits - exponent_above(high - origin);
        (Self { origin, factor: power2(spare), share: 1.0 }, power2(-spare))
    }
}

#[derive(Default)]
pub(crate) struct Measure {
    /// Each row's weight in fixed point.
    pub weights: Vec<u64>,
    /// Their sum.
    pub weight: u64,
    pub weight_factor: f64,
    /// One row's targets after another's, in the first for a regression and else in the second.
    values: Vec<f64>,
    labels: Vec<u32>,
    /// Each output's number of classes.
    pub classes: Vec<u32>,
    /// Each output's least and greatest target.
    lows: Vec<f64>,
    highs: Vec<f64>,
    classifies: bool,
    pub scales: Vec<Scale>,
    /// The size of 1 in the fixed point of the output with the widest range.
    pub unit: f64,
    /// What terms of entropy are multiplied by before they are cut to whole numbers.
    pub entropy_factor: f64,
    /// The term of the node's weight.
    pub entropy_term: u64,
    x_log2_x: &'static [f64],
    keep_positive: bool,
    /// Whether a feature has one cut to score, and not many.
    pub has_one_cut: bool,
}

impl Measure {
    /// Reads the node's rows, and returns whether its targets are all the same.
    pub fn take(
        &mut self,
        data: &Dataset,
        criterion: Criterion,
        fractions: Option<&[f64]>,
        entries: &[Entry],
    ) -> bool {
        vectorized(
            #[inline(always)]
            || {
                self.take_weights(fractions, entries);
                self.classifies = criterion.classifies();
                match data.target {
                    Target::Labels(labels) => self.take_labels(data, labels, criterion, entries),
                    Target::Values(values) => {
                        self.keep_positive = criterion == Criterion::Poisson;
                        let bits = target_bits(self.weight, fractions.is_some());
                        self.take_values(values, data.outputs, bits, entries)
                    }
                }
            },
        )
    }

    #[inline(always)]
    fn take_weights(&mut self, fractions: Option<&[f64]>, entries: &[Entry]) {
        self.weights.resize(entries.len(), 0);
        (self.weight, self.weight_factor) = (0, 1.0);
        let Some(fractions) = fractions else {
            for (weight, entry) in self.weights.iter_mut().zip(entries) {
                *weight = entry.count().into();
            }
            return self.weight = self.weights.iter().sum();
        };
        // The bits of positive numbers order as the numbers do.
        let (mut heaviest, mut total) = (0, 0);
        for (weight, entry) in self.weights.iter_mut().zip(entries) {
            *weight = fractions[entry.row as usize].to_bits();
            heaviest = heaviest.max(*weight);
        }
        let factor = weight_factor(f64::from_bits(heaviest), entries.len());
        for weight in &mut self.weights {
            *weight = round_positive(f64::from_bits(*weight), factor);
            total += *weight;
        }
        (self.weight, self.weight_factor) = (total, factor);
    }

    #[inline(always)]
    fn take_labels(
        &mut self,
        data: &Dataset,
        all: &[u32],
        criterion: Criterion,
        entries: &[Entry],
    ) -> bool {
        let labels = first(&mut self.labels, entries.len() * data.outputs);
        if data.is_binary() {
            labels.iter_mut().zip(entries).for_each(|(label, entry)| *label = entry.binary_label());
        } else {
            copy_rows(all, data.outputs, entries, labels);
        }
        let is_pure =
            labels[data.outputs..].iter().zip(&*labels).all(|(own, before)| own == before);
        self.classes.clone_from(&data.classes);
        self.scales.resize(data.outputs, Scale { origin: 0.0, factor: 1.0, share: 1.0 });
        self.scale_classes(criterion);
        is_pure
    }

    #[inline(always)]
    fn take_values(&mut self, all: &[f64], outputs: usize, bits: i32, entries: &[Entry]) -> bool {
        let values = first(&mut self.values, entries.len() * outputs);
        copy_rows(all, outputs, entries, values);
        let (mut widest_factor, mut is_pure) = (f64::INFINITY, true);
        self.unit = 0.0;
        self.scales.clear();
        let (lows, highs) = (first(&mut self.lows, outputs), first(&mut self.highs, outputs));
        let widen = |(low, high): (f64, f64), y: f64| {
            (if y < low { y } else { low }, if y > high { y } else { high })
        };
        lows.copy_from_slice(&values[..outputs]);
        highs.copy_from_slice(lows);
        if outputs == 1 {
            (lows[0], highs[0]) = values.iter().copied().fold((lows[0], highs[0]), widen);
        } else {
            for row in values.chunks_exact(outputs) {
                for ((low, high), &y) in lows.iter_mut().zip(&mut *highs).zip(row) {
                    (*low, *high) = widen((*low, *high), y);
                }
            }
        }
        for (&low, &high) in lows.iter().zip(&*highs) {
            // Adding zero turns -0.0 into 0.0.
            let origin = if self.keep_positive { positive_origin(low, high) } else { low } + 0.0;
            let (scale, unit) = Scale::over([origin, high], bits);
            (widest_factor, self.unit) = (widest_factor.min(scale.factor), self.unit.max(unit));
            is_pure &= low == high;
            self.scales.push(scale);
        }
        self.scales.iter_mut().for_each(|scale| scale.share = widest_factor / scale.factor);
        is_pure
    }

    /// As [`Measure::take`] for one output and whole weights, but keeps nothing for each row.
    #[inline(always)]
    pub fn take_totals(&mut self, weight: u64, [low, high]: [f64; 2], classifies: bool) -> Scale {
        let (scale, unit) = Scale::over([low, high], target_bits(weight, false));
        (self.weight, self.weight_factor) = (weight, 1.0);
        self.unit = if classifies { 1.0 } else { unit };
        scale
    }

    /// As [`Measure::take_totals`], for any number of classes.
    #[inline(always)]
    pub fn take_classes(&mut self, weight: u64, criterion: Criterion) {
        (self.weight, self.weight_factor) = (weight, 1.0);
        self.scale_classes(criterion);
    }

    #[inline(always)]
    fn scale_classes(&mut self, criterion: Criterion) {
        self.unit = 1.0;
        if criterion == Criterion::Entropy {
            self.entropy_factor = power2(56 - bit_length(self.weight));
            self.x_log2_x = x_log2_x_table();
            self.entropy_term = self.entropy_of(self.weight);
        }
    }

    /// `weight log2 weight`, in this node's fixed point.
    #[inline]
    pub fn entropy_of(&self, weight: u64) -> u64 {
        let known = usize::try_from(weight).ok().and_then(|at| self.x_log2_x.get(at));
        (known.map_or_else(|| x_log2_x(weight), |&term| term) * self.entropy_factor) as i64 as u64
    }

    /// One row's after another's.
    #[inline]
    pub fn labels(&self) -> &[u32] {
        &self.labels[..self.weights.len() * self.scales.len()]
    }

    /// One row's after another's.
    #[inline]
    pub fn values(&self) -> &[f64] {
        &self.values[..self.weights.len() * self.scales.len()]
    }

    /// The greatest target in fixed point, in the unit of the output with the widest range.
    pub fn greatest(&self) -> f64 {
        let each = self.scales.iter().zip(&self.highs);
        each.fold(0.0, |top, (own, high)| {
            top.max(((high - own.origin) * own.factor + 1.0) * own.share)
        })
    }

    /// A regression's target in fixed point. This is `fixed::round`, in a form that has vector
    /// instructions.
    #[inline(always)]
    pub fn round(&self, y: f64, origin: f64, factor: f64) -> f64 {
        let least = if self.keep_positive & (y > origin) { 1.0 } else { 0.0 };
        let rounded = ((y - origin) * factor + 0.5).floor();
        if rounded > least { rounded } else { least }
    }

    /// Each row's weight and its target in `output`, both in fixed point.
    #[inline(always)]
    pub fn fixed(&self, output: usize) -> impl Iterator<Item = (u64, u64)> {
        let (Scale { origin, factor, .. }, outputs) = (self.scales[output], self.scales.len());
        self.weights.iter().enumerate().map(move |(place, &weight)| {
            let at = place * outputs + output;
            match self.classifies {
                true => (weight, self.labels[at].into()),
                false if self.keep_positive => {
                    (weight, round_positive(self.values[at] - origin, factor))
                }
                false => (weight, round((self.values[at] - origin) * factor)),
            }
        })
    }

    /// A weight in fixed point as the user's weight.
    pub fn real_weight(&self, weight: u64) -> f64 {
        weight.real() / self.weight_factor
    }
}

/// Copies the targets of `entries` from `all`.
#[inline(always)]
fn copy_rows<T: Copy>(all: &[T], outputs: usize, entries: &[Entry], targets: &mut [T]) {
    macro_rules! copy {
        ($outputs:expr) => {
            for (own, entry) in targets.chunks_exact_mut($outputs).zip(entries) {
                own.copy_from_slice(&all[entry.row as usize * $outputs..][..$outputs]);
            }
        };
    }
    // A copy of a known length needs no call.
    match outputs {
        1 => copy!(1),
        2 => copy!(2),
        3 => copy!(3),
        4 => copy!(4),
        _ => copy!(outputs),
    }
}
