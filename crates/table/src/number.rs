//! From a cell's text to a number.

/// The mark before a number's fraction. The other one may then group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// Spellings of a missing value, in any letter case.
const MISSING: &[&str] = &["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n", "?"];
/// Spellings that mean the same among numbers, but can be the name of a class.
const MISSING_NUMBER: &[&str] = &["none", "nil", "missing", "-nan", ".", "-", "--", "–", "—"];

/// Marks that group thousands under either decimal mark: spaces of three widths, and apostrophes.
const GROUPING: &[char] = &[' ', '\u{a0}', '\u{202f}', '\'', '’'];

fn is_among(spellings: &[&str], cell: &str) -> bool {
    spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(cell))
}

pub(crate) fn is_missing_text(cell: &str) -> bool {
    is_among(MISSING, cell)
}

pub(crate) fn is_missing_number(cell: &str) -> bool {
    is_missing_text(cell) || is_among(MISSING_NUMBER, cell)
}

/// Whether `cell` is a number under either decimal mark.
pub(crate) fn is_number(cell: &str) -> bool {
    Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell)).is_some()
}

/// How one file writes its numbers.
#[derive(Clone, Copy)]
pub(crate) struct Notation {
    /// Unknown until the user or a cell shows it.
    pub decimal: Option<Decimal>,
    /// Whether 1.234 may be a thousand and more, as it may among semicolons or tabs.
    pub doubts_points: bool,
}

impl Notation {
    /// Reads a finite number, or NaN for a missing one. An error is the rest of a sentence that
    /// starts with the cell.
    pub fn read(&mut self, cell: &str) -> Result<f64, &'static str> {
        if self.decimal.is_none() && cell.contains(['.', ',']) && is_number(cell) {
            let is_plain = !self.doubts_points && !cell.contains(',');
            let shown = Decimal::shown_by(cell).or(is_plain.then_some(Decimal::Point));
            self.decimal = Some(shown.ok_or(
                "may have a decimal mark or a thousands mark; name the file's decimal mark with \
                 --decimal point or --decimal comma",
            )?);
        }
        let decimal = self.decimal.unwrap_or(Decimal::Point);
        match decimal.parse(cell) {
            Some(number) if number.is_finite() => Ok(number),
            Some(_) => Err("is infinite; put a finite number, or empty the cell"),
            None if is_missing_number(cell) => Ok(f64::NAN),
            None if !is_number(cell) => {
                Err("is not a number; correct it, empty the cell, or remove the column")
            }
            None if decimal == Decimal::Point => {
                Err("has a decimal comma where points are expected; use one mark throughout")
            }
            None => Err("has a decimal point where commas are expected; use one mark throughout"),
        }
    }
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
    fn parse(self, cell: &str) -> Option<f64> {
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
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let groups: Vec<&str> = whole.split(|c| c == other || GROUPING.contains(&c)).collect();
        if let [first, rest @ ..] = &groups[..]
            && !rest.is_empty()
        {
            let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
            if !leads || rest.iter().any(|group| group.len() != 3) {
                return None;
            }
        }
        let point = if digits.contains(mark) { "." } else { "" };
        format!("{sign}{}{point}{fraction}", groups.concat()).parse().ok()
    }
}
