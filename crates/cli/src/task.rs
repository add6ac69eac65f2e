//! The choice between classification and regression, and the target in the form that each takes.

use anyhow::Result;
use clap::ValueEnum;
use woodlot_table::{Classes, Column};
use woodlot_tree::{Criterion, Dataset, Matrix};

/// The most distinct whole numbers that `auto` takes for classes.
const MAX_NUMBERED_CLASSES: usize = 20;

#[derive(Clone, Copy, ValueEnum)]
pub enum Task {
    Auto,
    Classification,
    Regression,
}

/// The target of the rows that have one.
pub enum Known {
    Labels { labels: Vec<u32>, names: Vec<String> },
    Values(Vec<f64>),
}

pub struct Target {
    pub known: Known,
    /// Whether each row of the table has a target.
    pub present: Vec<bool>,
    /// The task and why it was chosen.
    pub choice: String,
}

impl Task {
    pub fn read(self, column: &Column) -> Result<Target> {
        const ASKED: &str = "as asked";
        Ok(match self {
            Self::Classification => Target::labels(column.classes()?, ASKED),
            Self::Regression => Target::values(column.numbers()?, ASKED),
            Self::Auto if column.is_text() => {
                Target::labels(column.classes()?, "as the target is text")
            }
            Self::Auto => {
                let values = column.numbers()?;
                match why_not_classes(&values) {
                    Some(reason) => {
                        Target::values(values, &format!("as {reason} (--task overrides)"))
                    }
                    None => Target::labels(
                        column.classes()?,
                        "as the target is a few whole numbers (--task overrides)",
                    ),
                }
            }
        })
    }
}

fn why_not_classes(values: &[f64]) -> Option<String> {
    let known = || values.iter().filter(|value| !value.is_nan());
    if known().any(|value| value.fract() != 0.0) {
        return Some("the target has fractions".into());
    }
    let mut distinct = Vec::new();
    for value in known() {
        if !distinct.contains(value) {
            distinct.push(*value);
        }
        if distinct.len() > MAX_NUMBERED_CLASSES {
            return Some(format!("the target has over {MAX_NUMBERED_CLASSES} distinct values"));
        }
    }
    (distinct.len() > (known().count() / 2).max(2))
        .then(|| "the target's values seldom repeat".into())
}

impl Target {
    fn labels(Classes { names, labels, .. }: Classes, reason: &str) -> Self {
        Self {
            choice: format!("classification, {reason}"),
            present: labels.iter().map(Option::is_some).collect(),
            known: Known::Labels { labels: labels.into_iter().flatten().collect(), names },
        }
    }

    fn values(mut values: Vec<f64>, reason: &str) -> Self {
        let present = values.iter().map(|value| !value.is_nan()).collect();
        values.retain(|value| !value.is_nan());
        Self { choice: format!("regression, {reason}"), present, known: Known::Values(values) }
    }
}

impl Known {
    pub fn criterion(&self) -> Criterion {
        match self {
            Self::Labels { .. } => Criterion::Gini,
            Self::Values(_) => Criterion::SquaredError,
        }
    }

    pub fn dataset<'a>(&'a self, x: Matrix<'a>) -> Result<Dataset<'a>> {
        Ok(match self {
            Self::Labels { labels, .. } => Dataset::classification(x, labels)?,
            Self::Values(values) => Dataset::regression(x, values)?,
        })
    }
}
