//! Features that are worked out from a column's own, and follow those of all the columns.

use serde::{Deserialize, Serialize};

use crate::cell::date::{DAY, SECOND, month_of};
use crate::encoding::Encoding;
use crate::features::Cell;

/// One further feature. Model files keep this, so its meaning can never change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Derived {
    /// The column that it comes from.
    pub column: usize,
    /// How.
    #[serde(flatten)]
    pub rule: Rule,
}

/// What a [`Derived`] feature says of a cell. Dates are taken in UTC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Rule {
    /// 0 for Monday to 6 for Sunday.
    Weekday,
    /// 1 to 12.
    Month,
    /// 0 to 23.
    Hour,
    /// How far the target lies from its mean in the rows of a category. Missing values get 0.
    Effect {
        /// One for each category.
        values: Vec<f32>,
    },
}

impl Rule {
    /// What follows the column's name in the feature's.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Weekday => "weekday",
            Self::Month => "month",
            Self::Hour => "hour",
            Self::Effect { .. } => "effect",
        }
    }

    /// The feature for a `cell` of a column with this `encoding`.
    pub fn apply(&self, encoding: &Encoding, cell: Cell) -> f32 {
        let instant = match (self, encoding) {
            (Self::Effect { values }, _) => {
                return encoding.place(cell).map_or(0.0, |at| values[at]);
            }
            (_, Encoding::Timestamp { unit, .. }) if !cell.rounded.is_nan() => {
                unit.to_nanoseconds(cell.whole())
            }
            _ => return f32::NAN,
        };
        match self {
            // 1970 began on a Thursday.
            Self::Weekday => (instant.div_euclid(DAY) + 3).rem_euclid(7) as u8 as f32,
            Self::Month => month_of(instant).map_or(f32::NAN, |month| month as f32),
            _ => (instant.rem_euclid(DAY) as i64 / (3600 * SECOND) as i64) as f32,
        }
    }

    pub(crate) fn suits(&self, encoding: &Encoding) -> bool {
        match (self, encoding) {
            (Self::Effect { values }, Encoding::Text(own)) => {
                values.len() == own.values().len() && values.iter().all(|value| value.is_finite())
            }
            (Self::Effect { .. }, _) => false,
            _ => matches!(encoding, Encoding::Timestamp { .. }),
        }
    }
}
