//! The choice between classification and regression, and the targets in the form that each takes.

use anyhow::{Result, bail};
use clap::ValueEnum;
use woodlot_features::Y;
use woodlot_table::{Target, quoted};

/// The most distinct whole numbers that `auto` takes for classes.
const MAX_NUMBERED_CLASSES: usize = 20;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Task {
    Auto,
    Classification,
    Regression,
}

/// One row's targets after another's.
pub enum Targets {
    Labels { labels: Vec<u32>, names: Vec<Vec<String>> },
    Values(Vec<f64>),
}

impl Task {
    /// How the table's reader is told.
    pub fn asked(self) -> Option<woodlot_table::Task> {
        match self {
            Self::Auto => None,
            Self::Classification => Some(woodlot_table::Task::Classification),
            Self::Regression => Some(woodlot_table::Task::Regression),
        }
    }

    /// Returns the targets, and the task with why it was chosen.
    pub fn choose(self, targets: Vec<Target>) -> Result<(Targets, String)> {
        let names_classes = |target: &&Target| target.is_text() || target.has_codes();
        let text = targets.iter().find(names_classes);
        let mut numeric = targets.iter().filter(|target| !names_classes(target));
        let amounts = numeric.find_map(|own| Some((own, why_not_classes(&own.values)?)));
        let (classifies, reason) = match (self, text, amounts) {
            (Self::Classification | Self::Regression, ..) => {
                (self != Self::Regression, "as asked".into())
            }
            (_, Some(text), Some((amounts, _))) => bail!(
                "the target {} holds classes and {} amounts, and a model predicts one kind; fit one \
                 for each, or pass --task classification",
                quoted(&text.name),
                quoted(&amounts.name)
            ),
            (_, Some(own), None) if own.is_text() => (true, "as the target is text".into()),
            (_, Some(_), None) => {
                (true, "as the target has leading zeros (--task overrides)".into())
            }
            (_, None, Some((_, reason))) => (false, format!("as {reason} (--task overrides)")),
            _ => (true, "as the target is a few whole numbers (--task overrides)".into()),
        };
        if !classifies {
            let values = by_rows(targets.into_iter().map(|target| target.values).collect());
            return Ok((Targets::Values(values), format!("regression, {reason}")));
        }
        let classes = targets.iter().map(|own| own.classes().map(|own| (own.labels, own.names)));
        let (labels, names) = classes.collect::<Result<_, _>>()?;
        Ok((
            Targets::Labels { labels: by_rows(labels), names },
            format!("classification, {reason}"),
        ))
    }
}

fn by_rows<T: Copy>(mut columns: Vec<Vec<T>>) -> Vec<T> {
    if columns.len() == 1 {
        return columns.remove(0);
    }
    (0..columns[0].len()).flat_map(|row| columns.iter().map(move |column| column[row])).collect()
}

fn why_not_classes(values: &[f64]) -> Option<String> {
    if values.iter().any(|value| value.fract() != 0.0) {
        return Some("the target has fractions".into());
    }
    let mut distinct = Vec::new();
    for value in values {
        if !distinct.contains(value) {
            distinct.push(*value);
        }
        if distinct.len() > MAX_NUMBERED_CLASSES {
            return Some(format!("the target has over {MAX_NUMBERED_CLASSES} distinct values"));
        }
    }
    (distinct.len() > (values.len() / 2).max(2)).then(|| "the target's values seldom repeat".into())
}

impl Targets {
    /// For each target, the name of each class; empty for regression.
    pub fn class_names(&self) -> &[Vec<String>] {
        if let Self::Labels { names, .. } = self { names } else { &[] }
    }

    /// The rows times the targets.
    pub fn cells(&self) -> usize {
        match self {
            Self::Labels { labels, .. } => labels.len(),
            Self::Values(values) => values.len(),
        }
    }

    /// The number or label at this place.
    pub fn at(&self, place: usize) -> f64 {
        match self {
            Self::Labels { labels, .. } => labels[place].into(),
            Self::Values(values) => values[place],
        }
    }

    pub fn y(&self) -> Y<'_> {
        match self {
            Self::Labels { labels, .. } => Y::Labels(labels),
            Self::Values(values) => Y::Values(values),
        }
    }
}
