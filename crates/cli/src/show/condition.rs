//! The two sides of a split, in the user's own values.

use std::ops::Range;

use woodlot_table::{Encoding, listed, quoted};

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

/// The left and the right side of a split that `codes` can reach.
pub fn sides(
    encoding: &Encoding,
    codes: &Range<usize>,
    threshold: f64,
    missing_left: bool,
) -> [Side; 2] {
    let first_right = ((threshold.floor() + 1.0) as usize).clamp(codes.start, codes.end);
    let ranges = [codes.start..first_right, first_right..codes.end];
    let compared =
        |signs: [&str; 2], value: String| signs.map(|sign| Some(format!("{sign} {value}")));
    let words = match encoding {
        _ if threshold == f64::INFINITY => [Some("has a value".into()), None],
        Encoding::Boolean | Encoding::Text { .. } => {
            ranges.clone().map(|own| categories(encoding, own))
        }
        // A new date lies half way between two codes, so it matters which of them is named.
        _ => match (threshold.fract() >= 0.5, encoding.spell(threshold.round() as usize)) {
            (true, Some(next)) => compared(["<", ">="], next),
            (false, Some(last)) => compared(["<=", ">"], last),
            (_, None) => compared(["<=", ">"], digits(threshold)),
        },
    };
    [0, 1].map(|side| {
        let words = match (&words[side], missing_left == (side == 0)) {
            (Some(words), true) => format!("{words} or missing"),
            (Some(words), false) => words.clone(),
            (None, _) => "is missing".into(),
        };
        Side { words, codes: ranges[side].clone() }
    })
}

fn categories(encoding: &Encoding, codes: Range<usize>) -> Option<String> {
    let Encoding::Text { values } = encoding else {
        let words: Vec<_> = codes.filter_map(|code| encoding.spell(code)).collect();
        return (!words.is_empty()).then(|| format!("is {}", words.join(" or ")));
    };
    Some(match &values[codes] {
        [] => return None,
        [value] => format!("is {}", quoted(value)),
        own @ [first, .., last] if own.len() > LISTED_VALUES => {
            format!("from {} to {}", quoted(first), quoted(last))
        }
        own => format!("in {{{}}}", listed(own)),
    })
}

/// A threshold without the noise in float32's last digit, as in 0.35000002.
fn digits(threshold: f64) -> String {
    let short = format!("{threshold:.6e}").parse().ok().filter(|_| threshold.abs() < 1e6);
    format!("{:?}", short.unwrap_or(threshold)).trim_end_matches(".0").into()
}
