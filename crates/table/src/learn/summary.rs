//! What a user should hear about each feature.

use std::collections::HashMap;

use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use super::learner::Learner;
use crate::cell::date;
use crate::encoding::Encoding;
use crate::error::quoted;
use crate::faults::Origin;

/// An id is told from the first rows, and only if there are enough of them.
const SAMPLE_ROWS: usize = 1000;
const FEWEST_ROWS: usize = 20;

/// Among more categories than this, some are bound to be alike.
const COMPARED_VALUES: usize = 10_000;

/// Fewer categories than this are told apart in a few splits, whatever their order.
const FEWEST_ORDERED: usize = 8;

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
    let as_text = if is_frame { "give it a category dtype" } else { "pass --text COLUMN" };
    format!(
        "{} is read as text, so values such as {} are not in the order of numbers or dates; \
         write them as 1234.5 or 2020-04-13, or {as_text} if they are categories",
        quoted(column),
        quoted(value)
    )
}

/// `cells` has one row's features after another's.
pub fn summaries(
    learners: &[Learner],
    encodings: &[Encoding],
    cells: &[f32],
    origin: &Origin,
) -> Vec<Summary> {
    let width = learners.len().max(1);
    let add = |a: Vec<usize>, b: Vec<usize>| a.iter().zip(b).map(|(a, b)| a + b).collect();
    let count = |rows: &[f32]| {
        let mut counts = vec![0; width];
        for row in rows.chunks_exact(width) {
            counts.iter_mut().zip(row).for_each(|(n, cell)| *n += usize::from(cell.is_nan()));
        }
        counts
    };
    let missing = cells.par_chunks(width << 12).map(count).reduce(|| vec![0; width], add);
    let summary = |(at, Learner { name, wanted, doubtful_year, .. }): (usize, &Learner)| {
        let present = cells.len() / width - missing[at];
        let first_rows = cells.iter().skip(at).step_by(width).take(SAMPLE_ROWS).copied();
        let looks_like_id = present >= FEWEST_ROWS
            && match &encodings[at] {
                Encoding::Text { values } => nearly_all(values.len(), present),
                Encoding::Number => missing[at] == 0 && numbers_its_rows(name, first_rows),
                _ => false,
            };
        let unread = unread(&encodings[at]).filter(|_| wanted.is_none());
        let warning = (unread.map(|value| unread_warning(name, &value, origin)))
            .or_else(|| Some(origin.doubtful_year(name, doubtful_year.as_ref()?)));
        Summary {
            name: name.clone(),
            missing: missing[at],
            looks_like_id,
            lookalikes: lookalikes(&encodings[at]),
            warning,
        }
    };
    learners.iter().enumerate().map(summary).collect()
}

/// Values that differ only in letter case, spaces, a last full stop, or how Unicode writes a letter.
pub fn lookalikes(encoding: &Encoding) -> Option<[String; 2]> {
    let Encoding::Text { values } = encoding else { return None };
    let mut seen = HashMap::new();
    values.iter().filter(|_| values.len() <= COMPARED_VALUES).find_map(|value| {
        let letters = value.trim_end_matches('.').nfkc().filter(|c| !c.is_whitespace());
        let earlier =
            seen.insert(letters.flat_map(char::to_lowercase).collect::<String>(), value)?;
        Some([earlier.clone(), value.clone()])
    })
}

/// Numbers and dates in a spelling that is not known, such as `12 kg`, `USD 5`, `="7"` or `May-20`.
fn unread(encoding: &Encoding) -> Option<String> {
    let Encoding::Text { values } = encoding else { return None };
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
    (values.len() >= FEWEST_ORDERED && nearly_all(1 + alike.count(), values.len()))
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
