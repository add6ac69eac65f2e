//! Which rows a tree gets, and what each weighs.

use std::borrow::Cow;

use super::params::Params;
use crate::data::bootstrap::Bootstrap;
use crate::data::dataset::Dataset;
use crate::data::entry::Entry;
use crate::data::limits::{MAX_MAGNITUDE, MAX_ROWS, check_weights};
use crate::error::{Result, require, try_table};
use crate::runtime::control::Control;

/// Below one draw in this many rows, sorting the draws costs less than a count for each row.
const FEW_DRAWS: usize = 16;

/// Where the trees of a fit get their rows and weights.
pub(crate) enum Sampler<'a> {
    /// Every row counts once.
    Plain,
    /// Whole weights of a small total, which count as repeated rows.
    Counts(Vec<u32>),
    Fractions(Cow<'a, [f64]>),
    Bootstrap(Bootstrap),
    /// Bootstrap counts, reweighted so that each tree's classes balance.
    Balanced(Bootstrap),
}

/// The weights of one tree.
#[derive(Clone)]
pub(crate) struct Weights<'a> {
    /// Each row's weight, where that is not its entry's count.
    pub fractions: Option<Cow<'a, [f64]>>,
    pub total: f64,
}

impl<'a> Sampler<'a> {
    pub fn new(data: &Dataset<'a>, params: &Params) -> Result<Self> {
        let balance = params.forest.as_ref().is_some_and(|forest| forest.balance_classes);
        let whole = |weights: &[f64]| {
            weights.iter().all(|&weight| f64::from(weight as u32) == weight)
                && weights.iter().sum::<f64>() <= MAX_ROWS as f64
        };
        if let Some(bootstrap) = params.bootstrap(data)? {
            return Ok(if balance {
                Self::Balanced(bootstrap)
            } else {
                Self::Bootstrap(bootstrap)
            });
        }
        let mut weights = data.weights.map(Cow::Borrowed);
        if data.subset.is_some() {
            let mut masked = try_table(data.x.rows(), 1)?;
            data.rows().for_each(|row| masked[row] = data.weights.map_or(1.0, |all| all[row]));
            check_weights(&masked, data.x.rows())?;
            weights = Some(masked.into());
        }
        Ok(match weights {
            None => Self::Plain,
            Some(all) if whole(&all) => Self::Counts(all.iter().map(|&own| own as u32).collect()),
            Some(all) => Self::Fractions(all),
        })
    }

    pub fn is_fractional(&self) -> bool {
        matches!(self, Self::Fractions(_) | Self::Balanced(_))
    }

    pub fn weights(
        &self,
        data: &Dataset,
        tree_seed: u64,
        control: &Control,
    ) -> Result<Weights<'_>> {
        let whole = |total: usize| Weights { fractions: None, total: total as f64 };
        let fractional = |all| {
            let all: Cow<[f64]> = all;
            Weights { total: all.iter().sum(), fractions: Some(all) }
        };
        Ok(match self {
            Self::Plain => whole(data.x.rows()),
            Self::Counts(counts) => whole(counts.iter().map(|&count| count as usize).sum()),
            Self::Bootstrap(bootstrap) => whole(bootstrap.draws),
            Self::Fractions(weights) => fractional(Cow::Borrowed(weights)),
            Self::Balanced(bootstrap) => {
                fractional(balanced(data, &bootstrap.counts(tree_seed, control)?)?.into())
            }
        })
    }

    /// The tree's rows of positive weight, in rising order.
    pub fn entries(
        &self,
        data: &Dataset,
        tree_seed: u64,
        weights: &Weights,
        control: &Control,
    ) -> Result<Vec<Entry>> {
        let labels = if data.is_binary() { data.labels() } else { &[] };
        let entry =
            |row: usize, count| Entry::new(row, count, labels.get(row).map_or(0, |&own| own));
        if let Self::Bootstrap(bootstrap) = self
            && bootstrap.draws < bootstrap.rows / FEW_DRAWS
        {
            let mut rows = Vec::from_iter(bootstrap.draw(tree_seed));
            rows.sort_unstable();
            let runs = rows.chunk_by(|a, b| a == b);
            return Ok(runs.map(|run| entry(run[0] as usize, run.len() as u32)).collect());
        }
        let counts: Cow<[u32]> = match (&weights.fractions, self) {
            (Some(weights), _) => weights.iter().map(|&weight| u32::from(weight > 0.0)).collect(),
            (None, Self::Counts(counts)) => counts.into(),
            (None, Self::Bootstrap(bootstrap)) => bootstrap.counts(tree_seed, control)?.into(),
            (None, _) => vec![1; data.x.rows()].into(),
        };
        // Each row is written, and only those that count are stepped past.
        let mut entries =
            vec![Entry::default(); 1 + counts.iter().filter(|&&count| count > 0).count()];
        let mut kept = 0;
        for (row, &count) in counts.iter().enumerate() {
            entries[kept] = entry(row, count);
            kept += usize::from(count > 0);
        }
        entries.truncate(kept);
        Ok(entries)
    }
}

/// Each row's count times, for each output, the draws over (classes drawn x its class's draws).
fn balanced(data: &Dataset, counts: &[u32]) -> Result<Vec<f64>> {
    let draws = f64::from(counts.iter().sum::<u32>());
    let mut weights: Vec<f64> = counts.iter().map(|&count| f64::from(count)).collect();
    for (output, &classes) in data.classes.iter().enumerate() {
        let label = |row: usize| data.labels()[row * data.outputs + output] as usize;
        let mut drawn = vec![0u32; classes as usize];
        data.rows().for_each(|row| drawn[label(row)] += counts[row]);
        let present = drawn.iter().filter(|&&count| count > 0).count() as f64;
        for row in data.rows() {
            weights[row] *= draws / (present * f64::from(drawn[label(row)].max(1)));
        }
    }
    require!(
        weights
            .iter()
            .zip(counts)
            .all(|(&weight, &count)| weight <= MAX_MAGNITUDE && (weight > 0.0) == (count > 0)),
        "balancing the classes of {} outputs makes weights too large or too small to hold; balance \
         fewer outputs, or give weights of your own",
        data.outputs
    );
    Ok(weights)
}
