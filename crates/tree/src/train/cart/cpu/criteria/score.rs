//! What a criterion provides to score a cut.

use std::ops::{Add, Sub};

use crate::numeric::fixed::Sum;
pub(super) use crate::train::cart::cpu::measure::Measure;
pub(super) use crate::train::cart::cpu::tallies::Corners;

/// The rows on one side of a cut.
#[derive(Clone, Copy, Default)]
pub(crate) struct Side<S> {
    pub weight: u64,
    pub sum: S,
}

/// Where the target is 0 or 1, the sum is the weight of class 1.
pub(super) const TWO_CLASSES: Option<Corners<Side<u64>>> =
    Some(|Side { weight, sum }| [Side { weight: sum, sum }, Side { weight: weight - sum, sum: 0 }]);

impl<S: Sum> Add for Side<S> {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { weight: self.weight + other.weight, sum: self.sum + other.sum }
    }
}

impl<S: Sum> Sub for Side<S> {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self { weight: self.weight - other.weight, sum: self.sum - other.sum }
    }
}

/// A criterion that needs each side's sum of weight times target.
pub(crate) trait SumScore<S>: Default + Send + Sync {
    /// See [`Tally`](crate::train::cart::cpu::tallies::Tally) for these two.
    const CORNERS: Option<Corners<Side<S>>> = None;
    const CHEAP: bool = false;

    /// One output's score. `share` is the size of its unit, and `base` its origin in fixed point.
    fn score(node: &Measure, left: Side<S>, right: Side<S>, share: f64, base: f64) -> f64;

    /// The fall in weight times impurity that `score` stands for.
    fn gain(node: &Measure, score: f64) -> f64;
}

/// A criterion that needs each side's sum of one term for each class.
pub(crate) trait ClassScore<S>: Default + Send + Sync {
    /// See [`Tally`](crate::train::cart::cpu::tallies::Tally).
    const CHEAP: bool = false;

    /// The term of a class of this weight.
    fn term(node: &Measure, weight: u64) -> S;

    /// One output's score; `all` is the sum of terms before the cut.
    fn score(node: &Measure, left: Side<S>, right: Side<S>, all: S) -> f64;

    /// The fall in weight times impurity that `score` stands for.
    fn gain(node: &Measure, score: f64) -> f64;
}
