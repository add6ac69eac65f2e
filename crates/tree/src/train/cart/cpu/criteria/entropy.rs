//! Weight times entropy is `w log2 w` of the weight less the sum of `w log2 w` over the classes.
//!
//! Each term is cut to a whole number before it is added, so a score depends only on the classes'
//! weights and not on the order in which rows arrived.

use super::score::{ClassScore, Corners, Measure, Side, SumScore, TWO_CLASSES};
use crate::numeric::fixed::x_log2_x;

#[derive(Default)]
pub(crate) struct Entropy;

impl ClassScore<u64> for Entropy {
    #[inline]
    fn term(node: &Measure, weight: u64) -> u64 {
        let known = usize::try_from(weight).ok().and_then(|at| node.x_log2_x.get(at));
        (known.map_or_else(|| x_log2_x(weight), |&term| term) * node.entropy_factor) as i64 as u64
    }

    #[inline]
    fn score(node: &Measure, left: Side<u64>, right: Side<u64>, all: u64) -> f64 {
        let cost = |weight, terms| Self::term(node, weight) as i64 - terms as i64;
        let after = cost(left.weight, left.sum) + cost(right.weight, right.sum);
        (cost(node.weight, all) - after) as f64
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

    fn gain(node: &Measure, score: f64) -> f64 {
        <Self as ClassScore<u64>>::gain(node, score)
    }
}
