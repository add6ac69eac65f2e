//! The spellings of a missing value.

use serde::{Deserialize, Serialize};

/// Missing in any column.
const ANYWHERE: &[&str] = &["na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n", "?"];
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
        cell.is_empty() || self.is_usual(ANYWHERE, cell) || is_among(&self.na, cell)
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
            own.iter().chain(more).map(|word| word.trim().into()).collect()
        };
        Self { na: both(&self.na, &other.na), not_na: both(&self.not_na, &other.not_na) }
    }
}
