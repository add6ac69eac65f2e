//! The two sides of a split, in the user's own values.

use std::ops::Range;

use woodlot_table::{Encoding, Kind, Order, Unit, listed, quoted};

/// The most categories that a side lists.
const LISTED_VALUES: usize = 4;

/// What sends a row to one child.
#[derive(Clone)]
pub struct Side {
    /// As in `<= 2.5`, to follow the feature's name.
    pub words: String,
    /// The codes that can still reach the child.
    pub codes: Range<usize>,
}

/// The left and the right side of a split that `codes` can reach. `whole` is the greatest whole
/// number that goes left, where `threshold` does not hold it.
pub fn sides(
    encoding: &Encoding,
    codes: &Range<usize>,
    threshold: f64,
    whole: Option<i128>,
    missing_left: bool,
) -> [Side; 2] {
    let last_left = whole.unwrap_or(threshold.floor() as i128);
    let first_right = ((threshold.floor() + 1.0) as usize).clamp(codes.start, codes.end);
    let ranges = [codes.start..first_right, first_right..codes.end];
    let compared =
        |signs: [&str; 2], value: String| signs.map(|sign| Some(format!("{sign} {value}")));
    let words = match encoding {
        _ if threshold == f64::INFINITY => [Some("has a value".into()), None],
        _ if encoding.codes().is_some()
            && matches!(encoding.kind(), Kind::Boolean | Kind::Text) =>
        {
            ranges.clone().map(|own| categories(encoding, own))
        }
        Encoding::Timestamp { unit, .. } | Encoding::Duration { unit } => {
            let last = if whole.is_some() { last_left } else { roundest(threshold, *unit) };
            compared(["<=", ">"], encoding.spell(last).unwrap_or_default())
        }
        _ if whole.is_some() => compared(["<=", ">"], last_left.to_string()),
        // A new date lies half way between two ranks, so it matters which of them is named.
        _ => match (threshold.fract() >= 0.5, encoding.spell(threshold.round() as i128)) {
            (true, Some(next)) => compared(["<", ">="], next),
            (false, Some(last)) => compared(["<=", ">"], last),
            (_, None) => compared(["<=", ">"], digits(threshold)),
        },
    };
    with_missing(words, ranges, missing_left)
}

/// The sides of a subset split. The `subset` goes the way that missing values do not.
pub fn subset_sides(
    encoding: &Encoding,
    codes: &Range<usize>,
    subset: &[f32],
    missing_left: bool,
) -> [Side; 2] {
    let spell = |&value: &f32| match (encoding, encoding.place(value.into())) {
        (Encoding::Text(categories), Some(code)) => categories.values()[code].clone(),
        _ => encoding.spell(value as i128).unwrap_or_else(|| value.to_string()),
    };
    let names: Vec<_> = subset.iter().map(spell).collect();
    let mut words = match &names[..] {
        [only] => [format!("is {}", quoted(only)), format!("is not {}", quoted(only))],
        _ => ["in", "not in"].map(|word| format!("{word} {{{}}}", listed(&names))),
    };
    if missing_left {
        words.reverse();
    }
    with_missing(words.map(Some), [codes.clone(), codes.clone()], missing_left)
}

/// Adds where missing values go. A side has no `words` if no value goes there.
pub fn with_missing(
    words: [Option<String>; 2],
    codes: [Range<usize>; 2],
    missing_left: bool,
) -> [Side; 2] {
    [0, 1].map(|side| {
        let words = match (&words[side], missing_left == (side == 0)) {
            (Some(words), true) => format!("{words} or missing"),
            (Some(words), false) => words.clone(),
            (None, true) => "is missing".into(),
            (None, false) => "in {}".into(),
        };
        Side { words, codes: codes[side].clone() }
    })
}

pub fn among(names: &[impl AsRef<str>]) -> Option<String> {
    match names {
        [] => None,
        [only] => Some(format!("is {}", quoted(only.as_ref()))),
        _ => Some(format!("in {{{}}}", listed(names))),
    }
}

fn categories(encoding: &Encoding, codes: Range<usize>) -> Option<String> {
    let Encoding::Text(categories) = encoding else {
        let words: Vec<_> = codes.filter_map(|code| encoding.spell(code as i128)).collect();
        return (!words.is_empty()).then(|| format!("is {}", words.join(" or ")));
    };
    match &categories.values()[codes] {
        // A reader cannot tell what the target put between two categories.
        own @ [first, .., last]
            if own.len() > LISTED_VALUES && categories.order() != Order::Target =>
        {
            Some(format!("from {} to {}", quoted(first), quoted(last)))
        }
        own => among(own),
    }
}

/// A threshold among dates or times, as the whole hour, minute or second that float32 does not tell
/// from it, if there is one.
fn roundest(threshold: f64, unit: Unit) -> i128 {
    let noise = threshold.abs() * f64::from(f32::EPSILON);
    let steps =
        [3600e9, 60e9, 1e9, 1e6].map(|nanoseconds| nanoseconds / unit.to_nanoseconds(1) as f64);
    let round = |step: f64| ((threshold / step).round() as i128).saturating_mul(step as i128);
    let is_near = |count: &i128| (*count as f64 - threshold).abs() <= noise;
    steps
        .into_iter()
        .filter(|&step| step >= 1.0)
        .map(round)
        .find(is_near)
        .unwrap_or(threshold.floor() as i128)
}

/// A threshold without the noise in float32's last digit, as in 0.35000002.
fn digits(threshold: f64) -> String {
    let short = format!("{threshold:.6e}").parse().ok().filter(|_| threshold.abs() < 1e6);
    format!("{:?}", short.unwrap_or(threshold)).trim_end_matches(".0").into()
}
