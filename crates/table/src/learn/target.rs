//! A column to predict, in full precision.

use crate::encoding::Encoding;

/// The target of each row that has one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Target {
    /// The name in the header.
    pub name: String,
    /// Each row's number or, for text, its place among the sorted words.
    pub values: Vec<f64>,
    pub(super) encoding: Encoding,
}

/// A target read as classes.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Classes {
    /// The distinct values in rising order: as numbers if all are numbers, else as text.
    pub names: Vec<String>,
    /// Each row's place among the names.
    pub labels: Vec<u32>,
}

impl Target {
    /// Whether it holds words.
    pub fn is_text(&self) -> bool {
        self.encoding != Encoding::Number
    }

    /// Each row's class. Among numbers, spellings such as `1` and `1.0` are one class.
    pub fn classes(&self) -> Classes {
        // Adding zero turns -0.0 into 0.0.
        let mut distinct: Vec<f64> = self.values.iter().map(|value| value + 0.0).collect();
        distinct.sort_unstable_by(f64::total_cmp);
        distinct.dedup();
        let label = |value: &f64| distinct.partition_point(|class| class < value) as u32;
        let name = |&value: &f64| self.encoding.spell(value as usize).unwrap_or(value.to_string());
        Classes {
            labels: self.values.iter().map(label).collect(),
            names: distinct.iter().map(name).collect(),
        }
    }
}
