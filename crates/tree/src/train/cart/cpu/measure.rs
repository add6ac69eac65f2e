//! A node's weights and targets, and the fixed-point scales that its own rows call for.

use crate::data::dataset::Dataset;
use crate::data::entry::Entry;
use crate::model::Criterion;
use crate::numeric::fixed::{
    Sum, bit_length, exponent_above, positive_origin, power2, round, round_positive, target_bits,
    weight_factor, x_log2_x_table,
};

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
    /// One output's targets after another's.
    targets: Vec<f64>,
    pub scales: Vec<Scale>,
    /// The size of 1 in the fixed point of the output with the widest range.
    pub unit: f64,
    /// What terms of entropy are multiplied by before they are cut to whole numbers.
    pub entropy_factor: f64,
    pub x_log2_x: &'static [f64],
    keep_positive: bool,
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
        self.weights.clear();
        self.weight_factor = 1.0;
        if let Some(fractions) = fractions {
            let weights = entries.iter().map(|entry| fractions[entry.row as usize]);
            self.weight_factor = weight_factor(weights.clone().fold(0.0, f64::max), entries.len());
            self.weights.extend(weights.map(|weight| round_positive(weight, self.weight_factor)));
        } else {
            self.weights.extend(entries.iter().map(|entry| u64::from(entry.count())));
        }
        self.weight = self.weights.iter().sum();

        self.targets.clear();
        if data.is_binary() {
            self.targets.extend(entries.iter().map(|entry| f64::from(entry.binary_label())));
        } else {
            for output in 0..data.outputs {
                self.targets.extend(entries.iter().map(|entry| data.y(entry.row, output)));
            }
        }

        self.scales.clear();
        if criterion.classifies() {
            self.scales.resize(data.outputs, Scale { origin: 0.0, factor: 1.0, share: 1.0 });
            self.scale_classes(criterion);
        } else {
            self.keep_positive = criterion == Criterion::Poisson;
            self.scale_values(target_bits(self.weight, fractions.is_some()));
        }
        self.targets.chunks_exact(entries.len()).all(|ys| ys.iter().all(|&y| y == ys[0]))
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
        }
    }

    fn scale_values(&mut self, bits: i32) {
        let mut widest_factor = f64::INFINITY;
        self.unit = 0.0;
        for ys in self.targets.chunks_exact(self.weights.len()) {
            let (low, high) = ys.iter().fold((ys[0], ys[0]), |(low, high), &y| {
                (if y < low { y } else { low }, if y > high { y } else { high })
            });
            let origin = if self.keep_positive { positive_origin(low, high) } else { low };
            let (scale, unit) = Scale::over([origin, high], bits);
            (widest_factor, self.unit) = (widest_factor.min(scale.factor), self.unit.max(unit));
            self.scales.push(scale);
        }
        self.scales.iter_mut().for_each(|scale| scale.share = widest_factor / scale.factor);
    }

    pub fn targets(&self, output: usize) -> &[f64] {
        &self.targets[output * self.weights.len()..][..self.weights.len()]
    }

    /// Each row's weight and its target in `output`, both in fixed point.
    pub fn fixed(&self, output: usize) -> impl Iterator<Item = (u64, u64)> {
        let (Scale { origin, factor, .. }, keep_positive) =
            (self.scales[output], self.keep_positive);
        self.weights.iter().zip(self.targets(output)).map(move |(&weight, &y)| {
            let shifted = y - origin;
            (
                weight,
                if keep_positive {
                    round_positive(shifted, factor)
                } else {
                    round(shifted * factor)
                },
            )
        })
    }

    /// A weight in fixed point as the user's weight.
    pub fn real_weight(&self, weight: u64) -> f64 {
        weight.real() / self.weight_factor
    }
}
