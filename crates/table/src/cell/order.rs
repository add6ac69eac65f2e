//! What a column of dates shows of how they are written: the order of their numbers, and the century.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::date::{USUAL_FIRST_YEAR, year_of};

/// How far a column's years of two digits may lie from those that it writes in full.
const NEAR_YEARS: i32 = 10;

/// A year of two digits that lies further ahead than this may as well be a century earlier.
const YEARS_AHEAD: i32 = 2;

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
pub struct Readings {
    pub day_first: Option<i128>,
    pub month_first: Option<i128>,
    pub year_first: Option<i128>,
    /// Whether its year has two digits.
    pub is_short: bool,
}

impl Readings {
    /// The order, if the date exists with only one of the day and the month first.
    fn shown(self) -> Option<DateOrder> {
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

/// The order that `dates` show first, if any does.
pub fn shown_order(dates: &[Readings]) -> Option<DateOrder> {
    dates.iter().find_map(|date| date.shown())
}

/// Whether `dates` show that their years come first, as 98/01/15 does.
pub fn have_year_first(dates: &[Readings]) -> bool {
    // One such date among others is more likely a slip.
    2 * dates.iter().filter(|date| date.needs_year_first()).count() > dates.len()
        && dates.iter().all(|date| date.year_first.is_some())
}

/// Whether `dates` show that their years come last.
pub fn have_year_last(dates: &[Readings]) -> bool {
    // A bit for each value of the first number, and of the last.
    let mut seen = [0u128; 2];
    for date in dates {
        let Some(year_first) = date.year_first else { return true };
        if let Some(day_first) = date.day_first.filter(|_| date.may_have_year_first()) {
            seen[0] |= 1 << year_of(year_first).rem_euclid(100);
            seen[1] |= 1 << year_of(day_first).rem_euclid(100);
        }
    }
    // Days run to the end of the month, and years are few.
    let [days, years] = seen.map(u128::count_ones);
    seen[0] >> 28 != 0 && days >= 10.max(2 * years)
}

/// The first of the 100 years that two digits stand for, if the years that `dates` write in full
/// lie near them all.
pub fn shown_first_year(dates: &[Readings], order: Option<DateOrder>) -> Option<i32> {
    let years = |is_short: bool| {
        let own = dates.iter().filter(move |date| date.is_short == is_short);
        own.filter_map(move |date| date.under(order)).map(year_of)
    };
    let (earliest, latest) = (years(false).min()?, years(false).max()?);
    let first = latest + NEAR_YEARS - 99;
    let is_near = |year: i32| first + (year - first).rem_euclid(100) >= earliest - NEAR_YEARS;
    // A year such as 9999 stands for "never".
    (latest < USUAL_FIRST_YEAR + 200 && years(true).all(is_near)).then_some(first)
}

/// The latest year that two digits can be taken for unasked.
pub fn last_likely_year() -> i32 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    year_of(now.as_nanos() as i128) + YEARS_AHEAD
}
