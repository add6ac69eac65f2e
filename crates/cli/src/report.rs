//! The lines that the command prints for people to read.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use indicatif::HumanCount;
use woodlot_tree::{Dataset, Model, Options};

use crate::task::Known;

const TOP_FEATURES: usize = 10;

/// The most probabilities (rows times classes) held to compute a score: 4 GiB of them.
const MAX_SCORED_VALUES: usize = 1 << 29;

/// Writes one labelled line.
pub fn line(out: &mut impl Write, label: &str, value: impl Display) -> io::Result<()> {
    writeln!(out, "{label:<13}{value}")
}

/// "1 row", "2,000 rows", "3 classes".
pub fn count(number: usize, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{} {noun}{}", HumanCount(number as u64), if number == 1 { "" } else { plural })
}

/// Scores each row by the trees that never saw it: accuracy for classes, R2 for amounts.
pub fn out_of_bag_score(model: &Model, data: &Dataset, truth: &Known) -> Result<String> {
    if let Known::Labels { labels, .. } = truth
        && labels.len().saturating_mul(model.width()) > MAX_SCORED_VALUES
    {
        return Ok("none: there are too many classes to score on this many rows".into());
    }
    let predicted = model.predict_out_of_bag(data, &Options::default())?.values;
    let rows: Vec<usize> = (0..predicted.len() / model.width())
        .filter(|row| !predicted[row * model.width()].is_nan())
        .collect();
    if rows.is_empty() {
        return Ok("none: every tree saw every row".into());
    }
    let mean = |of: &dyn Fn(usize) -> f64| {
        rows.iter().map(|&row| of(row)).sum::<f64>() / rows.len() as f64
    };
    let score = match truth {
        Known::Labels { labels, .. } => {
            let likeliest = model.most_likely(&predicted);
            format!("accuracy {:.4}", mean(&|row| f64::from(likeliest[row] == labels[row])))
        }
        Known::Values(values) => {
            if rows.iter().all(|&row| values[row] == values[rows[0]]) {
                return Ok("none: the out-of-bag rows all have the same target".into());
            }
            let centre = mean(&|row| values[row]);
            let variance = mean(&|row| (values[row] - centre).powi(2));
            let error = mean(&|row| (values[row] - predicted[row]).powi(2));
            format!("R2 {:.4}", 1.0 - error / variance)
        }
    };
    Ok(format!("{score} on {}", count(rows.len(), "out-of-bag row")))
}

/// Lists the features that lowered the impurity most, with their shares.
pub fn top_features(out: &mut impl Write, model: &Model) -> Result<()> {
    let names = &model.metadata.feature_names;
    let mut shares: Vec<_> = model.feature_importances().into_iter().zip(names).collect();
    shares.retain(|&(share, _)| share > 0.0);
    shares.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (place, (share, name)) in shares.into_iter().take(TOP_FEATURES).enumerate() {
        let label = if place == 0 { "Importance" } else { "" };
        line(out, label, format!("{share:.3}  {}", name.replace(char::is_control, " ")))?;
    }
    Ok(())
}
