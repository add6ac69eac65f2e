//! The orders of day, month and year, and a date as each of them reads it.

use serde::{Deserialize, Serialize};

/// Which comes first in a date such as 03/04/05.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    /// 3 April 2005.
    DayFirst,
    /// 4 March 2005.
    MonthFirst,
    /// 5 April 2003.
    YearFirst,
}

impl DateOrder {
    /// What users call it, as in `day-first`.
    pub fn name(self) -> &'static str {
        ["day-first", "month-first", "year-first"][self as usize]
    }

    /// The order of this [name](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        [Self::DayFirst, Self::MonthFirst, Self::YearFirst]
            .into_iter()
            .find(|own| own.name() == name)
    }
}

/// A date as each order reads it, in nanoseconds since 1970 in UTC. Most spellings read alike.
#[derive(Clone, Copy)]
pub struct ParsedDate {
    pub day_first: Option<i128>,
    pub month_first: Option<i128>,
    pub year_first: Option<i128>,
    /// Whether its year has two digits.
    pub is_short: bool,
}

impl ParsedDate {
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

    /// Whether it is another date with the year first, as 20/05/04 is.
    pub fn may_have_year_first(self) -> bool {
        self.year_first.is_some() && self.year_first != self.day_first
    }

    /// With no `order`, the date only if it does not matter whether the day or the month is first.
    pub fn under(self, order: Option<DateOrder>) -> Option<i128> {
        match order {
            Some(DateOrder::DayFirst) => self.day_first,
            Some(DateOrder::MonthFirst) => self.month_first,
            Some(DateOrder::YearFirst) => self.year_first,
            None => self.day_first.filter(|_| self.day_first == self.month_first),
        }
    }
}
