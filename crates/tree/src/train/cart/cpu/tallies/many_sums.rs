//! A tally of weight and weighted targets for several outputs, whose scores are added in order.

use std::marker::PhantomData;

use super::Tally;
use crate::numeric::fixed::{Sum, whole};
use crate::numeric::lanes::{vectorized, widely_vectorized};
use crate::train::cart::cpu::criteria::score::{Side, SumScore};
use crate::train::cart::cpu::lanes::first;
use crate::train::cart::cpu::measure::Measure;

/// Residuals are added this many at a time.
const LANES: usize = 4;
/// This many outputs are scored side by side, before their scores are added.
const RUN: usize = 32;

#[derive(Default)]
pub(crate) struct ManySums<S, C> {
    /// One row's weighted targets after another's, and their sums.
    rows: Vec<S>,
    all: Vec<S>,
    /// For squared error, each row's weighted distances from the means, in the widest output's unit.
    residuals: Vec<[f64; LANES]>,
    /// The lanes of those that a row has; none if they are not worth having.
    width: usize,
    /// The outputs' origins, factors, means and shares.
    scales: [Vec<f64>; 4],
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
    /// Adds the outputs' scores, or their bounds.
    #[inline(always)]
    fn add_up<const BOUNDS: bool>(&self, node: &Measure, left: &Left<S>) -> f64 {
        let (mut total, mut terms) = (0.0, [0.0; RUN]);
        let runs = left.sums.chunks(RUN).zip(self.all.chunks(RUN)).zip(node.scales.chunks(RUN));
        widely_vectorized(
            #[inline(always)]
            || {
                for ((sums, all), scales) in runs {
                    let outputs = sums.iter().zip(all).zip(scales);
                    for (term, ((&sum, &all), scale)) in terms.iter_mut().zip(outputs) {
                        let own = Side { weight: left.weight, sum };
                        let rest = Side { weight: node.weight, sum: all } - own;
                        let (share, base) = (scale.share, scale.origin * scale.factor);
                        *term = match BOUNDS {
                            true => C::bound(node, own, rest, share, base),
                            false => C::score(node, own, rest, share, base),
                        };
                    }
                    total = terms[..sums.len()].iter().fold(total, |total, term| total + term);
                }
            },
        );
        total
    }
}

impl<S: Sum, C: SumScore<S>> Tally for ManySums<S, C> {
    type Left = Left<S>;
    type Load = u64;

    fn prepare(&mut self, node: &Measure) {
        let (rows, outputs) = (node.weights.len(), node.scales.len());
        let is_bounded = C::IS_SQUARED_ERROR && !node.has_one_cut && outputs > LANES;
        self.width = if is_bounded { outputs.div_ceil(LANES) } else { 0 };
        let Self { rows: products, all, residuals, scales, width, .. } = self;
        products.resize(products.len().max(rows * outputs), S::default());
        all.clear();
        all.resize(outputs, S::default());
        scales.iter_mut().for_each(Vec::clear);
        let [origins, factors, means, shares] = scales;
        origins.extend(node.scales.iter().map(|scale| scale.origin));
        factors.extend(node.scales.iter().map(|scale| scale.factor));
        let (origins, factors, all) =
            (&origins[..outputs], &factors[..outputs], &mut all[..outputs]);
        let targets = || node.values().chunks_exact(outputs).zip(&node.weights);
        vectorized(
            #[inline(always)]
            || {
                for ((ys, &weight), products) in targets().zip(products.chunks_exact_mut(outputs)) {
                    for at in 0..outputs {
                        let y = whole(node.round(ys[at], origins[at], factors[at]));
                        products[at] = S::from(weight) * S::from(y);
                        all[at] += products[at];
                    }
                }
                if *width == 0 {
                    return;
                }
                means.extend(all.iter().map(|sum| sum.real() / node.weight.real()));
                shares.extend(node.scales.iter().map(|scale| scale.share));
                let (means, shares) = (&means[..outputs], &shares[..outputs]);
                // Spare lanes are never written, and so stay zero.
                for ((ys, weight), residuals) in
                    targets().zip(first(residuals, rows * *width).chunks_exact_mut(*width))
                {
                    let residuals = &mut residuals.as_flattened_mut()[..outputs];
                    for at in 0..outputs {
                        let y = node.round(ys[at], origins[at], factors[at]);
                        residuals[at] = (y - means[at]) * shares[at] * weight.real();
                    }
                }
            },
        );
        let roundings = (rows + 32) as f64 * f64::EPSILON;
        self.error = roundings * node.weight.real() * node.greatest() * (outputs as f64).sqrt();
    }

    fn clear(&self, left: &mut Left<S>) {
        left.weight = 0;
        left.sums.clear();
        left.sums.resize(self.all.len(), S::default());
        left.residuals.clear();
        left.residuals.resize(self.width, [0.0; LANES]);
    }

    #[inline]
    fn add(&self, node: &Measure, left: &mut Left<S>, (place, _): (usize, u64)) {
        left.weight += node.weights[place];
        let (row, residuals) =
            (&self.rows[place * self.all.len()..], &self.residuals[place * self.width..]);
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
        if self.width == 0 {
            return C::IS_SQUARED_ERROR || self.add_up::<true>(node, left) >= least;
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
        self.add_up::<false>(node, left)
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        C::gain(node, score)
    }
}
