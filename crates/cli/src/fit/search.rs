//! `--cv` and `--search`: the candidates, their scores on the folds, and the best.

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::parameters::Parameters;
use crate::report::{rounded, shown};
use crate::scorer::Measure;

const DEFAULT_FOLDS: usize = 5;
const MAX_CANDIDATES: usize = 10_000;
const PRINTED_CANDIDATES: usize = 10;

#[derive(Args)]
#[command(next_help_heading = "Cross-validation")]
pub struct Search {
    /// Also score the model on this many folds, each by a fit on the others [default: 5 with --search]
    #[arg(long, value_name = "FOLDS", value_parser = clap::value_parser!(u16).range(2..), conflicts_with = "warm_start")]
    cv: Option<u16>,
    /// Try these values of a flag, as in max-depth=8,16,none, and fit the best. Repeat it to try
    /// every combination
    #[arg(long, value_name = "FLAG=VALUES", conflicts_with = "warm_start")]
    search: Vec<String>,
    /// What the folds are scored by [default: accuracy, or r2]
    #[arg(long, value_name = "MEASURE")]
    best_by: Option<Measure>,
}

pub struct Candidate {
    /// What the search adds to the command line.
    pub flags: Vec<String>,
    pub parameters: Parameters,
}

impl Search {
    pub fn folds(&self) -> Option<usize> {
        self.cv.map(usize::from).or((!self.search.is_empty()).then_some(DEFAULT_FOLDS))
    }

    /// Every combination. Without a search, the one candidate is `given`.
    pub fn candidates(&self, given: &Parameters) -> Result<Vec<Candidate>> {
        ensure!(
            self.best_by.is_none() || self.folds().is_some(),
            "--best-by needs --cv or --search"
        );
        let (mut all, mut names) = (vec![Vec::new()], Vec::new());
        for rule in &self.search {
            let (name, values) = rule.split_once('=').ok_or_else(|| {
                anyhow!("--search takes a flag and its values, as in max-depth=8,16, not {rule:?}")
            })?;
            let name = name.trim().trim_start_matches('-').replace('_', "-");
            ensure!(!names.contains(&name), "--search names {name} twice; list its values once");
            let flags =
                Vec::from_iter(values.split(',').map(|own| format!("--{name}={}", own.trim())));
            ensure!(
                all.len() * flags.len() <= MAX_CANDIDATES,
                "--search has more than {MAX_CANDIDATES} combinations"
            );
            let with_each = |own: &Vec<String>| {
                Vec::from_iter(flags.iter().map(|flag| [own, std::slice::from_ref(flag)].concat()))
            };
            all = all.iter().flat_map(with_each).collect();
            names.push(name);
        }
        let candidate =
            |flags: Vec<String>| Ok(Candidate { parameters: given.with(&flags)?, flags });
        all.into_iter().map(candidate).collect()
    }

    pub fn measure(&self, classifies: bool) -> Result<Measure> {
        let measure = self.best_by.unwrap_or(Measure::all(classifies)[0]);
        ensure!(
            Measure::all(classifies).contains(&measure),
            "--best-by names {}, which is not for {}",
            measure.name(),
            if classifies { "classes" } else { "a regression" }
        );
        Ok(measure)
    }
}

/// How the candidates did.
pub struct Results<'a> {
    measure: Measure,
    /// Each with its score on each fold, the best first.
    ranked: Vec<(&'a Candidate, Vec<f64>)>,
}

/// Over the folds that have a score.
fn mean_and_deviation(scores: &[f64]) -> [f64; 2] {
    let known = || scores.iter().filter(|score| !score.is_nan());
    let (count, sum) = (known().count() as f64, known().sum::<f64>());
    [sum / count, (known().map(|own| (own - sum / count).powi(2)).sum::<f64>() / count).sqrt()]
}

impl<'a> Results<'a> {
    pub fn new(
        measure: Measure,
        candidates: &'a [Candidate],
        scores: Vec<Vec<f64>>,
    ) -> Result<Self> {
        let mut ranked = Vec::from_iter(candidates.iter().zip(scores));
        let loss = |scores: &[f64]| measure.sign() * -mean_and_deviation(scores)[0];
        ensure!(
            !loss(&ranked[0].1).is_nan(),
            "no fold has a value of {}, as the rows are too few or too alike; use fewer folds, or \
             another --best-by",
            measure.name()
        );
        ranked.sort_by(|a, b| loss(&a.1).total_cmp(&loss(&b.1)));
        Ok(Self { measure, ranked })
    }

    /// Of equals, the first.
    pub fn best(&self) -> &'a Candidate {
        self.ranked[0].0
    }

    pub fn lines(&self) -> Vec<String> {
        let figures = |scores: &[f64]| {
            let [mean, deviation] = mean_and_deviation(scores);
            format!("{} ± {}", rounded(mean), rounded(deviation))
        };
        let (name, scores) = (self.measure.name(), &self.ranked[0].1);
        let mut lines = vec![format!("{name} {} over {} folds", figures(scores), scores.len())];
        if !self.best().flags.is_empty() {
            lines[0] += &format!(", for the first of {}", self.ranked.len());
            let shown_ones = &self.ranked[..self.ranked.len().min(PRINTED_CANDIDATES)];
            let width =
                shown_ones.iter().map(|own| figures(&own.1).chars().count()).fold(0, usize::max);
            for (candidate, scores) in shown_ones {
                let flags = Vec::from_iter(candidate.flags.iter().map(|flag| shown(flag)));
                lines.push(format!("{:width$}  {}", figures(scores), flags.join(" ")));
            }
        }
        lines
    }

    pub fn json(&self) -> Value {
        let candidate = |(candidate, scores): &(&Candidate, Vec<f64>)| {
            let [mean, deviation] = mean_and_deviation(scores);
            json!({ "flags": candidate.flags, "scores": scores, "mean": mean, "deviation": deviation })
        };
        let candidates = Value::from_iter(self.ranked.iter().map(candidate));
        json!({ "measure": self.measure.key(), "candidates": candidates })
    }
}
