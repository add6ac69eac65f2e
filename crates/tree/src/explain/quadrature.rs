//! Gauss-Legendre quadrature from 0 to 1. With `n` points it is exact up to degree `2 n - 1`.

use std::f64::consts::PI;

use woodlot_gpu::device_struct;

device_struct! {
    pub(super) struct Point {
        pub t: f64,
        /// `1 - t`, with all its digits.
        pub rest: f64,
        pub weight: f64,
    }
}

/// The last is the nearest to 1. Only basic operations are used, so every machine has the same.
pub(super) fn points(count: usize) -> Vec<Point> {
    let n = count as f64;
    let point = |at: usize| {
        let (mut x, mut slope) = (-cosine(PI * (at as f64 + 0.75) / (n + 0.5)), 0.0);
        for _ in 0..6 {
            // Newton's method, on the Legendre polynomial that Bonnet's recursion gives.
            let (before, value) = (1..count).fold((1.0, x), |(before, value), k| {
                let k = k as f64;
                (value, ((2.0 * k + 1.0) * x * value - k * before) / (k + 1.0))
            });
            slope = n * (before - x * value) / ((1.0 - x) * (1.0 + x));
            x -= value / slope;
        }
        let weight = 1.0 / ((1.0 - x) * (1.0 + x) * slope * slope);
        Point { t: (1.0 + x) / 2.0, rest: (1.0 - x) / 2.0, weight }
    };
    (0..count).map(point).collect()
}

/// For `x` from 0 to pi.
fn cosine(x: f64) -> f64 {
    (1..16).rev().fold(1.0, |sum, k| 1.0 - sum * x * x / f64::from(2 * k * (2 * k - 1)))
}

#[test]
fn polynomials_are_integrated_exactly() {
    for count in [4, 12, 600] {
        for degree in [0, 1, count as i32, 2 * count as i32 - 1] {
            let sum: f64 = points(count).iter().map(|own| own.weight * own.t.powi(degree)).sum();
            assert!((sum * f64::from(degree + 1) - 1.0).abs() < 1e-11, "{count}, {degree}");
        }
    }
}
