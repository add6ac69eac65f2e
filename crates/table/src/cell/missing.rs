//! The spellings of a missing value.

use serde::{Deserialize, Serialize};

use super::date::{USUAL_FIRST_YEAR, date};
use super::number::any_number;

/// What programs write for a missing value, and nobody for a class.
const MARKERS: &[&str] = &["#n/a", "<na>", "\\n"];
/// Missing also among a file's text.
const WORDS: &[&str] = &["na", "n/a", "n.a.", "nan", "null", "?"];
/// Missing among numbers, booleans, dates and times, but a category among text.
const OUTSIDE_TEXT: &[&str] = &["none", "nil", "missing", "nat", "-nan", ".", "-", "--", "–", "—"];

/// The user's changes to the usual spellings of a missing value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Missing {
    /// Further words that mean a missing value. One that is a number also stands for its value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub na: Vec<String>,
    /// Usual spellings that are values here, such as `NA` for Namibia.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_na: Vec<String>,
}

fn is_among(spellings: &[impl AsRef<str>], cell: &str) -> bool {
    spellings.iter().any(|spelling| spelling.as_ref().eq_ignore_ascii_case(cell))
}

impl Missing {
    pub(crate) fn in_text(&self, cell: &str) -> bool {
        cell.is_empty()
            || self.is_usual(MARKERS, cell)
            || self.is_usual(WORDS, cell)
            || self.is_given(cell)
    }

    /// Whether the user has named it.
    pub(crate) fn is_given(&self, cell: &str) -> bool {
        is_among(&self.na, cell)
    }

    /// Whether it is a usual word for a missing value that may as well name a class.
    pub(crate) fn is_doubtful(&self, cell: &str) -> bool {
        self.is_usual(WORDS, cell) && !self.is_given(cell)
    }

    /// The numbers that stand for a missing value.
    pub fn numbers(&self) -> Vec<f64> {
        let numbers = self.na.iter().filter_map(|word| Some(any_number(word)?.value));
        // A column of float32 holds -99.9 as its nearest number. Whole numbers may be keys.
        let rounded = numbers.clone().filter(|own| own.fract() != 0.0 || own.abs() > 1e20);
        numbers.chain(rounded.map(|own| f64::from(own as f32))).collect()
    }

    /// The dates, in nanoseconds, that stand for a missing value.
    pub fn dates(&self) -> Vec<i128> {
        self.na.iter().filter_map(|word| date(word, USUAL_FIRST_YEAR)?.under(None)).collect()
    }

    pub(crate) fn outside_text(&self, cell: &str) -> bool {
        self.in_text(cell) || self.is_usual(OUTSIDE_TEXT, cell)
    }

    fn is_usual(&self, spellings: &[&str], cell: &str) -> bool {
        is_among(spellings, cell) && !is_among(&self.not_na, cell)
    }

    /// The words of both.
    pub(crate) fn and(&self, other: &Self) -> Self {
        let both = |own: &[String], more: &[String]| {
            let more = more.iter().filter(|word| !own.contains(word));
            own.iter().chain(more).map(|word| word.trim().into()).collect()
        };
        Self { na: both(&self.na, &other.na), not_na: both(&self.not_na, &other.not_na) }
    }
}
