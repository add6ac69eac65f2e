//! The orders in which a date's numbers may stand.

use serde::{Deserialize, Serialize};

/// Which comes first in a date such as 03/04/05.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    /// 3 April 2005.
    DayFirst,
    /// 4 March 2005.
    MonthFirst,
    /// 5 April 2003. Cells never show this order: the user names it.
    YearFirst,
}

/// A date as each order reads it, in microseconds since 1970 in UTC. Most spellings read alike.
#[derive(Clone, Copy)]
pub struct Readings {
    pub day_first: Option<i64>,
    pub month_first: Option<i64>,
    pub year_first: Option<i64>,
}

impl Readings {
    pub fn alike(instant: i64) -> Self {
        Self { day_first: Some(instant), month_first: Some(instant), year_first: Some(instant) }
    }

    /// The order, if the date exists with only one of the day and the month first.
    pub fn shown(self) -> Option<DateOrder> {
        match (self.day_first, self.month_first) {
            (Some(_), None) => Some(DateOrder::DayFirst),
            (None, Some(_)) => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// Whether it is as likely a code as a date, as 45-06-12 is.
    pub fn needs_year_first(self) -> bool {
        self.day_first.or(self.month_first).is_none()
    }

    pub fn under(self, order: Option<DateOrder>) -> Option<i64> {
        match order {
            Some(DateOrder::DayFirst) => self.day_first,
            Some(DateOrder::MonthFirst) => self.month_first,
            Some(DateOrder::YearFirst) => self.year_first,
            None => self.day_first.filter(|_| self.day_first == self.month_first),
        }
    }
}
