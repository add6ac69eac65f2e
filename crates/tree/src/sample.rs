//! Which rows a tree gets, and what each weighs.

use std::borrow::Cow;

use crate::dataset::{Dataset, MAX_MAGNITUDE, MAX_ROWS, check_weights};
use crate::error::{Result, require};
use crate::fixed::{round_positive, weight_factor};
use crate::options::Watch;
use crate::params::Params;
use crate::random::Key;

/// Draws rows with replacement, just as a forest does.
#[derive(Clone, Debug)]
pub struct Bootstrap {
    rows: usize,
    pub(crate) draws: usize,
    /// Running totals of the weights in fixed point; empty if all rows are equally likely.
    pub(crate) totals: Vec<u64>,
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
        Ok(Self { rows, draws, totals })
    }

    /// The rows drawn, with repeats, for the tree whose seed is `tree_seed`.
    pub fn draw(&self, tree_seed: u64) -> impl Iterator<Item = u32> {
        let key = Key::bootstrap(tree_seed);
        (0..self.draws as u64).map(move |draw| match self.totals.last() {
            None => key.below(draw, self.rows as u64) as u32,
            Some(&total) => {
                let point = key.below(draw, total);
                self.totals.partition_point(|&below| below <= point) as u32
            }
        })
    }

    /// The bootstrap that `params` asks for on `data`, if any.
    pub(crate) fn of(data: &Dataset, params: &Params) -> Result<Option<Self>> {
        let rows = data.x.rows();
        let forest = params.forest.as_ref().filter(|forest| forest.bootstrap);
        forest.map(|f| Self::new(rows, f.max_samples.unwrap_or(rows), data.weights)).transpose()
    }

    /// Passes `take` each row that [`Bootstrap::draw`] gives, unless asked to stop.
    pub(crate) fn visit(
        &self,
        tree_seed: u64,
        watch: &Watch,
        mut take: impl FnMut(usize),
    ) -> Result<()> {
        self.draw(tree_seed).try_for_each(|row| watch.check().map(|()| take(row as usize)))
    }

    fn counts(&self, tree_seed: u64, watch: &Watch) -> Result<Vec<u32>> {
        let mut counts = vec![0; self.rows];
        self.visit(tree_seed, watch, |row| counts[row] += 1)?;
        Ok(counts)
    }
}

/// A row in a tree's list.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    pub row: u32,
    /// How often the row counts, times two, plus its label if the target is binary.
    packed: u32,
}

impl Entry {
    #[inline]
    pub fn count(self) -> u32 {
        self.packed >> 1
    }

    #[inline]
    pub fn binary_label(self) -> u32 {
        self.packed & 1
    }
}

/// Where the trees of a fit get their rows and weights.
pub(crate) enum Sampler<'a> {
    /// Every row counts once.
    Plain,
    /// Whole weights of a small total, which count as repeated rows.
    Counts(Vec<u32>),
    Fractions(&'a [f64]),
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
        Ok(match (Bootstrap::of(data, params)?, data.weights) {
            (Some(bootstrap), _) if balance => Self::Balanced(bootstrap),
            (Some(bootstrap), _) => Self::Bootstrap(bootstrap),
            (None, None) => Self::Plain,
            (None, Some(w)) if whole(w) => Self::Counts(w.iter().map(|&w| w as u32).collect()),
            (None, Some(weights)) => Self::Fractions(weights),
        })
    }

    pub fn is_fractional(&self) -> bool {
        matches!(self, Self::Fractions(_) | Self::Balanced(_))
    }

    pub fn weights(&self, data: &Dataset, tree_seed: u64, watch: &Watch) -> Result<Weights<'a>> {
        let whole = |total: usize| Weights { fractions: None, total: total as f64 };
        let fractional = |w: Cow<'a, [f64]>| Weights { total: w.iter().sum(), fractions: Some(w) };
        Ok(match self {
            Self::Plain => whole(data.x.rows()),
            Self::Counts(counts) => whole(counts.iter().map(|&count| count as usize).sum()),
            Self::Bootstrap(bootstrap) => whole(bootstrap.draws),
            Self::Fractions(weights) => fractional(Cow::Borrowed(weights)),
            Self::Balanced(bootstrap) => {
                fractional(balanced(data, &bootstrap.counts(tree_seed, watch)?)?.into())
            }
        })
    }

    /// The tree's rows of positive weight, in rising order.
    pub fn entries(
        &self,
        data: &Dataset,
        tree_seed: u64,
        weights: &Weights,
        watch: &Watch,
    ) -> Result<Vec<Entry>> {
        let counts: Cow<[u32]> = match (&weights.fractions, self) {
            (Some(weights), _) => weights.iter().map(|&weight| u32::from(weight > 0.0)).collect(),
            (None, Self::Counts(counts)) => counts.into(),
            (None, Self::Bootstrap(bootstrap)) => bootstrap.counts(tree_seed, watch)?.into(),
            (None, _) => vec![1; data.x.rows()].into(),
        };
        let labels = if data.is_binary() { data.labels() } else { &[] };
        let entry = |(row, &count): (usize, &u32)| Entry {
            row: row as u32,
            packed: count << 1 | labels.get(row).unwrap_or(&0),
        };
        Ok(counts.iter().enumerate().filter(|(_, count)| **count > 0).map(entry).collect())
    }
}

/// Each row's count times, for each output, the draws over (classes drawn x its class's draws).
fn balanced(data: &Dataset, counts: &[u32]) -> Result<Vec<f64>> {
    let draws = f64::from(counts.iter().sum::<u32>());
    let mut weights: Vec<f64> = counts.iter().map(|&count| f64::from(count)).collect();
    for (output, &classes) in data.classes.iter().enumerate() {
        let labels = data.labels()[output..].iter().step_by(data.outputs);
        let mut drawn = vec![0u32; classes as usize];
        labels.clone().zip(counts).for_each(|(&label, count)| drawn[label as usize] += count);
        let present = drawn.iter().filter(|&&count| count > 0).count() as f64;
        for (&label, weight) in labels.zip(&mut weights) {
            *weight *= draws / (present * f64::from(drawn[label as usize].max(1)));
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
