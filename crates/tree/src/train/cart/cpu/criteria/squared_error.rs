//! Variance falls by (left weight x right weight / weight) x (the difference of the means)^2.

use super::score::{Measure, Side, SumScore};
use crate::numeric::fixed::Sum;

#[derive(Default)]
pub(crate) struct SquaredError;

impl<S: Sum> SumScore<S> for SquaredError {
    const CHEAP: bool = true;
    const IS_SQUARED_ERROR: bool = true;

    #[inline]
    fn score(_: &Measure, left: Side<S>, right: Side<S>, share: f64, _: f64) -> f64 {
        let (left_weight, right_weight) = (left.weight.real(), right.weight.real());
        let difference = (left.sum.real() * right_weight - right.sum.real() * left_weight) * share;
        difference * difference / (left_weight * right_weight)
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        score / node.weight.real() / node.weight_factor * node.unit * node.unit
    }
}
