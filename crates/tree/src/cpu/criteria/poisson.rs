//! Half the Poisson deviance falls by each side's sum times ln(its mean / the node's mean).

use std::f64::consts::LN_2;

use super::{Measure, Side, SumScore};
use crate::fixed::{Sum, log2};

#[derive(Default)]
pub(in crate::cpu) struct Poisson;

impl<S: Sum> SumScore<S> for Poisson {
    #[inline]
    fn score(node: &Measure, left: Side<S>, right: Side<S>, share: f64) -> f64 {
        // A leaf that predicts zero would have infinite loss on any later positive target.
        if left.sum == S::default() || right.sum == S::default() {
            return f64::NEG_INFINITY;
        }
        let (weight, sum) = (node.weight.real(), (left.sum + right.sum).real());
        let part = |side: Side<S>| {
            side.sum.real() * log2(side.sum.real() * weight / (side.weight.real() * sum))
        };
        (part(left) + part(right)) * share
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        score / node.weight_factor * node.unit * LN_2
    }
}
