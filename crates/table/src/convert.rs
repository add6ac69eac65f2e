//! Converts a column's values to numbers under its encoding, for both fits and predictions.

use std::borrow::Cow;

use crate::categories::{Categories, Order};
use crate::cell::number::{any_number, plain_number};
use crate::cell::{Notation, boolean, truth};
use crate::column::{Cells, Column, NO_INSTANT};
use crate::encoding::Encoding;
use crate::faults::Problem;
use crate::kind::{Kind, Unit};
use crate::numbers::{Number, Numbers};

pub struct Converter<'a> {
    encoding: &'a Encoding,
    notation: &'a Notation,
    /// The least size that is refused.
    limit: f64,
    missing_numbers: Vec<f64>,
    missing_dates: Vec<i128>,
}

impl<'a> Converter<'a> {
    /// A feature must fit in `f32`, and other columns in `f64`.
    pub fn new(encoding: &'a Encoding, notation: &'a Notation, is_feature: bool) -> Self {
        // Half way from the greatest `f32` to 2^128, rounding turns to infinity.
        let limit =
            if is_feature { f64::from(f32::MAX) + (1u128 << 103) as f64 } else { f64::INFINITY };
        let missing = &notation.missing;
        let missing_dates =
            if encoding.kind() == Kind::Date { missing.dates() } else { Vec::new() };
        Self { encoding, notation, limit, missing_numbers: missing.numbers(), missing_dates }
    }

    /// The numbers of a typed column, unless its cells need a closer look as words.
    pub fn typed<'c>(&self, column: &'c Column) -> Option<Cow<'c, Numbers>> {
        let keeps_numbers = match self.encoding {
            Encoding::Text(categories) => categories.order() == Order::Numbers,
            encoding => encoding.kind() == Kind::Number,
        };
        match &column.0 {
            Cells::Numbers(numbers) if keeps_numbers && !self.missing_numbers.is_empty() => numbers
                .iter()
                .map(|own| self.checked(own).ok())
                .collect::<Option<_>>()
                .map(Cow::Owned),
            Cells::Numbers(numbers) if keeps_numbers => {
                let is_refused = |any, value: &f64| any | (value.abs() >= self.limit);
                (!numbers.values.iter().fold(false, is_refused)).then_some(Cow::Borrowed(numbers))
            }
            Cells::Instants(kind, unit, counts) if *kind == self.encoding.kind() => {
                let is_same = self.unit() == Some(*unit) && self.missing_dates.is_empty();
                let number = |&count: &i64| match count {
                    NO_INSTANT => Number::MISSING,
                    _ if is_same => Number::whole(count.into()),
                    _ => self.instant(unit.to_nanoseconds(count)),
                };
                Some(Cow::Owned(counts.iter().map(number).collect()))
            }
            _ => None,
        }
    }

    /// The number for one word. If it `is_respelled`, its source held a number or a date.
    pub fn word(&self, word: &str, is_respelled: bool) -> Result<Number, Problem> {
        let (cell, missing) = (word.trim(), &self.notation.missing);
        match self.encoding {
            Encoding::Text(categories) => self.category(categories, word, is_respelled),
            Encoding::Number { .. } if is_respelled => {
                self.checked(any_number(cell).ok_or(Problem::Not(Kind::Number))?)
            }
            Encoding::Number { .. } => self.checked(self.notation.number(cell)?),
            Encoding::Boolean if missing.outside_text(cell) => Ok(Number::MISSING),
            Encoding::Boolean => truth(cell).map(Number::from).ok_or(Problem::Not(Kind::Boolean)),
            encoding => {
                let instant = self.notation.instant(cell, encoding.kind())?;
                Ok(instant.map_or(Number::MISSING, |instant| self.instant(instant)))
            }
        }
    }

    fn checked(&self, number: Number) -> Result<Number, Problem> {
        match number.value {
            value if self.missing_numbers.contains(&value) => Ok(Number::MISSING),
            value if value.is_infinite() => Err(Problem::Infinite),
            value if value.abs() >= self.limit => Err(Problem::TooLarge),
            _ => Ok(number),
        }
    }

    fn unit(&self) -> Option<Unit> {
        match self.encoding {
            Encoding::Timestamp { unit, .. } | Encoding::Duration { unit } => Some(*unit),
            _ => None,
        }
    }

    fn instant(&self, nanoseconds: i128) -> Number {
        if self.missing_dates.contains(&nanoseconds) {
            return Number::MISSING;
        }
        let (Encoding::DateRank { values, .. } | Encoding::TimeRank { values }) = self.encoding
        else {
            return match self.unit() {
                None | Some(Unit::Nanosecond) => Number::whole(nanoseconds),
                Some(unit) => Number::ratio(nanoseconds, unit.to_nanoseconds(1)),
            };
        };
        let microseconds =
            nanoseconds.div_euclid(1000).clamp((NO_INSTANT + 1).into(), i64::MAX.into());
        values
            .binary_search(&(microseconds as i64))
            .map_or_else(|next| next as f64 - 0.5, |at| at as f64)
            .into()
    }

    fn category(
        &self,
        categories: &Categories,
        word: &str,
        is_respelled: bool,
    ) -> Result<Number, Problem> {
        let (cell, missing) = (word.trim(), &self.notation.missing);
        if missing.is_given(cell) {
            return Ok(Number::MISSING);
        }
        // Text has its own spelling, so "01" is not "1". A number's spelling was lost, and every
        // library spells booleans in its own way.
        let code = match (is_respelled, categories.order()) {
            (true, Order::Numbers) => None,
            (true, _) => categories.find_meaning(word)?.or_else(|| categories.find(word)),
            (false, _) => categories
                .find(word)
                .or_else(|| boolean(cell).and(categories.find_meaning(word).ok()?)),
        };
        let number = (categories.order() == Order::Numbers).then(|| plain_number(cell)).flatten();
        match (code, number) {
            (_, Some(number)) if self.missing_numbers.contains(&number.value) => {
                Ok(Number::MISSING)
            }
            (Some(code), _) => Ok(categories.feature(code)),
            (_, Some(number)) => Ok(number),
            _ if missing.in_text(cell)
                || categories.values().is_empty() && missing.outside_text(cell) =>
            {
                Ok(Number::MISSING)
            }
            _ => Err(Problem::Unseen),
        }
    }
}

/// A target's place among `classes`; NaN if it is missing, and -1 for another class.
pub fn label(classes: &Categories, notation: &Notation, word: &str) -> f64 {
    let (cell, missing, names) = (word.trim(), &notation.missing, classes.values());
    // A model that was fitted on labels from Python may have a class called NA.
    if let Some(code) = classes.find(word).filter(|_| !missing.is_given(cell)) {
        return code as f64;
    }
    let truths =
        if let [first, second] = names { boolean(first).zip(boolean(second)) } else { None };
    let first_truth = truths.filter(|(first, second)| first != second).map(|pair| pair.0);
    let are_words =
        || first_truth.is_none() && !names.iter().all(|name| any_number(name).is_some());
    if missing.in_text(cell) || missing.outside_text(cell) && !are_words() {
        return f64::NAN;
    }
    match (first_truth, truth(cell)) {
        (Some(first), Some(truth)) => {
            if first {
                1.0 - truth
            } else {
                truth
            }
        }
        _ => classes.find_meaning(word).ok().flatten().map_or(-1.0, |code| code as f64),
    }
}
