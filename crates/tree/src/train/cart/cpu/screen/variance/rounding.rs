//! Measures a node's weights and targets, and rounds the targets into residuals.

use bytemuck::cast;

use super::residuals::Residuals;
use crate::numeric::fixed::{Sum, bit_length, exponent_above, power2, whole};
use crate::train::cart::cpu::criteria::score::Side;
use crate::train::cart::cpu::lanes::{Doubles, Ints, LANES, first};
use crate::train::cart::cpu::measure::Scale;
use crate::train::cart::cpu::screen::cells::{COUNT, Cells, TARGET};

/// Adding this to a small number rounds it, and leaves it in the low bits with its sign.
const ROUNDER: f64 = (3u64 << 51) as f64;

impl Residuals {
    /// Reads the rows, and returns their least and greatest target.
    #[inline(always)]
    pub fn read(&mut self, cells: &Cells, is_binary: bool) -> [f64; 2] {
        (self.rows, self.is_binary) = (cells.rows, is_binary);
        let (weights, labels) =
            (first(&mut self.weights, cells.width()), first(&mut self.residuals, cells.width()));
        let [mut total, mut ones, mut heaviest] = [Ints::all(0); 3];
        let rows = cells.column(COUNT).iter().zip(weights).zip(labels);
        for (chunk, ((&count, weights), labels)) in rows.enumerate() {
            let (weight, label) =
                (cells.weights(chunk, count), Ints::all(0) - (count & Ints::all(1)));
            (*weights, *labels) = (weight, label);
            (total, ones, heaviest) =
                (total + weight, ones + (weight & label), heaviest.max(weight));
        }
        (self.all.weight, self.heaviest) = (total.sum() as u64, heaviest.greatest() as u32);
        if is_binary {
            self.all.sum = ones.sum() as u64;
            return [self.all.sum == self.all.weight, self.all.sum > 0].map(f64::from);
        }
        let [mut least, mut greatest]: [Doubles; 2] =
            cast([[f64::INFINITY; 4], [f64::NEG_INFINITY; 4]]);
        for (low, &high) in cells.column(TARGET).iter().zip(cells.column(TARGET + 1)) {
            let [some, more]: [Doubles; 2] = cast(low.zip(high));
            (least, greatest) = (least.min(some.min(more)), greatest.max(some.max(more)));
        }
        [reduce(cast(least), lesser), reduce(cast(greatest), greater)]
    }

    /// Rounds two classes.
    #[inline(always)]
    pub fn round_labels(&mut self) {
        let Side { weight, sum: ones } = self.all;
        let scale = 1 << (self.bits() - bit_length(ones.min(weight - ones)));
        let centre = scale * ones / weight;
        for (residual, &weight) in
            self.residuals.iter_mut().zip(&self.weights[..self.rows.div_ceil(LANES)])
        {
            *residual = weight * ((*residual & Ints::all(scale as i32)) - Ints::all(centre as i32));
        }
        (self.centre, self.scale) = (centre as i64, scale.real());
        self.finish(
            (scale * ones - centre * weight) as i32,
            [centre.real(), (scale - centre).real()],
        );
    }

    /// As [`Residuals::round_labels`] for regression, where `top` is the greatest target.
    #[inline(always)]
    pub fn round_values(&mut self, cells: &Cells, Scale { origin, factor, .. }: Scale, top: f64) {
        let (width, bits) = (cells.width(), self.bits());
        let (targets, weights) = (first(&mut self.targets, width), &self.weights[..width]);
        let (lows, highs, mut sums) = (cells.column(TARGET), cells.column(TARGET + 1), [0; LANES]);
        for (chunk, exacts) in first(&mut self.exact, width).iter_mut().enumerate() {
            let mut fixed: [f64; LANES] = cast(lows[chunk].zip(highs[chunk]));
            let (weights, mut exact) = (weights[chunk].lanes(), [0; LANES]);
            for lane in 0..LANES {
                // This is `fixed::round`, in a form that has vector instructions.
                fixed[lane] = ((fixed[lane] - origin) * factor + 0.5).floor();
                exact[lane] = whole(fixed[lane]) * u64::from(weights[lane] as u32);
                sums[lane] += exact[lane];
            }
            (targets[chunk], *exacts) = (fixed, exact);
        }
        self.all.sum = sums.iter().sum();
        let (mean, mut spread) = (self.all.sum.real() / self.all.weight.real(), [0.0; LANES]);
        for (targets, weights) in targets.iter().zip(weights) {
            for (lane, weight) in weights.lanes().into_iter().enumerate() {
                spread[lane] += (targets[lane] - mean).abs() * f64::from(weight);
            }
        }
        // Half of the spread lies on each side of the mean.
        let scale = power2((bits + 1 - exponent_above(spread.iter().sum())).min(0));
        let mut total = Ints::all(0);
        for ((targets, &weights), residuals) in targets.iter().zip(weights).zip(&mut self.residuals)
        {
            let mut rounded = [0; LANES];
            for lane in 0..LANES {
                rounded[lane] = ((targets[lane] - mean) * scale + ROUNDER).to_bits() as i32;
            }
            *residuals = weights * cast(rounded);
            total = total + *residuals;
        }
        (self.centre, self.scale) = (0, scale);
        self.finish(total.sum(), [mean * scale, ((top - origin) * factor - mean) * scale]);
    }
}

#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn reduce([a, b, c, d]: [f64; 4], join: impl Fn(f64, f64) -> f64) -> f64 {
    join(join(a, c), join(b, d))
}
