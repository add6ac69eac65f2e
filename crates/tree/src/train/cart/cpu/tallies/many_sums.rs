//! A tally of weight and weighted targets for several outputs, whose scores are added in order.

use std::marker::PhantomData;

use super::Tally;
use crate::numeric::fixed::Sum;
use crate::numeric::lanes::vectorized;
use crate::train::cart::cpu::criteria::score::{Side, SumScore};
use crate::train::cart::cpu::measure::Measure;

/// Residuals are added this many at a time.
const LANES: usize = 4;

#[derive(Default)]
pub(crate) struct ManySums<S, C> {
    /// One row's weighted targets after another's, and their sums.
    rows: Vec<S>,
    all: Vec<S>,
    /// For squared error, each row's weighted distances from the means, in the widest output's unit.
    residuals: Vec<[f64; LANES]>,
    /// The most that rounding moves the length of a sum of those, here and in the exact score.
    error: f64,
    criterion: PhantomData<C>,
}

#[derive(Clone, Default)]
pub(crate) struct Left<S> {
    weight: u64,
    sums: Vec<S>,
    residuals: Vec<[f64; LANES]>,
}

impl<S: Sum, C: SumScore<S>> ManySums<S, C> {
    /// The lanes of residuals that a row has.
    fn width(&self) -> usize {
        if C::IS_SQUARED_ERROR { self.all.len().div_ceil(LANES) } else { 0 }
    }

    /// Adds what `score` gives for each output.
    #[inline(always)]
    fn add_up(
        &self,
        node: &Measure,
        left: &Left<S>,
        score: impl Fn(&Measure, Side<S>, Side<S>, f64, f64) -> f64,
    ) -> f64 {
        let outputs = left.sums.iter().zip(&self.all).zip(&node.scales);
        outputs.fold(0.0, |total, ((&sum, &all), scale)| {
            let (own, all) =
                (Side { weight: left.weight, sum }, Side { weight: node.weight, sum: all });
            total + score(node, own, all - own, scale.share, scale.origin * scale.factor)
        })
    }
}

impl<S: Sum, C: SumScore<S>> Tally for ManySums<S, C> {
    type Left = Left<S>;
    type Load = u64;

    fn prepare(&mut self, node: &Measure) {
        let (rows, outputs) = (node.weights.len(), node.scales.len());
        self.rows.resize(rows * outputs, S::default());
        self.all.resize(outputs, S::default());
        let (width, mut greatest) = (self.width() * LANES, 0.0f64);
        self.residuals.clear();
        self.residuals.resize(rows * width / LANES, [0.0; LANES]);
        for (output, scale) in node.scales.iter().enumerate() {
            let (mut all, mut top) = (S::default(), 0);
            for (place, (weight, y)) in node.fixed(output).enumerate() {
                let own = S::from(weight) * S::from(y);
                (self.rows[place * outputs + output], all, top) = (own, all + own, top.max(y));
            }
            (self.all[output], greatest) = (all, greatest.max(top.real() * scale.share));
        }
        if C::IS_SQUARED_ERROR {
            let residuals = self.residuals.as_flattened_mut().chunks_exact_mut(width);
            for ((row, residuals), weight) in
                self.rows.chunks_exact(outputs).zip(residuals).zip(&node.weights)
            {
                let part = weight.real() / node.weight.real();
                let sums = row.iter().zip(&self.all).zip(&node.scales);
                for (((own, all), scale), residual) in sums.zip(residuals) {
                    *residual = (own.real() - all.real() * part) * scale.share;
                }
            }
        }
        let roundings = (rows + 32) as f64 * f64::EPSILON;
        self.error = roundings * node.weight.real() * greatest * (outputs as f64).sqrt();
    }

    fn clear(&self, left: &mut Left<S>) {
        left.weight = 0;
        left.sums.clear();
        left.sums.resize(self.all.len(), S::default());
        left.residuals.clear();
        left.residuals.resize(self.width(), [0.0; LANES]);
    }

    #[inline]
    fn add(&self, node: &Measure, left: &mut Left<S>, (place, _): (usize, u64)) {
        left.weight += node.weights[place];
        let (row, residuals) =
            (&self.rows[place * self.all.len()..], &self.residuals[place * self.width()..]);
        vectorized(
            #[inline(always)]
            || {
                left.sums.iter_mut().zip(row).for_each(|(sum, &own)| *sum += own);
                for (sums, own) in left.residuals.iter_mut().zip(residuals) {
                    *sums = std::array::from_fn(|lane| sums[lane] + own[lane]);
                }
            },
        );
    }

    fn weight(left: &Left<S>) -> u64 {
        left.weight
    }

    #[inline]
    fn may_reach(&self, node: &Measure, left: &Left<S>, least: f64) -> bool {
        if !C::IS_SQUARED_ERROR {
            return self.add_up(node, left, C::bound) >= least;
        }
        // The score is (the node's weight x the length of the residuals)^2 over the sides' weights.
        let mut squares = [0.0; LANES];
        for own in &left.residuals {
            squares = std::array::from_fn(|lane| squares[lane] + own[lane] * own[lane]);
        }
        let length = (squares.iter().sum::<f64>().sqrt() + self.error) * node.weight.real();
        length * length * (1.0 + 1e-9)
            >= least * left.weight.real() * (node.weight - left.weight).real()
    }

    fn score(&self, node: &Measure, left: &Left<S>) -> f64 {
        self.add_up(node, left, C::score)
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        C::gain(node, score)
    }
}
