//! A mean and its interval.

use serde::Serialize;

/// The mean of some measurements.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// How far its 95% interval reaches either way. One measurement has none.
    pub margin: Option<f64>,
}

impl Estimate {
    pub(super) fn of(values: &[f64]) -> Option<Self> {
        let (count, freedom) = (values.len() as f64, values.len().checked_sub(1)?);
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let margin = || student(freedom) * (squares / freedom as f64 / count).sqrt();
        Some(Self { mean, margin: (freedom > 0).then(margin) })
    }

    /// Whether the difference is more than noise: all of this interval is below all of the other.
    /// That is stricter than a test of one pair, as it must be when the best of many is picked.
    pub fn is_clearly_below(&self, other: &Self) -> bool {
        self.high() < other.low()
    }

    pub(super) fn high(&self) -> f64 {
        self.mean + self.margin.unwrap_or(f64::INFINITY)
    }

    pub(super) fn low(&self) -> f64 {
        self.mean - self.margin.unwrap_or(f64::INFINITY)
    }

    pub(super) fn is_within(&self, share: f64) -> bool {
        self.margin.is_some_and(|margin| margin <= share * self.mean)
    }
}

/// The 97.5% point of Student's t: from tables, and then by its series in 1 / freedom.
fn student(freedom: usize) -> f64 {
    let series = || {
        let terms = [1.5895, 2.5558, 2.8225, 2.3723, 1.96];
        terms.iter().fold(0.0, |sum, term| sum / freedom as f64 + term)
    };
    [12.706, 4.303, 3.182].get(freedom - 1).copied().unwrap_or_else(series)
}
