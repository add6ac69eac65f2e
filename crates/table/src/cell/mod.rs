//! What one cell's text means.

pub mod amount;
pub mod date;
mod date_format;
mod missing;
mod notation;
pub mod number;
mod order;

pub use missing::Missing;
pub use notation::Notation;
pub use number::Decimal;
pub use order::DateOrder;

pub fn boolean(cell: &str) -> Option<bool> {
    let is = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    (is(["true", "yes"]).then_some(true)).or(is(["false", "no"]).then_some(false))
}

/// Reads 0 or 1. Letters and digits do not make a column boolean, but are understood in one that is.
pub fn truth(cell: &str) -> Option<f64> {
    let as_number =
        || Some(number::any_number(cell)?.value).filter(|&own| own == 0.0 || own == 1.0);
    let truth = match cell {
        "t" | "T" | "y" | "Y" => Some(true),
        "f" | "F" | "n" | "N" => Some(false),
        _ => boolean(cell),
    };
    truth.map(f64::from).or_else(as_number)
}
