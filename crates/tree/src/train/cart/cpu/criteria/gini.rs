//! Weight times Gini impurity is the weight less (the sum of squared class weights) / weight.

use super::score::{ClassScore, Corners, Measure, Side, SumScore, TWO_CLASSES};
use super::squared_error::SquaredError;
use crate::numeric::fixed::Sum;

#[derive(Default)]
pub(crate) struct Gini;

impl<S: Sum> ClassScore<S> for Gini {
    const CHEAP: bool = true;

    #[inline]
    fn term(_: &Measure, weight: u64) -> S {
        S::from(weight) * S::from(weight)
    }

    #[inline]
    fn bound(node: &Measure, left: u64, [on_left, on_right, all]: [f64; 3]) -> f64 {
        let after = on_left / left.real() + on_right / (node.weight - left).real();
        after * (1.0 + 1e-10) - all / node.weight.real()
    }

    #[inline]
    fn score(node: &Measure, left: Side<S>, right: Side<S>, all: S) -> f64 {
        let (left_weight, right_weight) = (left.weight.real(), right.weight.real());
        let crossed = left.sum.real() * right_weight + right.sum.real() * left_weight;
        crossed / (left_weight * right_weight) - all.real() / node.weight.real()
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        score / node.weight_factor
    }
}

/// With two classes, Gini impurity is twice the variance of the label.
impl SumScore<u64> for Gini {
    const CORNERS: Option<Corners<Side<u64>>> = TWO_CLASSES;
    const CHEAP: bool = true;

    #[inline]
    fn score(node: &Measure, left: Side<u64>, right: Side<u64>, share: f64, base: f64) -> f64 {
        SquaredError::score(node, left, right, share, base)
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        2.0 * <SquaredError as SumScore<u64>>::gain(node, score)
    }
}
