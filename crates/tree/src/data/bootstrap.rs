//! Draws rows with replacement.

use super::dataset::Dataset;
use super::limits::{MAX_ROWS, check_weights};
use crate::error::{Result, require, try_table};
use crate::numeric::fixed::{round_positive, weight_factor};
use crate::numeric::random::Key;
use crate::runtime::control::Control;

/// Draws rows with replacement, just as a forest does.
#[derive(Clone, Debug)]
pub struct Bootstrap {
    pub(crate) rows: usize,
    pub(crate) draws: usize,
    /// Running totals of the weights in fixed point; empty if all rows are equally likely.
    pub(crate) totals: Vec<u64>,
    /// The rows of a subset without weights, which a draw finds faster here than among the totals.
    subset: Vec<u32>,
}

impl Bootstrap {
    /// Prepares to draw `draws` of `rows` rows, with chances in proportion to `weights`.
    pub fn new(rows: usize, draws: usize, weights: Option<&[f64]>) -> Result<Self> {
        require!((1..=MAX_ROWS).contains(&rows), "cannot draw from {rows} rows");
        require!(
            (1..=MAX_ROWS).contains(&draws),
            "max_samples must come to between 1 and {MAX_ROWS} rows, not {draws}"
        );
        let mut totals = Vec::new();
        if let Some(weights) = weights {
            check_weights(weights, rows)?;
            let factor = weight_factor(weights.iter().fold(0.0, |a, &b| b.max(a)), rows);
            woodlot_memory::grow(&mut totals, rows)?;
            totals.extend(weights.iter().scan(0, |total, &weight| {
                *total += round_positive(weight, factor);
                Some(*total)
            }));
        }
        Ok(Self { rows, draws, totals, subset: Vec::new() })
    }

    /// The rows drawn, with repeats, for the tree whose seed is `tree_seed`.
    pub fn draw(&self, tree_seed: u64) -> impl Iterator<Item = u32> {
        let key = Key::bootstrap(tree_seed);
        (0..self.draws as u64).map(move |draw| match self.totals.last() {
            None => key.below(draw, self.rows as u64) as u32,
            Some(&total) if !self.subset.is_empty() => self.subset[key.below(draw, total) as usize],
            Some(&total) => {
                let point = key.below(draw, total);
                self.totals.partition_point(|&below| below <= point) as u32
            }
        })
    }

    /// Draws from the rows of `data`: `draws` of them, or as many as there are.
    pub(crate) fn of(data: &Dataset, draws: Option<usize>) -> Result<Self> {
        let (rows, draws) = (data.x.rows(), draws.unwrap_or(data.rows().len()));
        let Some(subset) = data.subset else { return Self::new(rows, draws, data.weights) };
        let weights = data.weights.map(|all| Vec::from_iter(data.rows().map(|row| all[row])));
        let alone = Self::new(subset.len(), draws, weights.as_deref())?;
        // The other rows add nothing to the running total, so each draw finds the row that it would
        // in the subset alone.
        let mut totals: Vec<u64> = try_table(rows, 1)?;
        for (place, row) in data.rows().enumerate() {
            totals[row] = alone.totals.get(place).map_or(place as u64 + 1, |&total| total);
        }
        (1..rows).for_each(|row| totals[row] = totals[row].max(totals[row - 1]));
        let subset = if weights.is_none() { subset.to_vec() } else { Vec::new() };
        Ok(Self { rows, draws, totals, subset })
    }

    /// Passes `take` each row that [`Bootstrap::draw`] gives, unless asked to stop.
    pub(crate) fn visit(
        &self,
        tree_seed: u64,
        control: &Control,
        mut take: impl FnMut(usize),
    ) -> Result<()> {
        self.draw(tree_seed).try_for_each(|row| control.check().map(|()| take(row as usize)))
    }

    pub(crate) fn counts(&self, tree_seed: u64, control: &Control) -> Result<Vec<u32>> {
        let mut counts = vec![0; self.rows];
        self.visit(tree_seed, control, |row| counts[row] += 1)?;
        Ok(counts)
    }
}
