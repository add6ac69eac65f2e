//! Fixed-point numbers, whose sums do not depend on the order of adding, and the one logarithm.
//!
//! kernels/common/fixed.cuh does the same on the GPU, with the same operations in the same order.

use std::ops::{Add, AddAssign, Mul, Sub, SubAssign};
use std::sync::OnceLock;

/// A sum of products: `u64` where weights are counts, `u128` where they are fractions.
pub(crate) trait Sum:
    Copy
    + Default
    + Send
    + Sync
    + Ord
    + From<u64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + AddAssign
    + SubAssign
{
    fn real(self) -> f64;
}

impl Sum for u64 {
    /// Every sum stays below 2^63, and the signed conversion is the faster one.
    #[inline]
    fn real(self) -> f64 {
        self as i64 as f64
    }
}

impl Sum for u128 {
    #[inline]
    fn real(self) -> f64 {
        ((self >> 62) as u64).real() * power2(62) + (self as u64 & ((1 << 62) - 1)).real()
    }
}

/// 2^`exponent`, held within the normal range.
#[inline]
pub(crate) fn power2(exponent: i32) -> f64 {
    f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52)
}

/// The least `e` with `x < 2^e`, but no less than -960, so that scaling to 62 bits cannot overflow.
#[inline]
pub(crate) fn exponent_above(x: f64) -> i32 {
    ((x.to_bits() >> 52 & 0x7ff) as i32 - 1022).max(-960)
}

#[inline]
pub(crate) fn bit_length(x: u64) -> i32 {
    64 - x.leading_zeros() as i32
}

/// Rounds a number that is not negative.
#[inline]
pub(crate) fn round(x: f64) -> u64 {
    (x + 0.5) as i64 as u64
}

/// A whole number up to 2^52 as such, in a form that has vector instructions.
#[inline(always)]
pub(crate) fn whole(x: f64) -> u64 {
    // Adding this leaves the number in the low bits.
    const SHIFT: f64 = (1u64 << 52) as f64;
    (x + SHIFT).to_bits() - SHIFT.to_bits()
}

/// As [`round`] after scaling by `factor`, but a positive number never becomes zero.
#[inline]
pub(crate) fn round_positive(x: f64, factor: f64) -> u64 {
    round(x * factor).max(u64::from(x > 0.0))
}

/// The factor that makes `rows` weights of at most `heaviest` add up to less than 2^62.
pub(crate) fn weight_factor(heaviest: f64, rows: usize) -> f64 {
    power2(62 - bit_length(rows as u64) - exponent_above(heaviest))
}

/// The bits that a node gives each target. They depend on its weight and not on its rows, so that
/// whole weights act exactly as repeated rows do.
pub(crate) fn target_bits(weight: u64, fractional: bool) -> i32 {
    if fractional { 52 } else { (62 - bit_length(weight)).min(52) }
}

/// The base-2 logarithm of a positive, normal number, to within a few units in the last place.
#[inline]
pub(crate) fn log2(x: f64) -> f64 {
    // Write x as 2^e * m with m near 1. Then ln m = 2 atanh(s) = 2 (s + s^3/3 + ...).
    // An altered model file can bring NaN here, and any answer then serves.
    let shifted =
        x.to_bits().wrapping_add(1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits());
    let e = (shifted >> 52) as i64 - 1023;
    let m = f64::from_bits(x.to_bits().wrapping_sub((e as u64) << 52));
    let s = (m - 1.0) / (m + 1.0);
    let square = s * s;
    let series = (0..11).rev().fold(0.0, |sum, term| sum * square + 1.0 / f64::from(2 * term + 1));
    e as f64 + s * series * (2.0 * std::f64::consts::LOG2_E)
}

/// Within this share of the mean, a logarithm cannot tell a Poisson loss, and a series is used.
pub(crate) const NEAR_MEAN: f64 = 1.0 / 1024.0;

/// `(1 + u) ln(1 + u) - u`, for `u` smaller than [`NEAR_MEAN`].
#[inline]
pub(crate) fn poisson_near_mean(u: f64) -> f64 {
    u * u * (0.5 - u * (1.0 / 6.0 - u * (1.0 / 12.0 - u * (1.0 / 20.0 - u * (1.0 / 30.0)))))
}

/// What is taken from targets that must stay positive: nothing, unless they lie so close together
/// that their differences would lose their bits.
#[inline]
pub(crate) fn positive_origin(low: f64, high: f64) -> f64 {
    if high > low && high - low < low * (NEAR_MEAN / 4.0) { low } else { 0.0 }
}

/// How many whole numbers [`x_log2_x_table`] holds.
pub(crate) const TABLE_LENGTH: usize = 1 << 14;

/// `x log2 x`, for `x` of at least 1.
#[inline]
pub(crate) fn x_log2_x(x: u64) -> f64 {
    x.real() * log2(x.real())
}

/// [`x_log2_x`] of the first whole numbers, with 0 for 0.
pub(crate) fn x_log2_x_table() -> &'static [f64] {
    static TABLE: OnceLock<Vec<f64>> = OnceLock::new();
    // Filled outside the lock, which a fork could otherwise leave held.
    TABLE.get().unwrap_or_else(|| {
        let table = (0..TABLE_LENGTH as u64).map(|x| x_log2_x(x.max(1))).collect();
        TABLE.get_or_init(|| table)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_agrees_with_the_standard_one() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..100_000 {
            let x = (1.0 + random.f64()) * power2(random.i32(-70..70));
            assert!((log2(x) - x.log2()).abs() <= 1e-15 * x.log2().abs(), "{x}");
        }
        assert_eq!([1.0, 2.0, 0.25].map(log2), [0.0, 1.0, -2.0]);
    }
}
