//! The exponential and the natural logarithm. Those of the system and of CUDA differ in their last
//! bits, so these are ours.
//!
//! kernels/common/elementary.cuh does the same on the GPU, with the same operations in the same order.

use std::f64::consts::{LN_2, LOG2_E};

use super::fixed::log2;

/// Adding this rounds a number to a whole one, which then lies in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// ln 2 in two parts, the first so short that its multiples are exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3fe6_2e42_fee0_0000);
const LN_2_LOW: f64 = f64::from_bits(0x3dea_39ef_3579_3c76);

/// `e^x`, to within a few units in the last place. It is 0 below -708 and infinite above 709.
#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    // Write x as k ln 2 + r with r near 0. Then e^x = 2^k (1 + r + r^2/2 + ...).
    let shifted = x * LOG2_E + ROUNDER;
    let k = shifted - ROUNDER;
    let r = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    let mut series = 0.0;
    for factorial in FACTORIALS {
        series = series * r + 1.0 / factorial;
    }
    let result = series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    let result = if x < -708.0 { 0.0 } else { result };
    if x > 709.0 { f64::INFINITY } else { result }
}

/// From 13! down to 0!.
const FACTORIALS: [f64; 14] = {
    let (mut table, mut n) = ([1.0; 14], 1);
    while n < 14 {
        table[13 - n] = table[14 - n] * n as f64;
        n += 1;
    }
    table
};

/// The natural logarithm of a positive, normal number.
#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    log2(x) * LN_2
}

/// `ln(1 + x)` for `x` of at least 0, which stays accurate where `x` is tiny.
#[inline(always)]
pub(crate) fn ln_1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    if sum == 1.0 { x } else { ln(sum) * x / (sum - 1.0) }
}

/// The chances of the two classes whose log-odds are `score`. Neither is 1 less the other, which
/// would lose a small one.
#[inline(always)]
pub(crate) fn chances(score: f64) -> [f64; 2] {
    let odds = exp(-score.abs());
    let likelier = 1.0 / (1.0 + odds);
    [
        if score < 0.0 { 1.0 } else { odds } * likelier,
        if score < 0.0 { odds } else { 1.0 } * likelier,
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_standard_ones() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..100_000 {
            let x = (random.f64() - 0.5) * [1416.0, 20.0, 1e-6][random.usize(..3)];
            assert!((exp(x) - x.exp()).abs() <= 5e-16 * x.exp(), "{x}");
            let small = (-x.abs()).exp();
            assert!((ln_1p(small) - small.ln_1p()).abs() <= 2e-15 * small, "{x}");
        }
        assert_eq!([0.0, -1e300, 1e300].map(exp), [1.0, 0.0, f64::INFINITY]);
        assert_eq!(chances(0.0), [0.5, 0.5]);
    }
}
