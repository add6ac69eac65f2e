//! Compares predictions with targets, a row at a time.

use serde_json::{Value, json};
use woodlot_tree::Model;

use crate::report::{rounded, shown};

/// Weighted sums over one output's rows.
#[derive(Clone, Default)]
struct Sums {
    /// Of classes: the rows predicted rightly, and the negative logarithms of the true classes.
    right: f64,
    surprise: f64,
    /// Of numbers: the errors, and the targets' running mean and squares around it.
    absolute: f64,
    squared: f64,
    mean: f64,
    spread: f64,
}

pub struct Scorer<'a> {
    model: &'a Model,
    pub rows: usize,
    weight: f64,
    /// The weight of the rows with every class right.
    right: f64,
    outputs: Vec<Sums>,
}

impl<'a> Scorer<'a> {
    pub fn new(model: &'a Model) -> Self {
        let outputs = vec![Sums::default(); model.outputs()];
        Self { model, rows: 0, weight: 0.0, right: 0.0, outputs }
    }

    /// Adds a row. `truth` gives each output's number or label, which is negative for a class that
    /// the model lacks.
    pub fn add(&mut self, mut predicted: &[f64], truth: impl Fn(usize) -> f64, weight: f64) {
        if weight == 0.0 {
            return;
        }
        self.rows += 1;
        self.weight += weight;
        let (likeliest, mut all_right) = (self.model.most_likely(predicted), true);
        for (output, sums) in self.outputs.iter_mut().enumerate() {
            let truth = truth(output);
            if let Some(&classes) = self.model.classes().get(output) {
                let own;
                (own, predicted) = predicted.split_at(classes as usize);
                let is_right = f64::from(likeliest[output]) == truth;
                let probability = if truth < 0.0 { 0.0 } else { own[truth as usize] };
                sums.right += weight * f64::from(is_right);
                // The floor is scikit-learn's.
                sums.surprise -= weight * probability.max(f64::EPSILON).ln();
                all_right &= is_right;
            } else {
                let (error, offset) = (predicted[output] - truth, truth - sums.mean);
                sums.absolute += weight * error.abs();
                sums.squared += weight * error * error;
                sums.mean += offset * (weight / self.weight);
                sums.spread += weight * offset * (truth - sums.mean);
            }
        }
        self.right += weight * f64::from(all_right);
    }

    fn classifies(&self) -> bool {
        !self.model.classes().is_empty()
    }

    /// One output's measures, each with its key in JSON and its name. R2 may be NaN.
    fn measures(&self, sums: &Sums) -> Vec<(&'static str, &'static str, f64)> {
        if self.classifies() {
            let (accuracy, loss) = (sums.right / self.weight, sums.surprise / self.weight);
            return vec![("accuracy", "accuracy", accuracy), ("log_loss", "log loss", loss)];
        }
        vec![
            (
                "r2",
                "R2",
                if sums.spread > 0.0 { 1.0 - sums.squared / sums.spread } else { f64::NAN },
            ),
            ("rmse", "root mean squared error", (sums.squared / self.weight).sqrt()),
            ("mae", "mean absolute error", sums.absolute / self.weight),
        ]
    }

    /// What scikit-learn's `score` gives: the share of rows with every class right, or the mean R2.
    /// A target that does not vary has no R2.
    fn score(&self) -> Option<f64> {
        let r2 = || self.outputs.iter().map(|sums| self.measures(sums)[0].2).sum::<f64>();
        let score = if self.classifies() {
            self.right / self.weight
        } else {
            r2() / self.outputs.len() as f64
        };
        Some(score).filter(|score| !score.is_nan())
    }

    /// The score on the rows, which are called `noun`, and then the other measures of each target.
    pub fn lines(&self, noun: &str, targets: &[String]) -> Vec<String> {
        let name = if self.classifies() { "accuracy" } else { "R2" };
        let mut lines = vec![match self.score() {
            Some(score) => {
                format!("{name} {score:.4} on {}", crate::report::count(self.rows, noun))
            }
            None => format!("none: the {noun}s all have the same target"),
        }];
        let is_single = targets.len() == 1;
        for (sums, target) in self.outputs.iter().zip(targets) {
            let measures = self.measures(sums).into_iter().skip(is_single.into());
            let known = measures.filter(|measure| !measure.2.is_nan());
            let parts: Vec<_> =
                known.map(|(_, name, value)| format!("{name} {}", rounded(value))).collect();
            let lead = if is_single { String::new() } else { shown(target) + ": " };
            lines.push(lead + &parts.join(", "));
        }
        lines
    }

    pub fn json(&self, targets: &[String]) -> Value {
        let target = |(sums, name): (&Sums, &String)| {
            let measures =
                self.measures(sums).into_iter().map(|(key, _, value)| (key, json!(value)));
            Value::from_iter(measures.chain([("name", json!(name))]))
        };
        json!({
            "measure": if self.classifies() { "accuracy" } else { "r2" },
            "score": self.score(),
            "rows": self.rows,
            "targets": Value::from_iter(self.outputs.iter().zip(targets).map(target)),
        })
    }
}
