//! Which booster to train. The names and meanings are scikit-learn's.

use serde::{Deserialize, Serialize};

use crate::data::limits::MAX_MAGNITUDE;
use crate::error::{Result, require};
use crate::model::Criterion;
use crate::train::cart::params::{MAX_TREES, MaxFeatures, Params};

/// What a booster lowers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Loss {
    /// Predicts the mean.
    SquaredError,
    /// Predicts the median.
    AbsoluteError,
    /// Predicts this quantile, which lies between 0 and 1.
    Quantile(f64),
    /// Squared error for this share of the rows, and absolute error for the worst ones. Only with
    /// exact splits.
    Huber(f64),
    /// For counts, and other targets that are not negative.
    Poisson,
    /// For positive targets whose spread grows with their mean.
    Gamma,
    /// Log loss, for any number of classes.
    #[serde(rename = "log_loss")]
    Log,
    /// The loss of AdaBoost, for two classes.
    Exponential,
}

impl Loss {
    /// Whether this loss takes labels rather than values.
    pub fn classifies(self) -> bool {
        matches!(self, Self::Log | Self::Exponential)
    }
}

/// How features are put in bins, and how trees that cut between bins are held back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Histogram {
    /// The most bins for a feature's values, from 2 to 255. NaN has one more.
    pub max_bins: usize,
    /// What is added to a leaf's hessian, which draws small leaves towards zero.
    pub l2_regularization: f64,
    /// Groups of features. A path from the root uses features of one group only, and features that
    /// are in none form one more. Empty for no constraints.
    pub interactions: Vec<Vec<u32>>,
}

/// When to stop before the last round.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EarlyStopping {
    /// Training stops after this many rounds without progress.
    pub patience: usize,
    /// The least fall in the loss that counts as progress.
    pub tolerance: f64,
}

impl Default for EarlyStopping {
    fn default() -> Self {
        Self { patience: 10, tolerance: 1e-7 }
    }
}

/// Everything that decides a booster, besides the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BoostParams {
    /// What is lowered. It must suit the kind of target.
    pub loss: Loss,
    /// The most rounds.
    pub rounds: usize,
    /// What each tree is multiplied by.
    pub learning_rate: f64,
    /// The share of the rows that each round draws to learn from.
    pub subsample: f64,
    /// The share of the rows that is held out as validation rows, if none are given.
    pub validation_fraction: Option<f64>,
    /// It watches the validation rows, or the training rows if there are none.
    pub early_stopping: Option<EarlyStopping>,
    /// `None` for exact splits.
    pub histogram: Option<Histogram>,
    /// The limits of each tree, and the seed. With a histogram only these count: `max_depth`,
    /// `max_leaf_nodes`, `min_samples_leaf`, `max_features` as a share that rounds up, `monotonic`,
    /// `categorical` and `seed`.
    pub tree: Params,
}

impl BoostParams {
    /// Trees of 31 leaves of at least 20 rows, which cut between 255 bins.
    pub fn histogram(loss: Loss, rounds: usize) -> Self {
        let histogram = Histogram { max_bins: 255, l2_regularization: 0.0, interactions: vec![] };
        let tree = Params { max_leaf_nodes: Some(31), min_samples_leaf: 20, ..plain_tree() };
        Self { histogram: Some(histogram), tree, ..Self::exact(loss, rounds) }
    }

    /// CART trees of depth 3, which try every threshold.
    pub fn exact(loss: Loss, rounds: usize) -> Self {
        Self {
            loss,
            rounds,
            learning_rate: 0.1,
            subsample: 1.0,
            validation_fraction: None,
            early_stopping: None,
            histogram: None,
            tree: Params { max_depth: Some(3), ..plain_tree() },
        }
    }

    /// Fails for a value that no data would suit.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let is_share = |share: f64| share > 0.0 && share < 1.0;
        let is_size = |size: f64| (0.0..=MAX_MAGNITUDE).contains(&size);
        self.tree.check()?;
        require!(
            self.tree.criterion == Criterion::SquaredError && self.tree.forest.is_none(),
            "a booster grows single trees, with the criterion squared_error"
        );
        require!(
            (1..=MAX_TREES).contains(&self.rounds),
            "a booster has 1 to {MAX_TREES} rounds, not {}",
            self.rounds
        );
        require!(is_size(self.learning_rate), "learning_rate must be from 0 to {MAX_MAGNITUDE:e}");
        require!(
            is_share(self.subsample) || self.subsample == 1.0,
            "subsample must be above 0 and up to 1"
        );
        require!(
            self.validation_fraction.is_none_or(is_share),
            "validation_fraction must be between 0 and 1"
        );
        require!(
            self.early_stopping.is_none_or(|own| own.patience > 0 && is_size(own.tolerance)),
            "early stopping needs a patience of at least 1, and a tolerance that is not negative"
        );
        if let Loss::Quantile(share) | Loss::Huber(share) = self.loss {
            require!(is_share(share), "the loss needs a quantile between 0 and 1, not {share}");
        }
        let Some(histogram) = &self.histogram else {
            require!(self.tree.monotonic.is_empty(), "monotonic constraints need histogram splits");
            return Ok(());
        };
        require!(!matches!(self.loss, Loss::Huber(_)), "the Huber loss needs exact splits");
        require!((2..=255).contains(&histogram.max_bins), "max_bins must be from 2 to 255");
        require!(
            is_size(histogram.l2_regularization),
            "l2_regularization must be from 0 to {MAX_MAGNITUDE:e}"
        );
        require!(
            matches!(self.tree.max_features, MaxFeatures::All | MaxFeatures::Fraction(_)),
            "with histogram splits, max_features must be a share"
        );
        let (tree, plain) = (&self.tree, plain_tree());
        for (name, is_set) in [
            ("splitter", tree.splitter != plain.splitter),
            ("skip_constant_features", tree.skip_constant_features),
            ("min_samples_split", tree.min_samples_split != plain.min_samples_split),
            ("min_weight_fraction_leaf", tree.min_weight_fraction_leaf > 0.0),
            ("min_impurity_decrease", tree.min_impurity_decrease > 0.0),
            ("ccp_alpha", tree.ccp_alpha > 0.0),
        ] {
            require!(!is_set, "{name} needs exact splits");
        }
        Ok(())
    }
}

fn plain_tree() -> Params {
    Params::tree(Criterion::SquaredError)
}
