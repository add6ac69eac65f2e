//! How each column becomes a feature. Model files keep this, so its meaning can never change.

use serde::{Deserialize, Serialize};

use crate::categories::{Categories, Order};
use crate::cell::date::{spell_date, spell_time};
use crate::cell::{DateOrder, Decimal};
use crate::column::NO_INSTANT;
use crate::features::Cell;
use crate::kind::{Kind, Unit};

/// How one column becomes a feature. A missing value is always NaN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Encoding {
    /// The number itself.
    Number {
        /// What stood beside the training table's numbers, such as `%`, `€` or `kg`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        unit: Option<String>,
        /// Their decimal mark, if they were text and had any.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        decimal: Option<Decimal>,
    },
    /// 0 for false and 1 for true.
    Boolean,
    /// A number for each category. Other text is missing.
    Text(Categories),
    /// The count of `unit`s from the start of 1970 in UTC.
    Timestamp {
        /// What it counts.
        unit: Unit,
        /// How the training table wrote a date such as 03/04/2020, if that is known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        order: Option<DateOrder>,
        /// The earliest year that two digits stood for, if that was named or shown.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        first_year: Option<i32>,
    },
    /// A duration, or the time since midnight.
    Duration {
        /// What it counts.
        unit: Unit,
    },
    /// Format 1's dates: the place among `values`, or half way between those of its neighbours.
    #[serde(rename = "date")]
    DateRank {
        /// The training values in rising order, in microseconds from the start of 1970 in UTC.
        values: Vec<i64>,
        /// As for a timestamp.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        order: Option<DateOrder>,
    },
    /// Format 1's times, which are ranked as its dates are.
    #[serde(rename = "time")]
    TimeRank {
        /// The training values in rising order, in microseconds from midnight.
        values: Vec<i64>,
    },
}

impl Encoding {
    /// Numbers, with nothing known of their spelling.
    pub const NUMBER: Self = Self::Number { unit: None, decimal: None };

    /// What the column holds.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Number { .. } => Kind::Number,
            Self::Boolean => Kind::Boolean,
            Self::Text(_) => Kind::Text,
            Self::Timestamp { .. } | Self::DateRank { .. } => Kind::Date,
            Self::Duration { .. } | Self::TimeRank { .. } => Kind::Time,
        }
    }

    /// The number of values, where the feature is a place among them.
    pub fn codes(&self) -> Option<usize> {
        match self {
            Self::Boolean => Some(2),
            Self::Text(own) if own.order() != Order::Numbers => Some(own.values().len()),
            Self::DateRank { values, .. } | Self::TimeRank { values } => Some(values.len()),
            _ => None,
        }
    }

    /// Whether a greater feature means more of something.
    pub fn is_ordered(&self) -> bool {
        if let Self::Text(categories) = self { categories.is_ordered() } else { true }
    }

    /// Whether a value has the same feature under both, however their tables spelled it.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_number = |own: &Self| {
            matches!(own.kind(), Kind::Number | Kind::Boolean)
                || matches!(own, Self::Text(text) if text.order() == Order::Numbers)
        };
        match (self, other) {
            (Self::Number { unit: Some(a), .. }, Self::Number { unit: Some(b), .. }) => a == b,
            (Self::Timestamp { unit: a, .. }, Self::Timestamp { unit: b, .. }) => a == b,
            (Self::DateRank { values: a, .. }, Self::DateRank { values: b, .. }) => a == b,
            _ => self == other || is_number(self) && is_number(other),
        }
    }

    /// The value whose feature is this whole number, for people to read; `None` for numbers.
    pub fn spell(&self, feature: i128) -> Option<String> {
        let code = usize::try_from(feature).unwrap_or(usize::MAX);
        let ranked = |values: &[i64]| Some(Unit::Microsecond.to_nanoseconds(*values.get(code)?));
        match self {
            Self::Number { .. } => None,
            Self::Boolean => ["false", "true"].get(code).map(|&word| word.into()),
            Self::Text(own) => self.codes().and(own.values().get(code).cloned()),
            Self::Timestamp { unit, .. } => Some(spell_date(unit.to_nanoseconds(feature))),
            Self::Duration { unit } => Some(spell_time(unit.to_nanoseconds(feature))),
            Self::DateRank { values, .. } => ranked(values).map(spell_date),
            Self::TimeRank { values } => ranked(values).map(spell_time),
        }
    }

    /// The place among a text column's values of the one whose feature is `cell`.
    pub fn place(&self, cell: Cell) -> Option<usize> {
        if let Self::Text(categories) = self { categories.place(cell) } else { None }
    }

    pub(crate) fn is_sound(&self) -> bool {
        match self {
            Self::Text(categories) => categories.is_sound(),
            Self::DateRank { values, .. } | Self::TimeRank { values } => {
                values.first() != Some(&NO_INSTANT) && values.is_sorted_by(|a, b| a < b)
            }
            Self::Timestamp { first_year, .. } => first_year.is_none_or(|year| year.abs() < 10_000),
            _ => true,
        }
    }
}
