//! The kinds of column, and the units of dates and times.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::cell::date::{DAY, SECOND};

/// The most distinct values in a column of text. `f32` has no more whole numbers in a row.
pub const MAX_CATEGORIES: usize = 1 << f32::MANTISSA_DIGITS;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Kind {
    Number,
    Boolean,
    Text,
    Date,
    /// A time of day, or a duration.
    Time,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(["number", "boolean", "text", "date", "time"][*self as usize])
    }
}

/// What a date or a time counts. The saved names are NumPy's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Unit {
    #[serde(rename = "D")]
    Day,
    #[serde(rename = "s")]
    Second,
    #[serde(rename = "ms")]
    Millisecond,
    #[serde(rename = "us")]
    Microsecond,
    #[serde(rename = "ns")]
    Nanosecond,
}

impl Unit {
    /// This many of it, in nanoseconds.
    pub fn to_nanoseconds(self, count: impl Into<i128>) -> i128 {
        count.into().saturating_mul([DAY, SECOND, 1_000_000, 1000, 1][self as usize])
    }
}
