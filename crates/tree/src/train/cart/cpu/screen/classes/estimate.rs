//! A cut's gain in `f32`, as a sum of one part for each class, and how far that can be from the truth.
//!
//! Let the sides weigh `a` and `b`, and hold `n` and `m` of a class that has the share `p` of the node.
//!
//! - Gini: the class's part is `(n b - m a)^2 / (a b)`, which is the node's weight times its gain.
//! - Entropy: it is `n ln(n / (a p)) + m ln(m / (b p))`.
//!
//! Neither is ever negative. Each is zero where both sides hold the same share of the class. From there it
//! rises as rows of the class join the side with the greater share, and as other rows leave that side.

use bytemuck::cast;

use crate::train::cart::cpu::lanes::{Floats, Ints};

/// What `f32` can add to the error of an estimate, as a share of it.
const RELATIVE_ERROR: f64 = 2e-5;
/// And to the root of a Gini gain: that is 2^-24 times the root of the node's weight, and more to spare.
const GINI_ERROR: f64 = 1e-3;
/// And to an entropy, for each unit of the node's weight.
const ENTROPY_ERROR: f64 = 1e-6;

/// Stands in for zero in a logarithm, whose factor is then zero too.
const TINY: f32 = 1e-12;

/// Eight cuts, as the weights on their sides.
#[derive(Clone, Copy)]
pub(super) struct Cuts {
    left: Floats,
    right: Floats,
}

impl Cuts {
    #[inline(always)]
    pub fn new(left: Ints, all: i32) -> Self {
        Self { left: left.real(), right: (Ints::all(all) - left).real() }
    }

    /// The part of a class that has `left` of its `total` on the left, before [`Cuts::estimate`].
    #[inline(always)]
    pub fn part<const ENTROPY: bool>(self, left: Ints, total: i32, share: f32) -> Floats {
        let (left, right) = (left.real(), (Ints::all(total) - left).real());
        if ENTROPY {
            let share = Floats::all(share);
            return left * log_ratio(left, self.left * share)
                + right * log_ratio(right, self.right * share);
        }
        let crossed = left * self.right - right * self.left;
        crossed * crossed
    }

    /// The estimate for one or more `parts`.
    #[inline(always)]
    pub fn estimate<const ENTROPY: bool>(self, parts: Floats) -> Floats {
        match ENTROPY {
            true => parts.max(Floats::all(0.0)),
            false => parts / (self.left * self.right).max(Floats::all(1.0)),
        }
    }
}

/// The least estimate of a cut that is as good as one whose estimate is `best`, in a node of `weight`.
#[inline(always)]
pub(super) fn least_estimate(is_entropy: bool, best: f64, weight: f64) -> f32 {
    let best = best * (1.0 - 2.0 * RELATIVE_ERROR);
    if is_entropy {
        return (best - 2.0 * ENTROPY_ERROR * weight).max(0.0) as f32;
    }
    let root = (best.sqrt() - 2.0 * GINI_ERROR * weight.sqrt()).max(0.0);
    (root * root) as f32
}

/// `ln(a / b)`, to within 3e-7 and a few units in its last place.
#[inline(always)]
fn log_ratio(a: Floats, b: Floats) -> Floats {
    let (a, b) = (a.max(Floats::all(TINY)), b.max(Floats::all(TINY)));
    // A power of two brings b within a factor of 1.5 of a. Then ln(a / b) = 2 (s + s^3/3 + ...).
    let power = (a.bits() - b.bits() + Ints::all(1 << 22)) & Ints::all(-1 << 23);
    let b: Floats = cast(b.bits() + power);
    let s = (a - b) / (a + b);
    let mut series = Floats::all(2.0 / 7.0);
    for factor in [2.0 / 5.0, 2.0 / 3.0, 2.0] {
        series = series * (s * s) + Floats::all(factor);
    }
    s * series + power.real() * Floats::all(std::f32::consts::LN_2 / (1 << 23) as f32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::cart::cpu::lanes::{are_available, with_lanes};

    fn estimate<const ENTROPY: bool>(classes: &[[i32; 2]]) -> f64 {
        let [left, all] = [0, 1].map(|at| classes.iter().map(|class| class[at]).sum::<i32>());
        with_lanes(|| {
            let cuts = Cuts::new(Ints::all(left), all);
            let parts = classes.iter().fold(Floats::all(0.0), |parts, &[own, total]| {
                parts + cuts.part::<ENTROPY>(Ints::all(own), total, total as f32 / all as f32)
            });
            cast::<_, [f32; 8]>(cuts.estimate::<ENTROPY>(parts))[0].into()
        })
    }

    /// Each side's weight times its impurity, for Gini and for entropy.
    fn costs(weights: impl Iterator<Item = i32> + Clone) -> [f64; 2] {
        let weights = weights.map(f64::from).filter(|&weight| weight > 0.0);
        let all: f64 = weights.clone().sum();
        let gini = weights.clone().map(|own| own * (1.0 - own / all)).sum();
        [gini, weights.map(|own| own * (all / own).ln()).sum()]
    }

    #[test]
    fn estimates_are_within_their_stated_errors() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in (0..20_000).filter(|_| are_available()) {
            let (share, spread) = (random.f64().powi(4), random.f64().powi(8));
            let classes = Vec::from_iter((0..random.i32(2..=32)).map(|_| {
                let total = 1 + (random.i32(0..1 << 19) >> random.u32(..4).pow(2));
                let left = (share + spread * (random.f64() - 0.5)).clamp(0.0, 1.0);
                [(f64::from(total) * left) as i32, total]
            }));
            let [all, left, right] =
                [|c: &[i32; 2]| c[1], |c: &[i32; 2]| c[0], |c: &[i32; 2]| c[1] - c[0]]
                    .map(|side| costs(classes.iter().map(side)));
            let [gini, entropy] = [0, 1].map(|at| (all[at] - left[at] - right[at]).max(0.0));
            let weight: f64 = classes.iter().map(|class| f64::from(class[1])).sum();
            let root = (estimate::<false>(&classes) / weight).sqrt();
            let error = (root - gini.sqrt()).abs();
            assert!(error <= GINI_ERROR + RELATIVE_ERROR / 2.0 * root, "{classes:?}");
            let error = (estimate::<true>(&classes) - entropy).abs();
            assert!(error <= ENTROPY_ERROR * weight + RELATIVE_ERROR * entropy, "{classes:?}");
        }
    }
}
