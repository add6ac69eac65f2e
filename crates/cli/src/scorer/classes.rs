//! The measures of one output's classes that need more than a sum: AUC and the confusion table.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::report::{rounded, shown};

/// With more classes, there is no AUC and no confusion table. The table is printed only for a few.
const MOST_CLASSES: usize = 100;
const PRINTED_CLASSES: usize = 12;

/// The most probabilities that are kept for the AUC: 2 GiB of them.
const MOST_KEPT: usize = 1 << 28;

/// Each row's class and weight, and its probabilities of the [`Classes::ranked`] classes.
type Kept = (Vec<(usize, f64)>, Vec<f64>);

pub struct Classes {
    count: usize,
    /// The weight of each pair of a true class and a predicted one. A class that the model lacks has
    /// the number `count`.
    confusion: HashMap<(usize, usize), f64>,
    rows: Option<Kept>,
}

impl Classes {
    pub fn new(count: usize) -> Self {
        let rows = (2..=MOST_CLASSES).contains(&count).then(Default::default);
        Self { count, confusion: HashMap::new(), rows }
    }

    /// The first of two classes has the AUC of the second.
    fn ranked(&self) -> std::ops::Range<usize> {
        usize::from(self.count == 2)..self.count
    }

    pub fn add(
        &mut self,
        truth: Option<usize>,
        predicted: usize,
        probabilities: &[f64],
        weight: f64,
    ) {
        let (truth, ranked) = (truth.unwrap_or(self.count), self.ranked());
        *self.confusion.entry((truth, predicted)).or_default() += weight;
        self.rows.take_if(|(rows, kept)| 2 * rows.len() + kept.len() > MOST_KEPT);
        if let Some((rows, kept)) = &mut self.rows {
            rows.push((truth, weight));
            kept.extend(&probabilities[ranked]);
        }
    }

    /// The chance that a row of a class gets a higher probability of it than another row does, with
    /// ties as a half. It is the mean over the classes that some rows have, or NaN.
    pub fn auc(&self) -> f64 {
        let Some((rows, kept)) = &self.rows else { return f64::NAN };
        let of_class = |(column, class): (usize, usize)| {
            let probabilities = kept[column..].iter().step_by(self.ranked().len());
            let signed =
                |&(truth, weight): &(usize, f64)| if truth == class { weight } else { -weight };
            let mut rising: Vec<(f64, f64)> =
                probabilities.copied().zip(rows.iter().map(signed)).collect();
            rising.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let (mut wins, mut own, mut others) = (0.0, 0.0, 0.0);
            for tied in rising.chunk_by(|a, b| a.0 == b.0) {
                let sum = |sign: f64| tied.iter().map(|row| (sign * row.1).max(0.0)).sum::<f64>();
                wins += sum(1.0) * (others + sum(-1.0) / 2.0);
                (own, others) = (own + sum(1.0), others + sum(-1.0));
            }
            wins / (own * others)
        };
        let columns = self.ranked().enumerate().filter(|_| !rows.is_empty());
        let each: Vec<f64> = columns.map(of_class).filter(|own| !own.is_nan()).collect();
        each.iter().sum::<f64>() / each.len() as f64
    }

    /// The accuracy of always naming the commonest class, and the log loss of always giving the
    /// classes' shares.
    pub fn constant_guess(&self) -> [f64; 2] {
        let mut pairs = Vec::from_iter(&self.confusion);
        pairs.sort_unstable_by_key(|pair| pair.0);
        let classes = pairs.chunk_by(|a, b| a.0.0 == b.0.0);
        let weights = Vec::from_iter(classes.map(|own| own.iter().map(|pair| pair.1).sum::<f64>()));
        let total: f64 = weights.iter().sum();
        let shares = weights.iter().map(|own| own / total);
        [shares.clone().fold(0.0, f64::max), shares.map(|share| 0.0 - share * share.ln()).sum()]
    }

    /// A row for each true class, and one more if some rows have a class that the model lacks.
    fn table(&self) -> Vec<Vec<f64>> {
        let has_strangers = self.confusion.keys().any(|pair| pair.0 == self.count);
        let cell = |pair| self.confusion.get(&pair).copied().unwrap_or(0.0);
        let row = |truth| (0..self.count).map(|predicted| cell((truth, predicted))).collect();
        (0..self.count + usize::from(has_strangers)).map(row).collect()
    }

    pub fn json(&self) -> Value {
        json!((self.count <= MOST_CLASSES).then(|| self.table()))
    }

    pub fn lines(&self, names: &[String]) -> Vec<String> {
        if self.count > PRINTED_CLASSES {
            return Vec::new();
        }
        let names = Vec::from_iter(names.iter().map(|name| shown(name)));
        let mut rows = vec![[&["true \\ predicted".into()], &names[..]].concat()];
        for (at, weights) in self.table().into_iter().enumerate() {
            let name = names.get(at).map_or("(another)".into(), String::clone);
            rows.push([name].into_iter().chain(weights.into_iter().map(rounded)).collect());
        }
        let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).fold(0, usize::max);
        let cell = |(at, cell): (usize, &String)| match at {
            0 => format!("{cell:<0$}", width(at)),
            _ => format!("  {cell:>0$}", width(at)),
        };
        rows.iter().map(|row| row.iter().enumerate().map(cell).collect()).collect()
    }
}
