//! Which model to grow. The names and meanings are scikit-learn's.

use serde::{Deserialize, Serialize};

use crate::data::bootstrap::Bootstrap;
use crate::data::dataset::Dataset;
use crate::error::{Result, require};
use crate::model::Criterion;

/// The most trees in a forest.
pub(crate) const MAX_TREES: usize = 10_000_000;

/// Which thresholds of a drawn feature are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Splitter {
    /// All of them.
    Best,
    /// One, drawn evenly from the node's range, as in extra-trees.
    Random,
}

/// How many features are drawn at each node. Shares and roots round down, to at least one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MaxFeatures {
    /// Every feature.
    All,
    /// The square root of their number.
    Sqrt,
    /// The base-2 logarithm of their number.
    Log2,
    /// This many, or all if there are fewer.
    Count(usize),
    /// This share of them.
    Fraction(f64),
}

impl MaxFeatures {
    /// The number drawn out of `features`.
    pub fn of(self, features: usize) -> usize {
        let count = match self {
            Self::All => features,
            Self::Sqrt => features.isqrt(),
            Self::Log2 => features.max(1).ilog2() as usize,
            Self::Count(count) => count,
            Self::Fraction(share) => (share * features as f64) as usize,
        };
        count.min(features).max(1)
    }
}

/// How a forest's trees differ from one another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Forest {
    /// The number of trees to grow.
    pub trees: usize,
    /// The number of the first tree. A forest grown in parts and joined by
    /// [`Model::joined`](crate::Model::joined) equals the forest grown at once.
    pub first_tree: usize,
    /// Whether each tree gets rows drawn with replacement, rather than all rows.
    pub bootstrap: bool,
    /// The number of rows drawn for a tree, if not as many as there are.
    pub max_samples: Option<usize>,
    /// Whether each tree weights the classes so that they balance in its own draw.
    pub balance_classes: bool,
}

/// Everything that decides a model, besides the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Params {
    /// What splits improve. It must suit the kind of target.
    pub criterion: Criterion,
    /// Which thresholds are tried.
    pub splitter: Splitter,
    /// How many features are drawn at each node.
    pub max_features: MaxFeatures,
    /// Whether only features that vary within a node count towards `max_features`.
    pub skip_constant_features: bool,
    /// The most splits from the root to a leaf.
    pub max_depth: Option<usize>,
    /// The most leaves; the splits that gain most are made first.
    pub max_leaf_nodes: Option<usize>,
    /// The fewest distinct rows that a node needs to be split.
    pub min_samples_split: usize,
    /// The fewest distinct rows in a leaf.
    pub min_samples_leaf: usize,
    /// The least share of the tree's weight in a leaf.
    pub min_weight_fraction_leaf: f64,
    /// The least fall in impurity, times the node's share of the weight, that earns a split.
    pub min_impurity_decrease: f64,
    /// The price of a leaf in cost-complexity pruning; 0 prunes nothing.
    pub ccp_alpha: f64,
    /// For each feature: 1 if the prediction (of class 1) may only rise with it, -1 if it may only
    /// fall, else 0. Empty for no constraints.
    pub monotonic: Vec<i8>,
    /// The features, in rising order, whose distinct values are categories with no order. They are
    /// split by subsets, and not by thresholds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub categorical: Vec<u32>,
    /// Fixes every random draw.
    pub seed: u64,
    /// `None` for a single tree.
    pub forest: Option<Forest>,
}

impl Params {
    /// One tree that tries every feature and grows until its leaves are pure.
    pub fn tree(criterion: Criterion) -> Self {
        Self {
            criterion,
            splitter: Splitter::Best,
            max_features: MaxFeatures::All,
            skip_constant_features: false,
            max_depth: None,
            max_leaf_nodes: None,
            min_samples_split: 2,
            min_samples_leaf: 1,
            min_weight_fraction_leaf: 0.0,
            min_impurity_decrease: 0.0,
            ccp_alpha: 0.0,
            monotonic: Vec::new(),
            categorical: Vec::new(),
            seed: 0,
            forest: None,
        }
    }

    /// A random forest: bootstrap, and the square root of the features if it classifies.
    pub fn random_forest(criterion: Criterion, trees: usize) -> Self {
        Self::forest(criterion, trees, Splitter::Best)
    }

    /// Extra-trees: as a random forest, with random thresholds in place of bootstrap.
    pub fn extra_trees(criterion: Criterion, trees: usize) -> Self {
        Self::forest(criterion, trees, Splitter::Random)
    }

    /// Fails for a value that no data would suit.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        require!(self.max_depth != Some(0), "max_depth must be at least 1");
        require!(self.max_leaf_nodes.is_none_or(|n| n >= 2), "max_leaf_nodes must be at least 2");
        require!(self.min_samples_split >= 2, "min_samples_split must be at least 2");
        require!(self.min_samples_leaf >= 1, "min_samples_leaf must be at least 1");
        require!(
            (0.0..=0.5).contains(&self.min_weight_fraction_leaf),
            "min_weight_fraction_leaf must be between 0 and 0.5"
        );
        for (name, value) in
            [("min_impurity_decrease", self.min_impurity_decrease), ("ccp_alpha", self.ccp_alpha)]
        {
            require!(value.is_finite() && value >= 0.0, "{name} must be finite and not negative");
        }
        require!(
            match self.max_features {
                MaxFeatures::Count(count) => count > 0,
                MaxFeatures::Fraction(share) => share > 0.0 && share <= 1.0,
                _ => true,
            },
            "max_features must be a count of at least 1, or a share above 0 and up to 1"
        );
        if let Some(forest) = &self.forest {
            check_trees(forest.trees)?;
            check_trees(forest.first_tree.saturating_add(forest.trees))?;
            require!(
                forest.bootstrap || forest.max_samples.is_none(),
                "max_samples needs bootstrap"
            );
            require!(
                !forest.balance_classes || (forest.bootstrap && self.criterion.classifies()),
                "balance_classes needs bootstrap and a classifier"
            );
        }
        Ok(())
    }

    /// Fails unless the monotonic and categorical features suit data of this many `features`. The
    /// messages are scikit-learn's, which its users match.
    pub(crate) fn check_constraints(&self, features: usize, has_one_score: bool) -> Result<()> {
        let Self { monotonic, categorical, .. } = self;
        require!(
            [0, features].contains(&monotonic.len()),
            "monotonic_cst has shape {} but the input data X has {features} features.",
            monotonic.len()
        );
        require!(
            monotonic.iter().all(|sign| (-1..=1).contains(sign)),
            "a monotonic constraint is -1, 0 or 1"
        );
        require!(
            monotonic.is_empty() || has_one_score,
            "Monotonicity constraints are not supported with multiclass classification"
        );
        require!(
            categorical.is_sorted_by(|a, b| a < b)
                && categorical.last().is_none_or(|&last| (last as usize) < features),
            "categorical features must be listed in rising order, and be below {features}"
        );
        require!(
            categorical
                .iter()
                .all(|&own| monotonic.get(own as usize).is_none_or(|&sign| sign == 0)),
            "Categorical features cannot have monotonic constraints."
        );
        Ok(())
    }

    /// The least fall in weight times impurity that earns a split, added over the `outputs`, in a
    /// tree of this `weight`.
    pub(super) fn least_gain(&self, weight: f64, outputs: usize) -> f64 {
        // A gain that equals the limit may round to just below it, and a gain of zero below zero.
        let gain = self.min_impurity_decrease * weight * outputs as f64 * (1.0 - 1e-12);
        if self.min_impurity_decrease > 0.0 { gain } else { f64::NEG_INFINITY }
    }

    /// What each tree draws its rows with, if it draws them.
    pub(crate) fn bootstrap(&self, data: &Dataset) -> Result<Option<Bootstrap>> {
        let forest = self.forest.as_ref().filter(|forest| forest.bootstrap);
        forest.map(|forest| Bootstrap::of(data, forest.max_samples)).transpose()
    }

    fn forest(criterion: Criterion, trees: usize, splitter: Splitter) -> Self {
        let bootstrap = splitter == Splitter::Best;
        let forest =
            Forest { trees, first_tree: 0, bootstrap, max_samples: None, balance_classes: false };
        Self {
            splitter,
            max_features: if criterion.classifies() { MaxFeatures::Sqrt } else { MaxFeatures::All },
            forest: Some(forest),
            ..Self::tree(criterion)
        }
    }
}

pub(super) fn check_trees(trees: usize) -> Result<()> {
    require!((1..=MAX_TREES).contains(&trees), "a forest has 1 to {MAX_TREES} trees, not {trees}");
    Ok(())
}
