//! How each column becomes a feature. Model files keep this, so its meaning can never change.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::cell::date::{spell_date, spell_time};
use crate::cell::{DateOrder, Missing, NO_INSTANT, truth};
use crate::error::{Error, Result};

/// The most distinct values in a column of text. `f32` has no more whole numbers in a row.
pub const MAX_CATEGORIES: usize = 1 << f32::MANTISSA_DIGITS;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Number,
    Boolean,
    Text,
    Date,
    Time,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(["number", "boolean", "text", "date", "time"][*self as usize])
    }
}

/// How one column becomes a feature. A missing value is always NaN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Encoding {
    /// The nearest `f64`, and then the nearest `f32`.
    Number,
    /// 0 for false and 1 for true.
    Boolean,
    /// The place among `values`. Other text is missing.
    Text {
        /// The training values, in the order of their code points.
        values: Vec<String>,
    },
    /// The place among `values`. Another date lies half way between the places of its neighbours.
    Date {
        /// The training values in rising order, in microseconds from the start of 1970 in UTC.
        values: Vec<i64>,
        /// How the training table wrote a date such as 03/04/2020, if that is known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        order: Option<DateOrder>,
    },
    /// As for dates.
    Time {
        /// The training values in rising order, in microseconds from midnight.
        values: Vec<i64>,
    },
}

impl Encoding {
    /// What the column holds.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Number => Kind::Number,
            Self::Boolean => Kind::Boolean,
            Self::Text { .. } => Kind::Text,
            Self::Date { .. } => Kind::Date,
            Self::Time { .. } => Kind::Time,
        }
    }

    /// The number of values that have a code; `None` for numbers.
    pub fn codes(&self) -> Option<usize> {
        match self {
            Self::Number => None,
            Self::Boolean => Some(2),
            Self::Text { values } => Some(values.len()),
            Self::Date { values, .. } | Self::Time { values } => Some(values.len()),
        }
    }

    /// Whether a greater feature means more of something. The order of text is only that of its
    /// letters, which happens to be right for no and yes.
    pub fn is_ordered(&self) -> bool {
        let Self::Text { values } = self else { return true };
        match &values[..] {
            [no, yes] => truth(no) == Some(0.0) && truth(yes) == Some(1.0),
            values => values.len() < 2,
        }
    }

    /// The value that has this code, for people to read.
    pub fn spell(&self, code: usize) -> Option<String> {
        match self {
            Self::Number => None,
            Self::Boolean => ["false", "true"].get(code).map(|&word| word.into()),
            Self::Text { values } => values.get(code).cloned(),
            Self::Date { values, .. } => values.get(code).copied().map(spell_date),
            Self::Time { values } => values.get(code).copied().map(spell_time),
        }
    }

    fn is_sound(&self) -> bool {
        match self {
            Self::Number | Self::Boolean => true,
            Self::Text { values } => {
                values.len() <= MAX_CATEGORIES && values.is_sorted_by(|a, b| a < b)
            }
            Self::Date { values, .. } | Self::Time { values } => {
                values.first() != Some(&NO_INSTANT) && values.is_sorted_by(|a, b| a < b)
            }
        }
    }
}

/// The feature for `instant`, given the training `values`.
pub(crate) fn rank(values: &[i64], instant: i64) -> f64 {
    match values.binary_search(&instant) {
        _ if instant == NO_INSTANT => f64::NAN,
        Ok(place) => place as f64,
        Err(next) => next as f64 - 0.5,
    }
}

/// How a table becomes a model's features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Encodings {
    /// One for each feature.
    pub features: Vec<Encoding>,
    /// The user's words for a missing value.
    #[serde(flatten)]
    pub missing: Missing,
}

impl Encodings {
    /// For a model that was fitted on a plain array, and so keeps none.
    pub fn numbers(features: usize) -> Self {
        Self { features: vec![Encoding::Number; features], missing: Missing::default() }
    }

    /// What a model file keeps.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self)
    }

    /// Reads and checks what the file of a model with this many `features` kept.
    pub fn from_json(json: &serde_json::Value, features: usize) -> Result<Self> {
        let damaged = |cause: &dyn fmt::Display| {
            Error::new(format!(
                "its column encodings are damaged, or from a newer release of woodlot ({cause})"
            ))
        };
        let encodings = Self::deserialize(json).map_err(|cause| damaged(&cause))?;
        let count = encodings.features.len();
        if count != features {
            return Err(damaged(&format_args!("there are {count} for {features} features")));
        }
        match encodings.features.iter().position(|encoding| !encoding.is_sound()) {
            Some(at) => Err(damaged(&format_args!("the values of feature {at} are out of order"))),
            None => Ok(encodings),
        }
    }
}
