//! What a criterion provides to score a cut.

use std::ops::{Add, Sub};

use crate::numeric::fixed::Sum;
pub(super) use crate::train::cart::cpu::measure::Measure;
pub(super) use crate::train::cart::cpu::tallies::Corners;
use crate::train::cart::cpu::tallies::Load;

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

impl<S: Sum + Load> Load for Side<S> {
    const WORDS: usize = 1 + S::WORDS;

    #[inline(always)]
    fn word(self, at: usize) -> u64 {
        if at == 0 { self.weight } else { self.sum.word(at - 1) }
    }

    #[inline(always)]
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        Self { weight: word(0), sum: S::from_words(|at| word(at + 1)) }
    }
}

/// A criterion that needs each side's sum of weight times target.
pub(crate) trait SumScore<S>: Default + Send + Sync {
    /// See [`Tally`](crate::train::cart::cpu::tallies::Tally) for these two.
    const CORNERS: Option<Corners<Side<S>>> = None;
    const CHEAP: bool = false;
    /// Whether several outputs' scores follow from their residuals' length.
    const IS_SQUARED_ERROR: bool = false;

    /// One output's score. `share` is the size of its unit, and `base` its origin in fixed point.
    fn score(node: &Measure, left: Side<S>, right: Side<S>, share: f64, base: f64) -> f64;

    /// No less than the score, and quicker to find.
    #[inline]
    fn bound(node: &Measure, left: Side<S>, right: Side<S>, share: f64, base: f64) -> f64 {
        Self::score(node, left, right, share, base)
    }

    /// The fall in weight times impurity that `score` stands for.
    fn gain(node: &Measure, score: f64) -> f64;
}

/// A criterion that needs each side's sum of one term for each class.
pub(crate) trait ClassScore<S: Sum>: Default + Send + Sync {
    /// See [`Tally`](crate::train::cart::cpu::tallies::Tally).
    const CHEAP: bool = false;

    /// The term of a class of this weight.
    fn term(node: &Measure, weight: u64) -> S;

    /// No less than the sum of all outputs' scores with this weight on the left. It is given all outputs'
    /// terms: at most those on the left, at most those on the right, and at least those before the cut.
    fn bound(node: &Measure, left: u64, terms: [f64; 3]) -> f64;

    /// One output's score; `all` is the sum of terms before the cut.
    fn score(node: &Measure, left: Side<S>, right: Side<S>, all: S) -> f64;

    /// The score from the two sides' terms and the node's, for outputs that share these `weights`.
    #[inline]
    fn for_weights(node: &Measure, weights: [u64; 2]) -> impl Fn([S; 2], S) -> f64 {
        move |[on_left, on_right], all| {
            let side = |at: usize, sum| Side { weight: weights[at], sum };
            Self::score(node, side(0, on_left), side(1, on_right), all)
        }
    }

    /// The fall in weight times impurity that `score` stands for.
    fn gain(node: &Measure, score: f64) -> f64;
}

/// No less than the sum of `own log2(own / expected)` over two sides that are expected to have these
/// amounts, where the first has `excess` more and the second as much less.
#[inline(always)]
pub(super) fn divergence_bound([first, second]: [f64; 2], excess: f64) -> f64 {
    // For each side, own ln(own / expected) - excess <= excess^2 / (expected + the lesser of the two).
    let (first, second) = (2.0 * first + excess.min(0.0), 2.0 * second - excess.max(0.0));
    let (all, scale) = (first + second, (1.0 + 1e-9) * std::f64::consts::LOG2_E);
    excess * excess * all * scale / (first * second).max(f64::MIN_POSITIVE) + 1e-13 * all
}
