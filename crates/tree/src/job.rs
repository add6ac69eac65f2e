//! A fit's parameters, checked against its data and put in the form that both builders use.

use crate::dataset::{Dataset, MAX_ROWS, Target, check_shape};
use crate::error::{Result, require};
use crate::params::{Criterion, MaxFeatures, Params};
use crate::projection::Projection;
use crate::random::Key;
use crate::sample::{Sampler, Weights};

/// The most trees in a forest.
pub(crate) const MAX_TREES: usize = 10_000_000;

pub(crate) struct Job<'a> {
    pub data: &'a Dataset<'a>,
    pub params: &'a Params,
    pub sampler: Sampler<'a>,
    /// One for each tree.
    pub seeds: Vec<u64>,
    pub projection: Projection,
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
        check_limits(params)?;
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
            projection: Projection::new(seeds.len(), threads - 1),
            seeds,
            max_features,
            min_varying: if params.skip_constant_features { max_features } else { 1 },
            max_depth: narrow(params.max_depth.unwrap_or(usize::MAX).min(depth_for_leaves)),
            min_split_rows: narrow(params.min_samples_split.max(two_leaves)),
            min_leaf_rows: narrow(params.min_samples_leaf),
        })
    }

    pub fn minima(&self, weights: &Weights) -> Minima {
        let decrease = self.params.min_impurity_decrease;
        // A gain that equals the limit may round to just below it, and a gain of zero below zero.
        let gain = decrease * weights.total * self.data.outputs as f64 * (1.0 - 1e-12);
        Minima {
            leaf_weight: self.params.min_weight_fraction_leaf * weights.total,
            gain: if decrease > 0.0 { gain } else { f64::NEG_INFINITY },
        }
    }

    /// Whether a builder may write a pure leaf in full. Otherwise it leaves every leaf pending,
    /// because finishing needs the leaf's rows.
    pub fn writes_pure_leaves(&self) -> bool {
        self.data.outputs == 1
            && !self.sampler.is_fractional()
            && self.params.max_leaf_nodes.is_none()
            && self.params.criterion != Criterion::AbsoluteError
    }

    /// The most host memory that one thread takes to rank a column, or to grow and finish a tree.
    pub fn working_bytes(&self) -> usize {
        let (data, params) = (self.data, self.params);
        let reads_figures = params.ccp_alpha > 0.0 || !params.monotonic.is_empty();
        let a_row = (160 + 48 * data.outputs) * if reads_figures { 3 } else { 1 };
        let classes: usize = data.classes.iter().map(|&classes| classes as usize).sum();
        data.x.rows().saturating_mul(a_row) + 256 * data.x.features() + 64 * classes + (2 << 20)
    }

    /// A rough count of the row-features that the whole fit looks at.
    pub fn work(&self) -> f64 {
        let rows = self.data.x.rows() as f64;
        let depth = (rows.log2() + 1.0).min(self.max_depth.into());
        self.seeds.len() as f64 * rows * depth * f64::from(self.max_features)
    }
}

/// Refuses a fit past the limits, for callers that have yet to convert their data.
pub fn check_size(rows: usize, features: usize, trees: usize) -> Result<()> {
    check_shape(rows, features).and(check_trees(trees))
}

fn check_trees(trees: usize) -> Result<()> {
    require!((1..=MAX_TREES).contains(&trees), "a forest has 1 to {MAX_TREES} trees, not {trees}");
    Ok(())
}

fn check_limits(params: &Params) -> Result<()> {
    require!(params.max_depth != Some(0), "max_depth must be at least 1");
    require!(params.max_leaf_nodes.is_none_or(|n| n >= 2), "max_leaf_nodes must be at least 2");
    require!(params.min_samples_split >= 2, "min_samples_split must be at least 2");
    require!(params.min_samples_leaf >= 1, "min_samples_leaf must be at least 1");
    require!(
        (0.0..=0.5).contains(&params.min_weight_fraction_leaf),
        "min_weight_fraction_leaf must be between 0 and 0.5"
    );
    for (name, value) in
        [("min_impurity_decrease", params.min_impurity_decrease), ("ccp_alpha", params.ccp_alpha)]
    {
        require!(value.is_finite() && value >= 0.0, "{name} must be finite and not negative");
    }
    require!(
        match params.max_features {
            MaxFeatures::Count(count) => count > 0,
            MaxFeatures::Fraction(share) => share > 0.0 && share <= 1.0,
            _ => true,
        },
        "max_features must be a count of at least 1, or a share above 0 and up to 1"
    );
    if let Some(forest) = &params.forest {
        check_trees(forest.trees)?;
        check_trees(forest.first_tree.saturating_add(forest.trees))?;
        require!(forest.bootstrap || forest.max_samples.is_none(), "max_samples needs bootstrap");
        require!(
            !forest.balance_classes || (forest.bootstrap && params.criterion.classifies()),
            "balance_classes needs bootstrap and a classifier"
        );
    }
    Ok(())
}

fn check_target(data: &Dataset, params: &Params) -> Result<()> {
    let criterion = params.criterion;
    let kind = if data.classes.is_empty() { "regression" } else { "classification" };
    require!(
        criterion.classifies() != data.classes.is_empty(),
        "the criterion {criterion:?} is not for {kind}"
    );
    if let (Criterion::Poisson, Target::Values(values)) = (criterion, data.target) {
        require!(
            values.iter().all(|&value| value >= 0.0),
            "Some value(s) of y are negative which is not allowed for Poisson regression."
        );
        require!(
            values.iter().any(|&value| value > 0.0),
            "Sum of y is not positive which is necessary for Poisson regression."
        );
    }
    if !params.monotonic.is_empty() {
        let (given, features) = (params.monotonic.len(), data.x.features());
        require!(
            given == features,
            "{given} monotonic constraints do not match {features} features"
        );
        require!(
            params.monotonic.iter().all(|sign| (-1..=1).contains(sign)),
            "a monotonic constraint is -1, 0 or 1"
        );
        require!(
            data.outputs == 1 && (data.classes.is_empty() || data.is_binary()),
            "monotonic constraints need one output, of values or of two classes"
        );
    }
    Ok(())
}
