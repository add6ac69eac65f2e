//! Compares predictions with targets, a row at a time.

mod classes;

use clap::ValueEnum;
use serde_json::{Value, json};
use woodlot_tree::Model;

use crate::report::{count, rounded, shown};
use classes::Classes;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Measure {
    Accuracy,
    #[value(alias = "log_loss")]
    LogLoss,
    #[value(alias = "roc_auc")]
    Auc,
    R2,
    Rmse,
    Mae,
}

impl Measure {
    /// The first is the score.
    pub fn all(classifies: bool) -> [Self; 3] {
        if classifies {
            [Self::Accuracy, Self::LogLoss, Self::Auc]
        } else {
            [Self::R2, Self::Rmse, Self::Mae]
        }
    }

    /// In JSON.
    pub fn key(self) -> &'static str {
        ["accuracy", "log_loss", "auc", "r2", "rmse", "mae"][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["accuracy", "log loss", "AUC", "R2", "root mean squared error", "mean absolute error"]
            [self as usize]
    }

    /// 1 if more is better, and otherwise -1.
    pub fn sign(self) -> f64 {
        if matches!(self, Self::Accuracy | Self::Auc | Self::R2) { 1.0 } else { -1.0 }
    }
}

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
    /// For each output of a classifier.
    classes: Vec<Classes>,
}

impl<'a> Scorer<'a> {
    pub fn new(model: &'a Model) -> Self {
        let outputs = vec![Sums::default(); model.outputs()];
        let classes = model.classes().iter().map(|&count| Classes::new(count as usize)).collect();
        Self { model, rows: 0, weight: 0.0, right: 0.0, outputs, classes }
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
                let known = (truth >= 0.0).then_some(truth as usize);
                self.classes[output].add(known, likeliest[output] as usize, own, weight);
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

    /// It is NaN for rows that do not have it, as a target that does not vary has no R2.
    fn of_output(&self, measure: Measure, output: usize) -> f64 {
        let sums = &self.outputs[output];
        match measure {
            Measure::Accuracy => sums.right / self.weight,
            Measure::LogLoss => sums.surprise / self.weight,
            Measure::Auc => self.classes[output].auc(),
            Measure::R2 if sums.spread > 0.0 => 1.0 - sums.squared / sums.spread,
            Measure::R2 => f64::NAN,
            Measure::Rmse => (sums.squared / self.weight).sqrt(),
            Measure::Mae => sums.absolute / self.weight,
        }
    }

    /// As in scikit-learn, accuracy is the share of rows with every class right. Any other measure is
    /// the mean of the outputs'.
    pub fn measure(&self, measure: Measure) -> f64 {
        if measure == Measure::Accuracy {
            return self.right / self.weight;
        }
        let outputs = 0..self.outputs.len();
        outputs.map(|output| self.of_output(measure, output)).sum::<f64>()
            / self.outputs.len() as f64
    }

    fn measures(&self, output: usize) -> Vec<(Measure, f64)> {
        Measure::all(self.classifies()).map(|own| (own, self.of_output(own, output))).into()
    }

    /// Those of the best prediction that is the same for all these rows.
    fn constant_guess(&self, output: usize) -> Vec<(Measure, f64)> {
        match self.classes.get(output) {
            Some(own) => Measure::all(true).into_iter().zip(own.constant_guess()).collect(),
            None => vec![(Measure::Rmse, (self.outputs[output].spread / self.weight).sqrt())],
        }
    }

    /// The score on the rows, which are called `noun`, and then the other measures of each target.
    pub fn lines(&self, noun: &str, targets: &[String]) -> Vec<String> {
        let measure = Measure::all(self.classifies())[0];
        let first = match self.measure(measure) {
            score if score.is_nan() => format!("none: the {noun}s all have the same target"),
            score => format!("{} {score:.4} on {}", measure.name(), count(self.rows, noun)),
        };
        let others = |output| self.measures(output).split_off((targets.len() == 1).into());
        [first].into_iter().chain(by_target(targets, others)).collect()
    }

    pub fn constant_lines(&self, targets: &[String]) -> Vec<String> {
        by_target(targets, |output| self.constant_guess(output))
    }

    /// `names` has those of each output's classes.
    pub fn confusion_lines(&self, targets: &[String], names: &[Vec<String>]) -> Vec<String> {
        let mut all = Vec::new();
        for ((classes, names), target) in self.classes.iter().zip(names).zip(targets) {
            let lines = classes.lines(names);
            all.extend((targets.len() > 1 && !lines.is_empty()).then(|| shown(target) + ":"));
            all.extend(lines);
        }
        all
    }

    pub fn json(&self, targets: &[String]) -> Value {
        let object = |measures: Vec<(Measure, f64)>| {
            Value::from_iter(
                measures.into_iter().map(|(measure, value)| (measure.key(), json!(value))),
            )
        };
        let target = |(output, name): (usize, &String)| {
            let mut own = object(self.measures(output));
            (own["name"], own["constant_guess"]) =
                (json!(name), object(self.constant_guess(output)));
            self.classes
                .get(output)
                .into_iter()
                .for_each(|classes| own["confusion"] = classes.json());
            own
        };
        let measure = Measure::all(self.classifies())[0];
        json!({
            "measure": measure.key(),
            "score": self.measure(measure),
            "rows": self.rows,
            "targets": Value::from_iter(targets.iter().enumerate().map(target)),
        })
    }
}

/// A line for each target, with the measures that it has.
fn by_target(targets: &[String], measures: impl Fn(usize) -> Vec<(Measure, f64)>) -> Vec<String> {
    let line = |(output, target): (usize, &String)| {
        let known = measures(output).into_iter().filter(|own| !own.1.is_nan());
        let parts: Vec<_> =
            known.map(|(own, value)| format!("{} {}", own.name(), rounded(value))).collect();
        let lead = if targets.len() == 1 { String::new() } else { shown(target) + ": " };
        lead + &parts.join(", ")
    };
    targets.iter().enumerate().map(line).collect()
}
