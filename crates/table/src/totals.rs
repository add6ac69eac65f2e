//! Detects a last row that holds the sums or the means of the rows above it.

use crate::error::{Error, quoted};
use crate::origin::Origin;

/// A spreadsheet may save each cell rounded, and their total or mean from all digits.
const SUM_TOLERANCE: f64 = 1e-4;
const MEAN_TOLERANCE: f64 = 5e-4;

/// One of fewer numbers is too often the sum, or the mean, of the others by chance.
const FEWEST_SUMMED: usize = 3;
const FEWEST_AVERAGED: usize = 4;

/// A row whose text marks it as a summary or a note.
pub struct SuspectRow {
    pub line: u64,
    pub column: usize,
    pub cell: String,
}

impl SuspectRow {
    pub fn error(&self, origin: &Origin) -> Error {
        let Self { line, cell, .. } = self;
        let cause = format!("{} seems to mark a summary or a note, and not a row", quoted(cell));
        refusal(origin, &format!("line {line}"), Some(*line), &cause)
    }
}

pub fn refusal(origin: &Origin, place: &str, line: Option<u64>, cause: &str) -> Error {
    let skip = line.map_or("remove it".into(), |line| format!("pass --skip-line {line}"));
    origin.error(format!(
        "{place}: {cause}\nIf so, {skip}; if it is a row like the others, pass --all-rows."
    ))
}

/// A column's last number, and what came before it.
#[derive(Clone, Copy)]
pub struct RunningTotal {
    last: f64,
    before_last: f64,
    sum: f64,
    count: usize,
    /// The numbers that are not zero.
    terms: usize,
    range: [f64; 2],
}

impl Default for RunningTotal {
    fn default() -> Self {
        let (last, range) = (f64::NAN, [f64::INFINITY, f64::NEG_INFINITY]);
        Self { last, before_last: f64::NAN, sum: 0.0, count: 0, terms: 0, range }
    }
}

impl RunningTotal {
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut total = Self::default();
        total.add(values);
        total
    }

    pub fn add(&mut self, values: impl Iterator<Item = f64>) {
        for value in values {
            self.before_last = std::mem::replace(&mut self.last, value);
            let ([low, high], earlier) = (self.range, self.before_last);
            if !earlier.is_nan() {
                (self.sum, self.count) = (self.sum + earlier, self.count + 1);
                self.terms += usize::from(earlier != 0.0);
                self.range = [
                    if earlier < low { earlier } else { low },
                    if earlier > high { earlier } else { high },
                ];
            }
        }
    }

    fn is_sum(&self) -> bool {
        // In a long run of 1, 2, 4, 8 and so on, each is nearly the sum of those before it.
        self.terms >= FEWEST_SUMMED
            && self.range.iter().all(|end| end.abs() < self.last.abs())
            && (self.terms < 10 || self.last != 2.0 * self.before_last)
            && (self.sum - self.last).abs() <= SUM_TOLERANCE * self.last.abs()
    }

    fn is_mean(&self) -> bool {
        let error = (self.sum / self.count as f64 - self.last).abs();
        self.count >= FEWEST_AVERAGED && error < MEAN_TOLERANCE * (self.range[1] - self.range[0])
    }
}

/// What the last row seems to hold, to judge by its columns of `numbers`.
pub fn summed_up(numbers: &[RunningTotal]) -> Option<&'static str> {
    let filled: Vec<_> = numbers.iter().filter(|own| !own.last.is_nan()).collect();
    let sums = filled.iter().filter(|own| own.is_sum()).count();
    let is_alone = filled.len() == 1 && numbers.len() > 1;
    // Columns that do not add up may hold means.
    if 2 * sums >= filled.len() && sums >= if is_alone { 1 } else { 2 } {
        return Some("this seems to hold the sums of the rows above it");
    }
    // The middle of a grid is its mean too, but a mean of whole numbers seldom is whole.
    let are_means = filled.len() >= 2
        && filled.iter().all(|own| own.is_mean())
        && filled.iter().any(|own| own.last.fract() != 0.0);
    are_means.then_some("this seems to hold the means of the rows above it")
}
