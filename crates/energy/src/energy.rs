//! An amount of energy, or the reason for none.

use std::fmt;
use std::iter::Sum;

use serde::{Deserialize, Serialize};

/// Joules and how they were found, or why there are none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "source", content = "joules", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Energy {
    /// Joules from the device's energy counter.
    Counted(f64),
    /// Joules from adding up power samples, for want of a counter.
    Integrated(f64),
    /// The time was under 0.2 s, which the sensors do not resolve.
    TooShort,
    /// There is no sensor, or it could not be read.
    NotMeasured,
}

impl Energy {
    /// The joules, however they were found.
    pub fn joules(self) -> Option<f64> {
        match self {
            Self::Counted(joules) | Self::Integrated(joules) => Some(joules),
            Self::TooShort | Self::NotMeasured => None,
        }
    }
}

/// A sum is only as good as its worst part, and a sum of nothing was not measured.
impl Sum for Energy {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let add = |a: Self, b: Self| match (a, b, a.joules(), b.joules()) {
            (Self::Counted(a), Self::Counted(b), ..) => Self::Counted(a + b),
            (.., Some(a), Some(b)) => Self::Integrated(a + b),
            (.., None, _) => a,
            _ => b,
        };
        parts.reduce(add).unwrap_or(Self::NotMeasured)
    }
}

impl fmt::Display for Energy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Counted(joules) => write!(out, "{joules:.1} J"),
            Self::Integrated(joules) => write!(out, "{joules:.1} J (integrated power)"),
            Self::TooShort => out.write_str("too short to measure"),
            Self::NotMeasured => out.write_str("not measured"),
        }
    }
}
