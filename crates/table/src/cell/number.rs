//! From a cell's text to a number.

use serde::{Deserialize, Serialize};

use crate::numbers::{INEXACT, Number};

/// The mark before a number's fraction. The other one may then group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// Marks that group thousands under either decimal mark: spaces of several widths, and apostrophes.
pub const GROUPING: &[char] = &[' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];

/// The number that `cell` spells under either decimal mark.
pub fn any_number(cell: &str) -> Option<Number> {
    Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell))
}

pub fn is_number(cell: &str) -> bool {
    any_number(cell).is_some()
}

/// The number that Python's `float`, and so scikit-learn, makes of `cell`, if float32 can hold it.
/// It may be NaN.
pub fn plain_number(cell: &str) -> Option<Number> {
    let (cell, is_digit) = (cell.trim(), |c: char| c.is_ascii_digit());
    let parts = |(at, _): (usize, &str)| {
        cell[..at].ends_with(is_digit) && cell[at + 1..].starts_with(is_digit)
    };
    let number = match cell.contains('_') {
        true => cell.match_indices('_').all(parts).then(|| parse(&cell.replace('_', "")))?,
        false => parse(cell),
    };
    number.filter(|number| !(number.value as f32).is_infinite())
}

/// Whether `cell` is only digits, as a code may be.
pub fn is_digits(cell: &str) -> bool {
    !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `cell` is a whole number such as 007.
pub fn has_leading_zero(cell: &str) -> bool {
    cell.len() > 1 && cell.starts_with('0') && is_digits(cell)
}

/// Whether `cell` is a whole number of more than 64 bits.
pub fn is_too_long(cell: &str) -> bool {
    cell.len() >= 20 && is_digits(cell) && cell.parse::<u64>().is_err()
}

fn parse(cell: &str) -> Option<Number> {
    let value: f64 = cell.parse().ok()?;
    let whole = (value.abs() >= INEXACT).then(|| cell.parse().ok()).flatten();
    Some(whole.map_or(value.into(), Number::whole))
}

/// Reads the commonest cells quickly: a sign, and up to 15 digits with `mark` among them.
///
/// The digits and the power of ten are then exact, so their quotient is correctly rounded.
#[inline]
pub fn short_number(cell: &[u8], mark: Option<Decimal>) -> Option<f64> {
    const POWERS: [f64; 16] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let is_negative = *cell.first()? == b'-';
    let digits = &cell[usize::from(is_negative)..];
    // A leading zero may mark a code.
    if digits.len() >= POWERS.len() || matches!(digits, [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let mark = mark.map(|mark| if mark == Decimal::Point { b'.' } else { b',' });
    let (mut whole, mut places) = (0i64, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..10 => whole = 10 * whole + i64::from(digit),
            _ if Some(byte) == mark && places.is_none() => places = Some(digits.len() - at - 1),
            _ => return None,
        }
    }
    let size = whole as f64 / POWERS[places.unwrap_or(0)];
    let signed = f64::from_bits(size.to_bits() | u64::from(is_negative) << 63);
    (digits.len() > usize::from(places.is_some())).then_some(signed)
}

impl Decimal {
    /// The mark that users call `point` or `comma`.
    pub fn named(name: &str) -> Option<Self> {
        [("point", Self::Point), ("comma", Self::Comma)]
            .into_iter()
            .find(|own| own.0 == name)
            .map(|own| own.1)
    }

    /// The mark, if `cell` is a number under one mark only.
    pub(crate) fn shown_by(cell: &str) -> Option<Self> {
        if !cell.contains(['.', ',']) {
            return None;
        }
        match (Self::Point.parse(cell), Self::Comma.parse(cell)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }

    /// The number that `cell` spells under this mark; never NaN.
    pub(crate) fn parse(self, cell: &str) -> Option<Number> {
        let is_plain = self == Self::Point || !cell.contains('.');
        let plain = is_plain.then(|| parse(cell)).flatten();
        plain.or_else(|| self.parse_formatted(cell)).filter(|number| !number.value.is_nan())
    }

    /// Reads a decimal comma, groups of thousands and a typeset minus sign.
    fn parse_formatted(self, cell: &str) -> Option<Number> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (sign, digits) = match cell.strip_prefix(['-', '−']) {
            Some(digits) => ('-', digits),
            None => ('+', cell.strip_prefix('+').unwrap_or(cell)),
        };
        if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
            return None;
        }
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let groups: Vec<&str> = whole.split(|c| c == other || GROUPING.contains(&c)).collect();
        if let [first, rest @ ..] = &groups[..]
            && !rest.is_empty()
        {
            let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
            // In India, the groups before the last have two digits: 12,34,567.
            let all_have = |groups: &[&str], digits| groups.iter().all(|g| g.len() == digits);
            let (inner, last) = rest.split_at(rest.len() - 1);
            let is_indian = whole.contains(',') && all_have(inner, 2);
            if !leads || !all_have(last, 3) || !(all_have(inner, 3) || is_indian) {
                return None;
            }
        }
        let point = if digits.contains(mark) { "." } else { "" };
        parse(&format!("{sign}{}{point}{fraction}", groups.concat()))
    }
}
