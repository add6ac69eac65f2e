//! Numbers with a unit beside them: `12%`, `$1.50`, `1.234,50 €`, `USD 5`, `(1,200)`, `12 kg`.

use std::borrow::Cow;

use super::number::{GROUPING, any_number};

const SYMBOLS: &[char] = &['$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₪', '₫', '₱', '₦', '฿', '¢'];
const CURRENCIES: &[&str] = &[
    "AUD", "BRL", "CAD", "CHF", "CNY", "CZK", "DKK", "EUR", "GBP", "HKD", "HUF", "INR", "JPY",
    "KRW", "MXN", "NOK", "NZD", "PLN", "SEK", "SGD", "USD", "ZAR", "Ft", "Kč", "Rs", "Rs.", "kr",
    "kr.", "zł",
];

/// The most characters in a unit such as `kg` or `months`.
const LONGEST_UNIT: usize = 12;

/// A cell, taken apart.
pub struct Amount<'a> {
    /// With its sign. It may be no number.
    pub digits: Cow<'a, str>,
    /// Empty if there is none.
    pub unit: &'a str,
}

impl<'a> Amount<'a> {
    pub fn of(cell: &'a str) -> Self {
        Self::with_unit(cell).unwrap_or(Self { digits: cell.into(), unit: "" })
    }

    fn with_unit(cell: &'a str) -> Option<Self> {
        let is_digit = |c: char| c.is_ascii_digit();
        if cell.starts_with(is_digit) && cell.ends_with(is_digit) {
            return None;
        }
        // Accountants write a dash for zero, and put a loss in brackets.
        let beside_dash = cell.strip_suffix('-').or_else(|| cell.strip_prefix('-'));
        let is_symbol = |unit: &&str| unit.ends_with(SYMBOLS) && is_currency(unit);
        if let Some(unit) = beside_dash.map(str::trim).filter(is_symbol) {
            return Some(Self { digits: "0".into(), unit });
        }
        let loss = cell.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
        let (sign, rest) = match loss.or_else(|| cell.strip_prefix(['-', '−'])) {
            Some(rest) => ("-", rest),
            None => ("", cell.strip_prefix('+').unwrap_or(cell)),
        };
        let before = rest[..rest.find(is_digit)?].trim_end_matches(['-', '−', '+', '.', ',']);
        // The point of `Rs.5` is the currency's.
        let start = before.len()
            + usize::from(
                before.ends_with(char::is_alphabetic) && rest[before.len()..].starts_with('.'),
            );
        let end = rest.rfind(is_digit)? + 1;
        let space =
            |c: char| c.is_whitespace() || GROUPING.contains(&c) && !matches!(c, '\'' | '’');
        let unit = match [&rest[..start], &rest[end..]].map(|side| side.trim_matches(space)) {
            ["", ""] => loss.map(|_| "")?,
            [unit, ""] => is_currency(unit).then_some(unit)?,
            ["", unit] if unit == "%" || is_currency(unit) => unit,
            // `12A` is rather a flat or a seat.
            ["", unit] => (is_word(unit)
                && (rest[end..] != *unit || unit != unit.to_uppercase() || unit.starts_with('°')))
            .then_some(unit)?,
            _ => return None,
        };
        let digits = format!("{sign}{}", &rest[start..end]);
        any_number(&digits).map(|_| Self { digits: digits.into(), unit })
    }

    /// Whether it is a number with no unit, a percent sign or a currency, and so surely no code.
    pub fn is_number(&self) -> bool {
        (matches!(self.unit, "" | "%") || is_currency(self.unit))
            && any_number(&self.digits).is_some()
    }
}

/// Whether `cell` is a finite number, under either decimal mark, which may have a percent sign or a
/// currency.
pub fn is_amount(cell: &str) -> bool {
    Amount::of(cell).is_number() && cell.contains(|c: char| c.is_ascii_digit())
}

/// Whether amounts in this currency are always written with a decimal point.
pub fn has_decimal_point(currency: &str) -> bool {
    matches!(currency, "$" | "US$" | "£" | "¥" | "₹")
}

pub fn is_currency(unit: &str) -> bool {
    let country = unit.strip_suffix(SYMBOLS);
    country.is_some_and(|own| own.len() <= 2 && own.bytes().all(|byte| byte.is_ascii_uppercase()))
        || CURRENCIES.contains(&unit)
}

fn is_word(unit: &str) -> bool {
    unit.starts_with(|c: char| c.is_alphabetic() || c == '°')
        && unit.chars().count() <= LONGEST_UNIT
}
