//! How one column writes its numbers and dates. It is learned from that column's cells alone, and
//! once a cell has been read by it, it does not change.

use std::sync::Arc;

use super::amount::{Amount, has_decimal_point, is_currency};
use super::date::{DAY, USUAL_FIRST_YEAR, date, time, year_of};
use super::date_format::{
    have_year_first, have_year_last, last_likely_year, shown_first_year, shown_order,
};
use super::number::{Decimal, any_number};
use super::order::DateOrder;
use super::{Missing, boolean};
use crate::encoding::Encoding;
use crate::faults::Problem;
use crate::kind::Kind;
use crate::numbers::Number;
use crate::options::Options;
use crate::origin::Origin;

#[derive(Clone)]
pub struct Notation {
    pub missing: Arc<Missing>,
    pub decimal: Option<Decimal>,
    /// The mark that is taken for `1.234`, and for `1,234`, if the column shows none.
    assumed: [Option<Decimal>; 2],
    pub unit: Option<String>,
    /// Whether any number but zero has been read, here or in training.
    has_numbers: bool,
    pub order: Option<DateOrder>,
    pub first_year: Option<i32>,
    /// Whether any year of two digits has been read.
    has_short_years: bool,
    /// Whether such years are 1969 to 2068, and come last, with no doubt. Format 1 read them so.
    trusts_short_years: bool,
    /// Whether any time has had hours, minutes and seconds.
    has_seconds: bool,
}

impl Notation {
    /// What the user says of the column called `name`.
    pub fn new(options: &Options, name: &str, missing: &Arc<Missing>, origin: &Origin) -> Self {
        let given = options.decimal.of(name);
        let for_points = match origin {
            // A sheet's numbers are written out with points.
            Origin::Sheet(_) => Some(Decimal::Point),
            // Where commas are decimal, they part no cells.
            Origin::Text(_, delimiter) if *delimiter != ',' => given,
            _ => given.or(Some(Decimal::Point)),
        };
        Self {
            missing: missing.clone(),
            decimal: None,
            assumed: [for_points, given],
            unit: None,
            has_numbers: false,
            order: options.date_order.of(name),
            first_year: options.first_year.of(name),
            has_short_years: false,
            trusts_short_years: false,
            has_seconds: false,
        }
    }

    /// Adds what the training table showed, whose cells were parted by `delimiter`.
    pub fn after(mut self, trained: &Encoding, delimiter: Option<char>, origin: &Origin) -> Self {
        match trained {
            Encoding::Number { unit, decimal } => {
                (self.unit, self.has_numbers) = (unit.clone(), true);
                // Another program, as another delimiter suggests, may have another mark.
                let is_alike = origin.delimiter().is_none_or(|own| Some(own) == delimiter);
                let mark = self.assumed[1].or(decimal.filter(|_| is_alike));
                if *decimal == Some(Decimal::Comma) && !matches!(origin, Origin::Sheet(_)) {
                    self.assumed[0] = None;
                }
                self.assumed = [self.assumed[0].or(mark), mark];
            }
            Encoding::Timestamp { order, first_year, .. } => {
                (self.order, self.first_year) =
                    (self.order.or(*order), self.first_year.or(*first_year));
            }
            Encoding::DateRank { order, .. } => {
                (self.order, self.trusts_short_years) = (self.order.or(*order), true);
            }
            _ => {}
        }
        self
    }

    /// Whether cells that are bare numbers need not be looked at.
    pub fn has_plain_numbers(&self) -> bool {
        self.has_numbers && self.unit.as_deref() != Some("%")
    }

    /// The kind of column that `cell` speaks for. A missing value speaks for none.
    pub fn kind_of(&self, cell: &str) -> Option<Kind> {
        let is_date = |date: super::order::ParsedDate| {
            !date.needs_year_first()
                || self.order == Some(DateOrder::YearFirst)
                || cell.contains('/')
        };
        Some(match cell.trim() {
            cell if self.missing.outside_text(cell) => return None,
            cell if Amount::of(cell).is_number() => Kind::Number,
            cell if boolean(cell).is_some() => Kind::Boolean,
            cell if date(cell, USUAL_FIRST_YEAR).is_some_and(is_date) => Kind::Date,
            cell if time(cell).is_some() => Kind::Time,
            _ => Kind::Text,
        })
    }

    /// Takes what is not known yet from `cells`, which are about to be read as `kind`.
    pub fn learn<'a>(&mut self, kind: Kind, cells: impl Iterator<Item = &'a str>) {
        let missing = self.missing.clone();
        let cells = cells.map(str::trim).filter(|cell| !missing.outside_text(cell));
        match kind {
            Kind::Number => self.learn_numbers(cells),
            Kind::Date => self.learn_dates(cells),
            Kind::Time => self.has_seconds |= cells.into_iter().any(|own| colons(own) > 1),
            _ => {}
        }
    }

    fn learn_numbers<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        let mut assumed = None;
        for Amount { digits, unit } in cells.map(Amount::of) {
            let Some(number) = any_number(&digits) else { continue };
            if self.unit.is_none() && (is_currency(unit) || unit == "%" && !self.has_numbers) {
                self.unit = Some(unit.into());
            }
            self.has_numbers |= number.value != 0.0;
            if self.decimal.is_none() && digits.contains(['.', ',']) {
                self.decimal = Decimal::shown_by(&digits);
                // Money seldom has three decimals, so 1.234 € is in as much doubt as 1,234 is.
                let own = self.assumed[usize::from(digits.contains(',') || is_currency(unit))];
                assumed = assumed.or(own).or(has_decimal_point(unit).then_some(Decimal::Point));
            }
        }
        self.decimal = self.decimal.or(assumed);
    }

    fn learn_dates<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        // A cell that starts with a full year reads in one way, so a column of those has no doubts.
        let cells: Vec<&str> = cells.collect();
        let is_plain = |cell: &&str| cell.get(..4).is_some_and(|own| own.parse::<u16>().is_ok());
        let is_known = self.order.is_some() && (self.first_year.is_some() || self.has_short_years);
        if is_known || cells.iter().all(is_plain) {
            return;
        }
        let dates: Vec<_> = cells.iter().filter_map(|cell| date(cell, USUAL_FIRST_YEAR)).collect();
        let may_have_year_first = dates.iter().any(|date| date.may_have_year_first());
        if self.order.is_none() && have_year_first(&dates) {
            self.order = Some(DateOrder::YearFirst);
        } else if self.order.is_none() && (self.trusts_short_years || !may_have_year_first) {
            self.order = shown_order(&dates);
        } else if self.order.is_none() && have_year_last(&dates) {
            // Dates with points read alike with the day or the month first.
            let are_alike = dates.iter().all(|date| date.under(None).is_some());
            self.order = shown_order(&dates).or(are_alike.then_some(DateOrder::DayFirst));
        }
        if !self.has_short_years
            && !self.trusts_short_years
            && dates.iter().any(|date| date.is_short)
        {
            self.first_year = self.first_year.or(shown_first_year(&dates, self.order));
            self.has_short_years = true;
        }
    }

    /// Reads a number, which is NaN for a missing value.
    pub fn number(&self, cell: &str) -> Result<Number, Problem> {
        if self.missing.outside_text(cell) {
            return Ok(Number::MISSING);
        }
        let Amount { digits, unit } = Amount::of(cell);
        let decimal = self.decimal.unwrap_or(Decimal::Point);
        let number = decimal.parse(&digits).ok_or_else(|| match any_number(&digits) {
            Some(_) => Problem::OtherMark(decimal),
            None => Problem::Not(Kind::Number),
        })?;
        match (self.unit.as_deref().unwrap_or(""), unit) {
            (usual, own) if usual == own || number.value == 0.0 && matches!(own, "" | "%") => {}
            ("%", "") => return Err(Problem::NoPercent),
            (_, "") => {}
            ("", own) if own != "%" => return Err(Problem::Not(Kind::Number)),
            _ => return Err(Problem::OtherUnit),
        }
        match self.decimal.is_none() && digits.contains(['.', ',']) {
            true => Err(Problem::DoubtfulMark),
            false => Ok(number),
        }
    }

    /// Reads a date or a time, as `kind` says, in nanoseconds; `None` for a missing value.
    pub fn instant(&self, cell: &str, kind: Kind) -> Result<Option<i128>, Problem> {
        if self.missing.outside_text(cell) {
            return Ok(None);
        } else if kind == Kind::Time {
            // Beside 1:02:10, a race's 59:30 has minutes and seconds.
            return match time(cell).ok_or(Problem::Not(kind))? {
                time if time > DAY && self.has_seconds && colons(cell) == 1 => {
                    Err(Problem::DoubtfulTime)
                }
                time => Ok(Some(time)),
            };
        }
        let readings =
            date(cell, self.first_year.unwrap_or(USUAL_FIRST_YEAR)).ok_or(Problem::Not(kind))?;
        let doubts = readings.is_short && !self.trusts_short_years;
        let instant = match (readings.under(self.order), self.order) {
            (None, _) if readings.needs_year_first() => return Err(Problem::YearFirst),
            (_, None) if doubts && readings.may_have_year_first() => {
                return Err(Problem::DoubtfulYear);
            }
            (None, None) => return Err(Problem::DoubtfulDate),
            (None, Some(order)) => return Err(Problem::OtherOrder(order)),
            (Some(instant), _) => instant,
        };
        match doubts && self.first_year.is_none() && year_of(instant) > last_likely_year() {
            true => Err(Problem::DoubtfulCentury(year_of(instant))),
            false => Ok(Some(instant)),
        }
    }
}

fn colons(cell: &str) -> usize {
    cell.matches(':').count()
}
