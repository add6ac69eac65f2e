//! Infers from a column of dates the order of day, month and year, and the century of short years.

use std::time::{SystemTime, UNIX_EPOCH};

use super::date::{USUAL_FIRST_YEAR, year_of};
use super::order::{DateOrder, ParsedDate};

/// How far a column's years of two digits may lie from those that it writes in full.
const NEAR_YEARS: i32 = 10;

/// A year of two digits that lies further ahead than this may as well be a century earlier.
const YEARS_AHEAD: i32 = 2;

/// The order that `dates` show first, if any does.
pub fn shown_order(dates: &[ParsedDate]) -> Option<DateOrder> {
    dates.iter().find_map(|date| date.shown())
}

/// Whether `dates` show that their years come first, as 98/01/15 does.
pub fn have_year_first(dates: &[ParsedDate]) -> bool {
    // One such date among others is more likely a slip.
    2 * dates.iter().filter(|date| date.needs_year_first()).count() > dates.len()
        && dates.iter().all(|date| date.year_first.is_some())
}

/// Whether `dates` show that their years come last.
pub fn have_year_last(dates: &[ParsedDate]) -> bool {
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
pub fn shown_first_year(dates: &[ParsedDate], order: Option<DateOrder>) -> Option<i32> {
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
