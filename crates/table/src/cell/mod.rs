//! What one cell's text means.

pub mod date;
mod missing;
pub mod number;
mod order;

pub use missing::Missing;
pub use number::Decimal;
pub use order::DateOrder;

use crate::encoding::Kind;
use crate::faults::Problem;
use crate::options::Options;
use number::{any_number, is_amount, is_number};

/// Stands for a missing date or time.
pub const NO_INSTANT: i64 = i64::MIN;

pub fn boolean(cell: &str) -> Option<bool> {
    let is = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    (is(["true", "yes"]).then_some(true)).or(is(["false", "no"]).then_some(false))
}

/// Reads 0 or 1. Letters and digits do not make a column boolean, but are understood in one that is.
pub fn truth(cell: &str) -> Option<f64> {
    let as_number = || any_number(cell).filter(|&number| number == 0.0 || number == 1.0);
    let truth = match cell {
        "t" | "T" | "y" | "Y" => Some(true),
        "f" | "F" | "n" | "N" => Some(false),
        _ => boolean(cell),
    };
    truth.map(f64::from).or_else(as_number)
}

/// How one table writes its values.
#[derive(Clone)]
pub struct Notation {
    pub missing: Missing,
    /// The numbers among the words for a missing value.
    missing_numbers: Vec<f64>,
    /// Unknown until the user or a cell shows it.
    pub decimal: Option<Decimal>,
    /// Whether 1.234 may be a thousand and more, as it may among semicolons or tabs.
    doubts_points: bool,
    /// As the user gave it. Otherwise each column shows its own.
    pub date_order: Option<DateOrder>,
}

impl Notation {
    /// `known` are the words for a missing value that a model brings.
    pub fn new(options: &Options, known: &Missing, doubts_points: bool) -> Self {
        let missing = known.and(&options.missing);
        let missing_numbers = missing.na.iter().filter_map(|word| any_number(word)).collect();
        let Options { decimal, date_order, .. } = *options;
        Self { missing, missing_numbers, decimal, doubts_points, date_order }
    }

    /// The kind of column that `cell` speaks for. A missing value speaks for none.
    pub fn kind_of(&self, cell: &str) -> Option<Kind> {
        let is_date = |date: order::Readings| {
            !date.needs_year_first() || self.date_order == Some(DateOrder::YearFirst)
        };
        Some(match cell {
            _ if self.missing.outside_text(cell) => return None,
            _ if is_number(cell) || is_amount(cell) => Kind::Number,
            _ if boolean(cell).is_some() => Kind::Boolean,
            _ if date::date(cell).is_some_and(is_date) => Kind::Date,
            _ if date::time(cell).is_some() => Kind::Time,
            _ => Kind::Text,
        })
    }

    /// Takes the decimal mark from `cells` of numeric columns, unless it is known.
    pub fn find_decimal<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        if self.decimal.is_some() {
            return;
        }
        for cell in cells.filter(|cell| cell.contains(['.', ',']) && !self.missing.in_text(cell)) {
            if let Some(shown) = Decimal::shown_by(cell) {
                self.decimal = Some(shown);
                return;
            }
            if !self.doubts_points && !cell.contains(',') && is_number(cell) {
                self.decimal = Some(Decimal::Point);
            }
        }
    }

    /// Reads a number, or NaN for a missing one.
    pub fn number(&self, cell: &str) -> Result<f64, Problem> {
        let decimal = self.decimal.unwrap_or(Decimal::Point);
        match decimal.parse(cell) {
            Some(_) if self.missing.in_text(cell) => Ok(f64::NAN),
            Some(_) if self.decimal.is_none() && cell.contains(['.', ',']) => {
                Err(Problem::DoubtfulMark)
            }
            Some(number) => Ok(number),
            None if self.missing.outside_text(cell) => Ok(f64::NAN),
            None if is_number(cell) => Err(Problem::OtherMark(decimal)),
            None if is_amount(cell) => Err(Problem::Amount),
            None => Err(Problem::Not(Kind::Number)),
        }
    }

    /// `number` if it can be used, or NaN if it stands for a missing one.
    #[inline]
    pub fn checked(&self, number: f64, as_f32: bool) -> Result<f64, Problem> {
        if self.missing_numbers.contains(&number) {
            Ok(f64::NAN)
        } else if number.is_infinite() {
            Err(Problem::Infinite)
        } else if as_f32 && (number as f32).is_infinite() {
            Err(Problem::TooLarge)
        } else {
            Ok(number)
        }
    }

    /// Reads 0 or 1, or NaN for a missing value.
    pub fn boolean(&self, cell: &str) -> Result<f64, Problem> {
        if self.missing.outside_text(cell) {
            return Ok(f64::NAN);
        }
        truth(cell).ok_or(Problem::Not(Kind::Boolean))
    }

    /// Reads a date or a time, as `kind` says, or [`NO_INSTANT`] for a missing one.
    pub fn instant(
        &self,
        cell: &str,
        kind: Kind,
        order: Option<DateOrder>,
    ) -> Result<i64, Problem> {
        if self.missing.outside_text(cell) {
            return Ok(NO_INSTANT);
        }
        if kind == Kind::Time {
            return date::time(cell).ok_or(Problem::Not(kind));
        }
        let readings = date::date(cell).ok_or(Problem::Not(kind))?;
        readings.under(order).ok_or(match order {
            _ if readings.needs_year_first() => Problem::YearFirst,
            Some(order) => Problem::OtherOrder(order),
            None => Problem::DoubtfulDate,
        })
    }

    /// The order of day and month that the user gave, or else that `cells` show first.
    pub fn date_order<'a>(&self, mut cells: impl Iterator<Item = &'a str>) -> Option<DateOrder> {
        self.date_order.or_else(|| cells.find_map(|cell| date::date(cell)?.shown()))
    }

    /// One of `cells` that would be another date with the year first, if all of them allow that
    /// and the user named no order.
    pub fn doubtful_year<'a>(&self, cells: impl Iterator<Item = &'a str>) -> Option<String> {
        let mut example = None;
        for cell in cells.take_while(|_| self.date_order.is_none()) {
            let Some(date) = date::date(cell) else { continue };
            if Some(date.year_first?) != date.day_first {
                example = example.or(Some(cell));
            }
        }
        example.map(String::from)
    }
}
