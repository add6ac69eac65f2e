//! Screens for squared error, and for Gini on two classes, which is twice the label's variance.

mod bounds;
mod residuals;
mod rounding;

use bytemuck::cast_slice;

use super::keys::{Bins, Keys};
use super::node::Screened;
use super::pairs::{MAX_SMALL_ROWS, sums_above};
use super::scratch::Counter;
use super::targets::Targets;
use crate::train::cart::cpu::criteria::score::SumScore;
use crate::train::cart::cpu::criteria::squared_error::SquaredError;
use crate::train::cart::cpu::lanes::{Ints, LANES, set_bits};
pub(super) use residuals::Residuals;
use residuals::WEIGHT_BITS;

/// Chance moves a residual by the root of the rows, so two classes take this many bins for that root.
/// A regression's corners are looser, and its bins take this many rows.
const BINS_A_ROOT: usize = 6;
const ROWS_A_BIN: usize = 2;

impl Targets for Residuals {
    /// A weight and a residual.
    type Sums = (i32, i64);

    const BOUNDS_NEXT_START: bool = true;

    #[inline(always)]
    fn is_small(&self) -> bool {
        self.rows <= MAX_SMALL_ROWS && self.all.weight < 1 << WEIGHT_BITS
    }

    #[inline(always)]
    fn of_rows(&self, node: &Screened, places: u64) -> Self::Sums {
        let mut sums = (0, 0);
        for place in set_bits(places) {
            self.add(node, &mut sums, place);
        }
        sums
    }

    #[inline(always)]
    fn up_to(&self, _: &Screened, keys: Keys, limit: i32) -> Self::Sums {
        let (weight, residual) = self.rounded_up_to(keys, limit);
        if self.is_binary {
            return (weight, residual.into());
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
    fn add(&self, _: &Screened, (weight, residual): &mut Self::Sums, place: usize) {
        let lane = |lanes| cast_slice::<Ints, i32>(lanes)[place];
        *weight += lane(&self.weights);
        *residual += match self.is_binary {
            true => lane(&self.residuals).into(),
            false => self.exact.as_flattened()[place] as i64,
        };
    }

    #[inline(always)]
    fn score(&self, node: &Screened, &sums: &Self::Sums, rows: u32) -> f64 {
        let side = self.side(sums);
        if !node.allows(rows, side.weight) {
            return f64::NEG_INFINITY;
        }
        SquaredError::score(node.measure, side, self.all - side, 1.0, 0.0)
    }

    #[inline(always)]
    fn needed(&self, estimate: i32, score: f64) -> i32 {
        self.least_estimate(estimate, score)
    }

    #[inline(always)]
    fn estimate_pairs<const ROWS: usize>(
        &self,
        node: &Screened,
        keys: &[Ints],
        estimates: &mut [Ints],
    ) -> i32 {
        let (width, (weights, residuals)) = (ROWS.div_ceil(LANES), self.lanes());
        let mut loads = [Ints::all(0); MAX_SMALL_ROWS / LANES];
        for chunk in 0..width {
            loads[chunk] = residuals[chunk] << Ints::all(WEIGHT_BITS) | weights[chunk];
        }
        let mut guess = Ints::all(-1);
        for (keys, estimates) in keys.chunks_exact(width).zip(estimates.chunks_exact_mut(width)) {
            for (estimate, right) in estimates.iter_mut().zip(sums_above::<ROWS>(keys, &loads)) {
                let weight = right & Ints::all((1 << WEIGHT_BITS) - 1);
                let bits = self.estimate(weight.real(), right >> Ints::all(WEIGHT_BITS)).bits();
                *estimate = bits | node.is_lighter(weight, node.possible_weight);
                guess = guess.max(bits | node.is_lighter(weight, node.sure_weight));
            }
        }
        guess.greatest()
    }

    #[inline(always)]
    fn bins(&self) -> usize {
        match self.is_binary {
            true => (self.rows as f32).sqrt() as usize * BINS_A_ROOT,
            false => self.rows / ROWS_A_BIN,
        }
    }

    #[inline(always)]
    fn bound(
        &self,
        node: &Screened,
        keys: Keys,
        bins: Bins,
        counter: &mut Counter,
        bounds: &mut [Ints],
        guess: &mut Ints,
    ) -> i32 {
        let counts = match bins.high - bins.low {
            1 => self.count_first(keys, bins.low, counter),
            _ => self.count(keys, bins, bounds.len(), counter),
        };
        match bins.shift {
            0 => self.bound_counts::<false>(node, counts, bounds, guess),
            _ => self.bound_counts::<true>(node, counts, bounds, guess),
        }
    }
}
