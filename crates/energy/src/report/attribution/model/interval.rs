//! The 95% interval of any figure made from the fit.
//!
//! The fit is linear, so a sum of watts times seconds is also a weighted sum of the samples. The
//! interval follows from those weights. Large weights of both signs give a wide one, since the
//! figure then rests on small differences between samples.

use super::{DEVIATIONS, MISFIT, Model, add_scaled, dot};
use crate::report::Estimate;

/// How far off the scale may be: the log against the counter, and a burst against a long run.
const SCALE: f64 = 0.025;

/// A kernel of well under a millisecond can pass the card's ceiling by this factor, between others
/// that draw less. Replay finds matrix products at 1.55 times an H200's power limit.
const BRIEFLY: f64 = 1.5;

impl Model {
    /// The joules of so many `seconds` of each column and of idle time, plus each sample's
    /// residual for so many `direct` seconds, which may be none.
    pub fn joules(&self, seconds: &[f64], direct: &[f64]) -> Estimate {
        let value = dot(seconds, &self.watts) + dot(direct, &self.residuals);
        // What the samples measure directly does not depend on the fit.
        let inferred = |(j, shares): (usize, &Vec<f64>)| {
            seconds.get(j).map_or(0.0, |seconds| seconds - dot(direct, shares))
        };
        let inferred: Vec<f64> = self.shares.iter().enumerate().map(inferred).collect();
        let rival =
            self.rivals.iter().map(|change| dot(change, &inferred).abs()).fold(0.0, f64::max);
        let slowly = self.slow.solve(inferred[..self.watts.len()].to_vec());
        let solved = self.factor.solve(inferred);
        let mut weights = vec![0.0; self.samples.len()];
        solved
            .iter()
            .zip(&self.shares)
            .for_each(|(scale, shares)| add_scaled(&mut weights, *scale, shares));
        weights.iter_mut().zip(&self.fitted).filter(|pair| !pair.1).for_each(|pair| *pair.0 = 0.0);

        let errors: Vec<f64> = weights.iter().zip(&self.residuals).map(|(a, b)| a * b).collect();
        let noise = variance_of_sum(&errors).max(self.variance * dot(&weights, &weights));
        let sizes = weights.iter().zip(&self.samples);
        let misfit: f64 =
            sizes.map(|(weight, sample)| weight.abs() * sample.watts.max(self.mean)).sum();
        let pull = |solved: &[f64]| {
            solved.iter().zip(&self.distortion).map(|(a, b)| a.abs() * b).sum::<f64>()
        };
        let prior = pull(&solved).max(pull(&slowly));
        let terms = [DEVIATIONS * noise.sqrt(), MISFIT * misfit, prior, SCALE * value];
        Estimate::around(value, dot(&terms, &terms).sqrt() + rival)
    }

    /// The most watts of an operation that takes turns with others.
    pub fn brief_ceiling(&self) -> f64 {
        BRIEFLY * self.ceiling
    }

    /// Holds the joules of `seconds` to what the card can draw.
    pub fn possible(&self, joules: Estimate, seconds: f64) -> Estimate {
        joules.within(self.floor * seconds, self.ceiling * seconds)
    }
}

/// Newey and West's variance of a sum whose neighbouring terms are alike.
fn variance_of_sum(terms: &[f64]) -> f64 {
    let reach = (1.5 * (terms.len() as f64).cbrt()).max(4.0) as usize;
    let term = |place: Option<usize>| place.and_then(|place| terms.get(place)).unwrap_or(&0.0);
    let (mut moving, mut squares) = (0.0, 0.0);
    for place in 0..terms.len() + reach {
        moving += term(Some(place)) - term(place.checked_sub(reach));
        squares += moving * moving;
    }
    squares / reach as f64
}
