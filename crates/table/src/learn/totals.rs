//! A last row that adds up the others, whatever its label.

use super::Target;
use crate::encoding::Encoding;

/// A spreadsheet may save each cell rounded, and their total from all digits.
const TOLERANCE: f64 = 1e-4;

/// One of fewer numbers is too often the sum of the others by chance.
const FEWEST_TERMS: usize = 3;

/// Whether the last of `rows` holds the sum of a target, and of half of the features in which it has
/// a number. The rest may be means.
pub fn ends_in_totals(
    targets: &[Target],
    encodings: &[Encoding],
    cells: &[f32],
    rows: usize,
) -> bool {
    if !targets.iter().any(|own| !own.is_text() && ends_in_sum(own.values.iter().copied())) {
        return false;
    }
    let width = encodings.len();
    let last = &cells[(rows - 1) * width..];
    let numbers = (0..width).filter(|&at| encodings[at] == Encoding::Number && !last[at].is_nan());
    let is_sum = |&at: &usize| ends_in_sum(cells[at..].iter().step_by(width).map(|&v| v.into()));
    2 * numbers.clone().filter(is_sum).count() >= numbers.count()
}

fn ends_in_sum(mut values: impl DoubleEndedIterator<Item = f64>) -> bool {
    let Some(last) = values.next_back() else { return false };
    let (mut sum, mut terms) = (0.0, 0);
    for value in values.filter(|value| value.abs() > 0.0) {
        // A total that is no greater than the other values does little harm, and may be chance.
        if value.abs() >= last.abs() {
            return false;
        }
        (sum, terms) = (sum + value, terms + 1);
    }
    terms >= FEWEST_TERMS && (sum - last).abs() <= TOLERANCE * last.abs()
}
