//! Each loss with its two derivatives, as a function of a row's target and scores.
//!
//! kernels/boost/loss.cuh does the same on the GPU, with the same operations in the same order.

use super::params::Loss;
use crate::model::Link;
use crate::numeric::elementary::{chances, exp, ln_1p};

/// The rows whose losses or gradients are added up together, which on a GPU is a block's work.
pub(super) const CHUNK: usize = 1024;

/// A row's gradient and hessian.
pub(super) type Slope = [f64; 2];

/// A loss as it stands in one round.
#[derive(Clone, Copy)]
pub(super) struct Objective {
    pub loss: Loss,
    pub link: Link,
    /// The error at which the Huber loss turns from squared to absolute.
    pub delta: f64,
}

impl Loss {
    pub(super) fn link(self, classes: u32) -> Link {
        match self {
            Self::Poisson | Self::Gamma => Link::Exp,
            Self::Log if classes == 2 => Link::Logistic,
            Self::Log => Link::Softmax,
            Self::Exponential => Link::DoubleLogistic,
            _ => Link::Identity,
        }
    }

    /// The quantile of its rows' residuals that a leaf takes, where gradients cannot tell its value.
    pub(super) fn leaf_quantile(self) -> Option<f64> {
        match self {
            Self::AbsoluteError | Self::Huber(_) => Some(0.5),
            Self::Quantile(share) => Some(share),
            _ => None,
        }
    }
}

impl Objective {
    /// Writes to `out` what `pick` takes from the loss and slope of each row of a chunk, for as many
    /// scores as it has room for.
    ///
    /// Each loss gets a loop of its own, from which the compiler drops what `pick` does not use.
    #[inline(always)]
    pub fn write<T>(
        self,
        targets: &[f64],
        scores: &[[f64; CHUNK]],
        out: &mut [[T; CHUNK]],
        pick: impl Fn(f64, Slope) -> T,
    ) {
        macro_rules! each {
            (|$y:ident, $score:ident| $terms:expr) => {
                for ((out, &$score), &$y) in out[0].iter_mut().zip(&scores[0]).zip(targets) {
                    let (loss, gradient, hessian) = $terms;
                    *out = pick(loss, [gradient, hessian]);
                }
            };
        }
        match self.loss {
            Loss::SquaredError => each!(|y, s| (0.5 * (s - y) * (s - y), s - y, 1.0)),
            Loss::AbsoluteError => {
                each!(|y, s| ((s - y).abs(), if s > y { 1.0 } else { -1.0 }, 1.0))
            }
            Loss::Quantile(share) => each!(|y, s| {
                let gradient = if s > y { 1.0 - share } else { -share };
                (gradient * (s - y), gradient, 1.0)
            }),
            Loss::Huber(_) => each!(|y, s| {
                let gradient = (s - y).max(-self.delta).min(self.delta);
                (gradient * (s - y - 0.5 * gradient), gradient, 1.0)
            }),
            Loss::Poisson => each!(|y, s| {
                let mean = exp(s);
                (mean - y * s, mean - y, mean)
            }),
            Loss::Gamma => each!(|y, s| {
                let ratio = y * exp(-s);
                (s + ratio, 1.0 - ratio, ratio)
            }),
            Loss::Exponential => each!(|y, s| {
                let loss = exp(if y > 0.0 { -s } else { s });
                (loss, if y > 0.0 { -loss } else { loss }, loss)
            }),
            Loss::Log if self.link == Link::Logistic => each!(|y, s| {
                let ([first, second], against) = (chances(s), if y > 0.0 { -s } else { s });
                let loss = ln_1p(exp(-s.abs())) + if against > 0.0 { against } else { 0.0 };
                (loss, if y > 0.0 { -first } else { second }, first * second)
            }),
            Loss::Log => softmax(targets, scores, out, pick),
        }
    }
}

/// The likeliest class is kept apart from the `others`, so that their chance is not lost where its
/// own is nearly 1.
#[inline(always)]
fn softmax<T>(
    targets: &[f64],
    classes: &[[f64; CHUNK]],
    out: &mut [[T; CHUNK]],
    pick: impl Fn(f64, Slope) -> T,
) {
    let rows = targets.len().min(CHUNK);
    let (mut top, mut likeliest, mut own, mut others) =
        (classes[0], [0.0; CHUNK], classes[0], [0.0; CHUNK]);
    for (class, scores) in classes.iter().enumerate() {
        for row in 0..rows {
            let is_higher = scores[row] > top[row];
            top[row] = if is_higher { scores[row] } else { top[row] };
            likeliest[row] = if is_higher { class as f64 } else { likeliest[row] };
            own[row] = if targets[row] == class as f64 { scores[row] } else { own[row] };
        }
    }
    for (class, scores) in classes.iter().enumerate() {
        for row in 0..rows {
            let odds = exp(scores[row] - top[row]);
            others[row] += if likeliest[row] == class as f64 { 0.0 } else { odds };
        }
    }
    for (class, (scores, out)) in classes.iter().zip(out).enumerate() {
        for row in 0..rows {
            let share = 1.0 / (1.0 + others[row]);
            let chance = exp(scores[row] - top[row]) * share;
            let rest =
                if likeliest[row] == class as f64 { others[row] * share } else { 1.0 - chance };
            let gradient = if targets[row] == class as f64 { -rest } else { chance };
            let loss = ln_1p(others[row]) + (top[row] - own[row]);
            out[row] = pick(loss, [gradient, chance * rest]);
        }
    }
}
