//! Weight times entropy is `w log2 w` of the weight less the sum of `w log2 w` over the classes.
//!
//! Each term is cut to a whole number before it is added, so a score depends only on the classes'
//! weights and not on the order in which rows arrived.

use super::score::{ClassScore, Corners, Measure, Side, SumScore, TWO_CLASSES, divergence_bound};
use crate::numeric::fixed::Sum;

#[derive(Default)]
pub(crate) struct Entropy;

impl ClassScore<u64> for Entropy {
    #[inline]
    fn term(node: &Measure, weight: u64) -> u64 {
        node.entropy_of(weight)
    }

    #[inline]
    fn bound(node: &Measure, left: u64, [on_left, on_right, all]: [f64; 3]) -> f64 {
        let sides = Self::term(node, left) + Self::term(node, node.weight - left);
        let fall = node.entropy_term.real() * (1.0 + 1e-10) - sides.real();
        fall * node.scales.len() as f64 + on_left + on_right - all
    }

    #[inline]
    fn score(node: &Measure, left: Side<u64>, right: Side<u64>, all: u64) -> f64 {
        Self::for_weights(node, [left.weight, right.weight])([left.sum, right.sum], all)
    }

    #[inline]
    fn for_weights(node: &Measure, weights: [u64; 2]) -> impl Fn([u64; 2], u64) -> f64 {
        let sides = weights.map(|weight| Self::term(node, weight) as i64);
        move |terms, all| {
            let after = (sides[0] - terms[0] as i64) + (sides[1] - terms[1] as i64);
            (node.entropy_term as i64 - all as i64 - after) as f64
        }
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        score / node.entropy_factor / node.weight_factor
    }
}

impl SumScore<u64> for Entropy {
    const CORNERS: Option<Corners<Side<u64>>> = TWO_CLASSES;

    #[inline]
    fn score(node: &Measure, left: Side<u64>, right: Side<u64>, _: f64, _: f64) -> f64 {
        let terms = |side: Side<u64>| {
            let sum = Self::term(node, side.sum) + Self::term(node, side.weight - side.sum);
            Side { sum, ..side }
        };
        <Self as ClassScore<u64>>::score(node, terms(left), terms(right), terms(left + right).sum)
    }

    #[inline]
    fn bound(node: &Measure, left: Side<u64>, right: Side<u64>, _: f64, _: f64) -> f64 {
        let (weights, weight) = ([left.weight.real(), right.weight.real()], node.weight.real());
        let (ones, per_weight) = (left.sum + right.sum, 1.0 / weight);
        let excess = (left.sum.real() * weights[1] - right.sum.real() * weights[0]) * per_weight;
        let expected = |class: u64| weights.map(|side| side * class.real() * per_weight);
        let bits = divergence_bound(expected(ones), excess)
            + divergence_bound(expected(node.weight - ones), -excess);
        // Each of the score's nine terms is rounded.
        (bits + 1e-12 * weight) * node.entropy_factor
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        <Self as ClassScore<u64>>::gain(node, score)
    }
}
