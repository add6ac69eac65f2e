//! A fit's parameters, checked against its data and put in the form that both builders use.

use super::categories;
use super::params::{Params, check_trees};
use super::sample::{Sampler, Weights};
use super::size_estimate::SizeEstimate;
use crate::data::cpu::ranks::HostRanks;
use crate::data::dataset::{Dataset, Target};
use crate::data::limits::{MAX_ROWS, check_shape};
use crate::error::{Result, require};
use crate::model::Criterion;
use crate::numeric::random::Key;

pub(crate) struct Job<'a> {
    pub data: &'a Dataset<'a>,
    pub params: &'a Params,
    pub sampler: Sampler<'a>,
    /// One for each tree.
    pub seeds: Vec<u64>,
    pub size_estimate: SizeEstimate,
    /// The ranks of the categorical features alone, if there are any.
    pub categories: Option<HostRanks>,
    pub max_features: u32,
    /// Drawing goes on past `max_features` until this many features vary within the node.
    pub min_varying: u32,
    pub max_depth: u32,
    pub min_split_rows: u32,
    pub min_leaf_rows: u32,
}

/// The limits that depend on a tree's total weight.
#[derive(Clone, Copy)]
pub(crate) struct Minima {
    pub leaf_weight: f64,
    /// The least fall in weight times impurity, added over the outputs.
    pub gain: f64,
}

impl<'a> Job<'a> {
    pub fn new(data: &'a Dataset<'a>, params: &'a Params, threads: usize) -> Result<Self> {
        params.check()?;
        check_target(data, params)?;
        let seeds = match &params.forest {
            None => vec![params.seed],
            Some(forest) => (forest.first_tree..forest.first_tree + forest.trees)
                .map(|tree| Key::tree_seed(params.seed, tree))
                .collect(),
        };
        let narrow = |limit: usize| limit.min(MAX_ROWS + 1) as u32;
        let max_features = params.max_features.of(data.x.features()) as u32;
        let depth_for_leaves = params.max_leaf_nodes.map_or(usize::MAX, |leaves| leaves - 1);
        let two_leaves = params.min_samples_leaf.saturating_mul(2);
        Ok(Self {
            data,
            params,
            sampler: Sampler::new(data, params)?,
            size_estimate: SizeEstimate::new(seeds.len(), threads - 1),
            seeds,
            categories: categories::rank(data, params)?,
            max_features,
            min_varying: if params.skip_constant_features { max_features } else { 1 },
            max_depth: narrow(params.max_depth.unwrap_or(usize::MAX).min(depth_for_leaves)),
            min_split_rows: narrow(params.min_samples_split.max(two_leaves)),
            min_leaf_rows: narrow(params.min_samples_leaf),
        })
    }

    pub fn minima(&self, weights: &Weights) -> Minima {
        Minima {
            leaf_weight: self.params.min_weight_fraction_leaf * weights.total,
            gain: self.params.least_gain(weights.total, self.data.outputs),
        }
    }

    /// Whether a builder may write a pure leaf in full. Otherwise it leaves every leaf pending,
    /// because finishing needs the leaf's rows.
    pub fn writes_pure_leaves(&self) -> bool {
        self.data.outputs == 1
            && !self.sampler.is_fractional()
            && self.params.max_leaf_nodes.is_none()
            && self.categories.is_none()
            && self.params.criterion != Criterion::AbsoluteError
    }

    /// The most levels that all trees can have together.
    pub fn levels(&self) -> usize {
        self.seeds.len().saturating_mul(self.max_depth as usize)
    }

    /// A rough count of the row-features that the whole fit looks at.
    pub fn work(&self) -> f64 {
        let draws = self.params.forest.as_ref().and_then(|forest| forest.max_samples);
        let rows = self.data.rows().len().min(draws.unwrap_or(usize::MAX)) as f64;
        let leaves = self.params.max_leaf_nodes.map_or(rows, |leaves| rows.min(leaves as f64));
        let depth = (leaves.log2() + 1.0).min(self.max_depth.into());
        self.seeds.len() as f64 * rows * depth * f64::from(self.max_features)
    }
}

/// The most host memory that one thread takes to rank a column, or to grow and finish a tree.
pub(crate) fn working_bytes(data: &Dataset, params: &Params) -> usize {
    let reads_stats = params.ccp_alpha > 0.0 || !params.monotonic.is_empty();
    let a_row = (160 + 48 * data.outputs + 128 * usize::from(!params.categorical.is_empty()))
        * if reads_stats { 3 } else { 1 };
    let classes: usize = data.classes.iter().map(|&classes| classes as usize).sum();
    data.x.rows().saturating_mul(a_row) + 256 * data.x.features() + 64 * classes + (2 << 20)
}

/// Refuses a fit past the limits, for callers that have yet to convert their data.
pub fn check_size(rows: usize, features: usize, trees: usize) -> Result<()> {
    check_shape(rows, features).and(check_trees(trees))
}

/// The messages are scikit-learn's, which its users match.
fn check_target(data: &Dataset, params: &Params) -> Result<()> {
    let criterion = params.criterion;
    let kind = if data.classes.is_empty() { "regression" } else { "classification" };
    require!(
        criterion.classifies() != data.classes.is_empty(),
        "the criterion {criterion:?} is not for {kind}"
    );
    if let Target::Values(values) = data.target {
        let values = data.rows().flat_map(|row| &values[row * data.outputs..][..data.outputs]);
        check_values(criterion, values.copied(), params.forest.is_some())?;
    }
    require!(
        params.monotonic.is_empty() || data.outputs == 1,
        "Monotonicity constraints are not supported with multiple outputs."
    );
    params.check_constraints(data.x.features(), data.classes.is_empty() || data.is_binary())
}

/// Refuses targets that `criterion` cannot score.
pub fn check_values(
    criterion: Criterion,
    mut values: impl Iterator<Item = f64> + Clone,
    is_forest: bool,
) -> Result<()> {
    if criterion == Criterion::Poisson {
        require!(
            values.clone().all(|value| value >= 0.0),
            "Some value(s) of y are negative which is not allowed for Poisson regression."
        );
        require!(
            values.any(|value| value > 0.0),
            "Sum of y is not {}positive which is necessary for Poisson regression.",
            if is_forest { "strictly " } else { "" }
        );
    }
    Ok(())
}
