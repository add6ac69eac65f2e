//! A node's targets in 32 bits, and how far an estimate from them can be from a score.
//!
//! A row's *pull* is its weight times its target's distance from the node's mean. A cut's score is
//! the node's weight squared, times the square of one side's pull over both sides' weights. That
//! last quotient, from rounded pulls and in `f32`, is the cut's *estimate*.
//!
//! Rounding moves each target by at most 1/2, so it moves the difference of the sides' means by
//! at most 1, and the root of an estimate by at most 1/2. Two classes stay two values, and lose
//! nothing.

use bytemuck::cast_slice;

use super::keys::Keys;
use super::lanes::{Floats, Ints, LANES};
use super::pairs;
use crate::cpu::criteria::Side;
use crate::fixed::Sum;

/// The bits of a sum of pulls, besides its sign and one to spare.
const PULL_BITS: i32 = 30;

/// What `f32` can add to the error of an estimate's root: a share of it, and an amount.
const RELATIVE_ERROR: f64 = 1e-5;
const ABSOLUTE_ERROR: f64 = 0.01;

#[derive(Default)]
pub(super) struct Pulls {
    pub rows: usize,
    pub is_binary: bool,
    /// Each row's weight and rounded pull. Spare lanes hold zero.
    pub weights: Vec<Ints>,
    pub pulls: Vec<Ints>,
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

impl Pulls {
    /// Whether the node is one for `pairs`.
    #[inline(always)]
    pub fn is_small(&self) -> bool {
        self.rows <= pairs::MAX_ROWS && self.all.weight < 1 << pairs::WEIGHT_BITS
    }

    /// No sum of pulls may be much further from zero than 2 to this power.
    #[inline(always)]
    pub fn bits(&self) -> i32 {
        if self.is_small() { PULL_BITS - pairs::WEIGHT_BITS } else { PULL_BITS }
    }

    /// `total` is the sum of the pulls.
    #[inline(always)]
    pub fn finish(&mut self, total: i32, reach: [f64; 2]) {
        self.drift = (f64::from(total) / self.all.weight.real()) as f32;
        self.reach = reach.map(|reach| ((reach + 3.0) * (1.0 + RELATIVE_ERROR)) as f32);
    }

    /// The rows' weights, and their pulls.
    #[inline(always)]
    pub fn lanes(&self) -> (&[Ints], &[Ints]) {
        let width = self.rows.div_ceil(LANES);
        (&self.weights[..width], &self.pulls[..width])
    }

    /// The estimates of cuts with this weight and this pull on one side.
    #[inline(always)]
    pub fn estimate(&self, weight: Floats, pull: Ints) -> Floats {
        let pull = pull.real() - Floats::all(self.drift) * weight;
        pull * pull / self.product(weight, Floats::all(self.all.weight as i32 as f32) - weight)
    }

    /// The product of two sides' weights, but no less than any cut's.
    #[inline(always)]
    pub fn product(&self, left: Floats, right: Floats) -> Floats {
        (left * right).max(Floats::all((self.all.weight as i32 - 1) as f32))
    }

    /// The least estimate of a cut that is as good as one with `estimate` and one with `score`.
    /// Estimates are given by their bits, and a negative one stands for no cut.
    #[inline(always)]
    pub fn needed(&self, estimate: i32, score: f64) -> i32 {
        let scale = self.scale / self.all.weight.real();
        let best = f64::from(f32::from_bits(estimate.max(0) as u32)).max(score * scale * scale);
        let error = ABSOLUTE_ERROR + if self.is_binary { 0.0 } else { 0.5 };
        let root = (best.sqrt() * (1.0 - RELATIVE_ERROR) - 2.0 * error).max(0.0);
        ((root * root) as f32).to_bits() as i32
    }

    /// The weight and pull of the row at `place`, as [`Pulls::side`] takes them.
    #[inline(always)]
    pub fn row(&self, place: usize) -> (i32, i64) {
        let lane = |lanes| cast_slice::<Ints, i32>(lanes)[place];
        let pull = if self.is_binary {
            lane(&self.pulls).into()
        } else {
            self.exact.as_flattened()[place] as i64
        };
        (lane(&self.weights), pull)
    }

    /// The sums of [`Pulls::row`] over the rows whose key is at most `limit`.
    #[inline(always)]
    pub fn up_to(&self, keys: Keys, limit: i32) -> (i32, i64) {
        let (weight, pull) = self.rounded_up_to(keys, limit);
        if self.is_binary {
            return (weight, pull.into());
        }
        let mut sum = 0;
        for (&word, &exact) in
            cast_slice::<_, i32>(keys.words).iter().zip(self.exact.as_flattened())
        {
            sum += exact as i64 & -i64::from(word >> keys.field.shift & keys.field.mask <= limit);
        }
        (weight, sum)
    }

    #[inline(always)]
    pub fn rounded_up_to(&self, keys: Keys, limit: i32) -> (i32, i32) {
        let (mut weights, mut pulls) = (Ints::all(0), Ints::all(0));
        for ((&words, &weight), &pull) in keys.words.iter().zip(&self.weights).zip(&self.pulls) {
            let within = Ints::all(limit + 1).above(keys.field.of(words));
            (weights, pulls) = (weights + (within & weight), pulls + (within & pull));
        }
        (weights.sum(), pulls.sum())
    }

    /// The exact sums, in fixed point, of rows with this weight and pull.
    #[inline(always)]
    pub fn side(&self, (weight, pull): (i32, i64)) -> Side<u64> {
        let sum = (pull + self.centre * i64::from(weight)) as u64;
        let shift = if self.is_binary { (self.scale as i64).trailing_zeros() } else { 0 };
        Side { weight: weight as u64, sum: sum >> shift }
    }
}
