//! Half the Poisson deviance falls by each side's sum times ln(its mean / the node's mean).

use std::f64::consts::{LN_2, LOG2_E};

use super::score::{Measure, Side, SumScore, divergence_bound};
use crate::numeric::fixed::{NEAR_MEAN, Sum, log2, poisson_near_mean};

#[derive(Default)]
pub(crate) struct Poisson;

impl<S: Sum> SumScore<S> for Poisson {
    #[inline(always)]
    fn score(node: &Measure, left: Side<S>, right: Side<S>, share: f64, base: f64) -> f64 {
        // A leaf that predicts zero would have infinite loss on any later positive target.
        if base == 0.0 && (left.sum == S::default() || right.sum == S::default()) {
            return f64::NEG_INFINITY;
        }
        let (left_weight, right_weight) = (left.weight.real(), right.weight.real());
        let weight = node.weight.real();
        let sum = (left.sum + right.sum).real() + base * weight;
        // A side's mean is the node's times 1 + cross / (its weight x sum), or 1 - that.
        let cross = left.sum.real() * right_weight - right.sum.real() * left_weight;
        if base > 0.0 || cross.abs() < NEAR_MEAN * left_weight.min(right_weight) * sum {
            let part = |weight: f64, cross: f64| weight * poisson_near_mean(cross / (weight * sum));
            let parts = part(left_weight, cross) + part(right_weight, -cross);
            return parts * (sum / weight * LOG2_E) * share;
        }
        let part = |side: Side<S>| {
            side.sum.real() * log2(side.sum.real() * weight / (side.weight.real() * sum))
        };
        (part(left) + part(right)) * share
    }

    #[inline]
    fn bound(node: &Measure, left: Side<S>, right: Side<S>, share: f64, base: f64) -> f64 {
        let (weights, per_weight) =
            ([left.weight.real(), right.weight.real()], 1.0 / node.weight.real());
        let mean = (left.sum + right.sum).real() * per_weight + base;
        let cross = left.sum.real() * weights[1] - right.sum.real() * weights[0];
        divergence_bound(weights.map(|side| side * mean), cross * per_weight) * share
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        score / node.weight_factor * node.unit * LN_2
    }
}
