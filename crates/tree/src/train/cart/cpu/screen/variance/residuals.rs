//! A node's targets in 32 bits, and how far an estimate from them can be from the exact score.
//!
//! A row's *residual* is `weight * (target - node's mean)`. If the residuals on one side of a cut add up
//! to `r`, and the sides weigh `a` and `b`, the cut's score is `(a + b)^2 * r^2 / (a * b)`. Its
//! *estimate* is `r^2 / (a * b)`, from rounded residuals and in `f32`.
//!
//! Rounding moves each target by at most 1/2. So it moves the difference of the sides' means by at most
//! 1, and the square root of an estimate by at most 1/2. Labels 0 and 1 round without error.

use crate::numeric::fixed::Sum;
use crate::train::cart::cpu::criteria::score::Side;
use crate::train::cart::cpu::lanes::{Floats, Ints, LANES};
use crate::train::cart::cpu::screen::keys::Keys;
use crate::train::cart::cpu::screen::targets::Targets;

/// In a small node a row's weight and residual share 32 bits, of which the weight takes these.
pub(super) const WEIGHT_BITS: i32 = 10;

/// The bits of a sum of residuals, besides its sign and one to spare.
const RESIDUAL_BITS: i32 = 30;

/// What `f32` can add to the error of an estimate's root: a share of it, and an amount.
const RELATIVE_ERROR: f64 = 1e-5;
const ABSOLUTE_ERROR: f64 = 0.01;

#[derive(Default)]
pub(crate) struct Residuals {
    pub rows: usize,
    pub is_binary: bool,
    /// Each row's weight and rounded residual. Spare lanes hold zero.
    pub weights: Vec<Ints>,
    pub residuals: Vec<Ints>,
    /// For regression, each row's target in fixed point, and its weight times that.
    pub targets: Vec<[f64; LANES]>,
    pub exact: Vec<[u64; LANES]>,
    /// The node's sums, in fixed point.
    pub all: Side<u64>,
    pub heaviest: u32,
    /// What targets were multiplied by before rounding, and what was then taken from two classes.
    pub scale: f64,
    pub centre: i64,
    /// The mean that is left after rounding, between -1 and 1.
    pub drift: f32,
    /// No rounded target is further than these below and above the mean.
    pub reach: [f32; 2],
}

impl Residuals {
    /// No sum of residuals may be much further from zero than 2 to this power.
    #[inline(always)]
    pub fn bits(&self) -> i32 {
        if self.is_small() { RESIDUAL_BITS - WEIGHT_BITS } else { RESIDUAL_BITS }
    }

    /// `total` is the sum of the residuals.
    #[inline(always)]
    pub fn finish(&mut self, total: i32, reach: [f64; 2]) {
        self.drift = (f64::from(total) / self.all.weight.real()) as f32;
        self.reach = reach.map(|reach| ((reach + 3.0) * (1.0 + RELATIVE_ERROR)) as f32);
    }

    /// The rows' weights, and their residuals.
    #[inline(always)]
    pub fn lanes(&self) -> (&[Ints], &[Ints]) {
        let width = self.rows.div_ceil(LANES);
        (&self.weights[..width], &self.residuals[..width])
    }

    /// The estimates of cuts with this weight and this residual on one side.
    #[inline(always)]
    pub fn estimate(&self, weight: Floats, residual: Ints) -> Floats {
        let residual = residual.real() - Floats::all(self.drift) * weight;
        residual * residual
            / self.product(weight, Floats::all(self.all.weight as i32 as f32) - weight)
    }

    /// The product of two sides' weights, but no less than any cut's.
    #[inline(always)]
    pub fn product(&self, left: Floats, right: Floats) -> Floats {
        (left * right).max(Floats::all((self.all.weight as i32 - 1) as f32))
    }

    /// As [`Targets::needed`].
    #[inline(always)]
    pub(super) fn least_estimate(&self, estimate: i32, score: f64) -> i32 {
        let scale = self.scale / self.all.weight.real();
        let best = f64::from(f32::from_bits(estimate.max(0) as u32)).max(score * scale * scale);
        let error = ABSOLUTE_ERROR + if self.is_binary { 0.0 } else { 0.5 };
        let root = (best.sqrt() * (1.0 - RELATIVE_ERROR) - 2.0 * error).max(0.0);
        ((root * root) as f32).to_bits() as i32
    }

    /// The weight and the rounded residual of the rows whose key is at most `limit`.
    #[inline(always)]
    pub(super) fn rounded_up_to(&self, keys: Keys, limit: i32) -> (i32, i32) {
        let (mut weights, mut residuals) = (Ints::all(0), Ints::all(0));
        for ((&words, &weight), &residual) in
            keys.words.iter().zip(&self.weights).zip(&self.residuals)
        {
            let within = Ints::all(limit + 1).above(keys.field.of(words));
            (weights, residuals) = (weights + (within & weight), residuals + (within & residual));
        }
        (weights.sum(), residuals.sum())
    }

    /// The exact sums, in fixed point, of rows with this weight and residual.
    #[inline(always)]
    pub fn side(&self, (weight, residual): (i32, i64)) -> Side<u64> {
        let sum = (residual + self.centre * i64::from(weight)) as u64;
        let shift = if self.is_binary { (self.scale as i64).trailing_zeros() } else { 0 };
        Side { weight: weight as u64, sum: sum >> shift }
    }
}
