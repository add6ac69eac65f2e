//! A figure with its uncertainty.

use serde::Serialize;
use std::ops::Add;

/// Joules, with a 95% interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Estimate {
    /// The best figure.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

impl Estimate {
    pub(super) fn around(value: f64, margin: f64) -> Self {
        Self { value, low: value - margin, high: value + margin }
    }

    /// The distance to the further end of the interval.
    pub fn margin(self) -> f64 {
        (self.value - self.low).max(self.high - self.value)
    }

    pub(super) fn within(self, low: f64, high: f64) -> Self {
        let hold = |figure: f64| figure.max(low).min(high);
        Self { value: hold(self.value), low: hold(self.low), high: hold(self.high) }
    }
}

/// Intervals add in full, since most of their width is systematic.
impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            low: self.low + other.low,
            high: self.high + other.high,
        }
    }
}

/// A sum that is unknown if any part is.
pub(super) fn total(parts: impl IntoIterator<Item = Option<Estimate>>) -> Option<Estimate> {
    parts.into_iter().try_fold(Estimate::default(), |sum, part| Some(sum + part?))
}
