//! The summary of each feature that is shown to the user.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::tally::FEWEST_AMOUNTS;
use crate::categories::Order;
use crate::cell::date;
use crate::encoding::Encoding;
use crate::error::quoted;
use crate::origin::Origin;

/// An id is told from the first rows, and only if there are enough of them.
const SAMPLE_ROWS: usize = 1000;
const FEWEST_ROWS: usize = 20;

/// Among more categories than this, some are bound to be alike.
const COMPARED_VALUES: usize = 10_000;

/// One feature, in the rows of the fit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The name in the header.
    pub name: String,
    /// How many rows have no value.
    pub missing: usize,
    /// Whether it seems to name its rows rather than describe them.
    pub looks_like_id: bool,
    /// Two categories that may be one, spelled in two ways.
    pub lookalikes: Option<[String; 2]>,
    /// What to tell the user, if its cells may mean something else than they were read as.
    pub warning: Option<String>,
}

/// The warning for a text column whose values, such as `value`, seem to be numbers or dates.
fn unread_warning(column: &str, value: &str, origin: &Origin) -> String {
    let is_frame = matches!(origin, Origin::Frame);
    let as_text =
        if is_frame { "pass column_types={COLUMN: \"text\"}" } else { "pass --text COLUMN" };
    format!(
        "{} is read as text, so values such as {} are not in the order of numbers or dates; \
         write them as 1234.5 or 2020-04-13, or {as_text} if they are categories",
        quoted(column),
        quoted(value)
    )
}

impl Summary {
    /// Only a column whose kind `is_guessed` can have been misread.
    pub(super) fn new(
        name: String,
        encoding: &Encoding,
        cells: &[f32],
        is_guessed: bool,
        origin: &Origin,
    ) -> Self {
        let missing = cells.iter().filter(|cell| cell.is_nan()).count();
        let (present, first_rows) =
            (cells.len() - missing, cells.iter().take(SAMPLE_ROWS).copied());
        let looks_like_id = present >= FEWEST_ROWS
            && match encoding {
                Encoding::Text(own) => nearly_all(own.values().len(), present),
                Encoding::Number { .. } => missing == 0 && numbers_its_rows(&name, first_rows),
                _ => false,
            };
        let unread = is_guessed.then(|| unread(encoding)).flatten();
        let warning = unread.map(|value| unread_warning(&name, &value, origin));
        Self { name, missing, looks_like_id, lookalikes: lookalikes(encoding), warning }
    }
}

/// The categories of a column that only their letters put in order.
fn words_of(encoding: &Encoding) -> Option<&[String]> {
    let Encoding::Text(categories) = encoding else { return None };
    (categories.order() == Order::Letters).then(|| categories.values())
}

/// Values that differ only in letter case, spaces or a last full stop.
pub fn lookalikes(encoding: &Encoding) -> Option<[String; 2]> {
    let values = words_of(encoding)?;
    let mut seen = HashMap::new();
    values.iter().filter(|_| values.len() <= COMPARED_VALUES).find_map(|value| {
        let letters = value.trim_end_matches('.').nfkc().filter(|c| !c.is_whitespace());
        let earlier =
            seen.insert(letters.flat_map(char::to_lowercase).collect::<String>(), value)?;
        Some([earlier.clone(), value.clone()])
    })
}

/// Numbers and dates in a spelling that is not known, such as `1 h 20`, `="7"` or `May-20`.
fn unread(encoding: &Encoding) -> Option<String> {
    let values = words_of(encoding)?;
    let is_like_value = |value: &&String| {
        let is_currency =
            |code: &str| code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_uppercase());
        let amount = value.split_once(' ').filter(|pair| is_currency(pair.0));
        let first =
            amount.map_or(value.as_str(), |pair| pair.1).chars().find(|c| c.is_alphanumeric());
        first.is_some_and(char::is_numeric)
            || date::starts_with_name(value) && value.contains(char::is_numeric)
    };
    let mut alike = values.iter().filter(is_like_value);
    let example = alike.next()?;
    (values.len() >= FEWEST_AMOUNTS && nearly_all(1 + alike.count(), values.len()))
        .then(|| example.clone())
}

fn nearly_all(part: usize, whole: usize) -> bool {
    20 * part >= 19 * whole
}

/// Whole numbers that count up, or that seldom repeat under a name such as `user_id`.
fn numbers_its_rows(name: &str, values: impl Iterator<Item = f32> + Clone) -> bool {
    let last_word = name.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or(name);
    let is_called_id = name.ends_with("Id")
        || name.ends_with("ID")
        || ["id", "index", "key"].iter().any(|word| word.eq_ignore_ascii_case(last_word));
    if !is_called_id {
        return values.clone().zip(values.skip(1)).all(|(a, b)| b - a == 1.0 && a.fract() == 0.0);
    }
    let mut distinct: Vec<f32> = values.collect();
    let rows = distinct.len();
    distinct.sort_unstable_by(f32::total_cmp);
    distinct.dedup();
    nearly_all(distinct.len(), rows) && distinct.iter().all(|value| value.fract() == 0.0)
}
