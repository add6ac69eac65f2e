//! Which model to grow. The names and meanings are scikit-learn's.

use serde::{Deserialize, Serialize};

/// The impurity that each split lowers as far as it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Criterion {
    /// The chance that two rows differ in class.
    Gini,
    /// Shannon entropy in bits, also called log loss.
    Entropy,
    /// Variance. Leaves predict their mean.
    SquaredError,
    /// Half the Poisson deviance, for targets that are not negative. Leaves predict their mean.
    Poisson,
    /// Mean distance from the median, which leaves predict. Runs on the CPU only.
    AbsoluteError,
}

impl Criterion {
    /// Whether this criterion takes labels rather than values.
    pub fn classifies(self) -> bool {
        matches!(self, Self::Gini | Self::Entropy)
    }
}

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
