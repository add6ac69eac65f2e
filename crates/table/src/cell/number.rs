//! From a cell's text to a number.

/// The mark before a number's fraction. The other one may then group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// From here on, `f64` cannot tell neighbouring whole numbers apart.
pub const INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Marks that group thousands under either decimal mark: spaces of several widths, and apostrophes.
const GROUPING: &[char] = &[' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];

/// Signs that stand beside an amount, and make it more than a number.
const UNITS: &[char] = &['%', '$', '€', '£', '¥', '₹'];

/// The number that `cell` spells under either decimal mark.
pub fn any_number(cell: &str) -> Option<f64> {
    Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell))
}

pub fn is_number(cell: &str) -> bool {
    any_number(cell).is_some()
}

/// Whether `cell` is a number with a percent or currency sign.
pub fn is_amount(cell: &str) -> bool {
    cell.contains(UNITS) && is_number(cell.replacen(UNITS, "", 1).trim())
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
    if digits.len() >= POWERS.len() {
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
    pub(crate) fn parse(self, cell: &str) -> Option<f64> {
        let is_plain = self == Self::Point || !cell.contains('.');
        let plain = is_plain.then(|| cell.parse().ok()).flatten();
        plain.or_else(|| self.parse_formatted(cell)).filter(|number| !number.is_nan())
    }

    /// Reads a decimal comma, groups of thousands and a typeset minus sign.
    fn parse_formatted(self, cell: &str) -> Option<f64> {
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
        format!("{sign}{}{point}{fraction}", groups.concat()).parse().ok()
    }
}
