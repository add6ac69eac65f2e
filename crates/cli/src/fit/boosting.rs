//! The parameters that only boosters have, with the defaults and meanings that they have in Python.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use woodlot_table::{Features, quoted};
use woodlot_tree::{BoostParams, EarlyStopping, Loss, Params};

/// The share of the rows that is held out, unless a flag gives another.
pub const VALIDATION_FRACTION: f64 = 0.1;

/// Histogram boosting stops early by default on more rows than this.
const EARLY_STOPPING_ROWS: usize = 10_000;
const EXACT_TOLERANCE: f64 = 1e-4;
const HUBER_QUANTILE: f64 = 0.9;

#[derive(Args, Clone)]
#[command(next_help_heading = "Boosting (parameters as in scikit-learn)")]
pub struct Boosting {
    /// What the rounds lower [default: log-loss, or squared-error]
    #[arg(long, value_name = "NAME")]
    loss: Option<LossName>,
    /// The quantile that --loss quantile predicts, or past which --loss huber is linear
    #[arg(long, value_name = "SHARE", alias = "alpha")]
    quantile: Option<f64>,
    /// What each tree is multiplied by [default: 0.1]
    #[arg(long, value_name = "X")]
    learning_rate: Option<f64>,
    /// The share of the rows that each round draws [default: 1]
    #[arg(long, value_name = "SHARE")]
    subsample: Option<f64>,
    /// The most bins for a feature's values, up to 255 [default: 255]
    #[arg(long, value_name = "N")]
    max_bins: Option<usize>,
    /// Draws small leaves towards zero [default: 0]
    #[arg(long, value_name = "X")]
    l2_regularization: Option<f64>,
    /// Whether to hold out rows, and stop when their loss no longer falls [default: true for
    /// --estimator boosting on over 10,000 rows]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    early_stopping: Option<bool>,
    /// The share of the rows that early stopping holds out [default: 0.1]
    #[arg(long, value_name = "SHARE")]
    validation_fraction: Option<f64>,
    /// Stop after this many rounds without progress [default: 10]
    #[arg(long, value_name = "N")]
    n_iter_no_change: Option<usize>,
    /// The least fall in the loss that is progress [default: 1e-7, or 1e-4 for exact-boosting]
    #[arg(long, value_name = "X")]
    tol: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum LossName {
    #[value(alias = "log_loss")]
    LogLoss,
    Exponential,
    #[value(alias = "squared_error")]
    SquaredError,
    #[value(alias = "absolute_error")]
    AbsoluteError,
    Quantile,
    Huber,
    Poisson,
    Gamma,
}

impl Boosting {
    fn tunes_stopping(&self) -> [(&'static str, bool); 3] {
        [
            ("--validation-fraction", self.validation_fraction.is_some()),
            ("--n-iter-no-change", self.n_iter_no_change.is_some()),
            ("--tol", self.tol.is_some()),
        ]
    }

    /// Refuses flags that do not go together, or with a booster like `usual`, or with none.
    pub fn check(&self, usual: Option<&BoostParams>) -> Result<()> {
        let of_bins = [
            ("--max-bins", self.max_bins.is_some()),
            ("--l2-regularization", self.l2_regularization.is_some()),
        ];
        let of_all = [
            ("--loss", self.loss.is_some()),
            ("--quantile", self.quantile.is_some()),
            ("--learning-rate", self.learning_rate.is_some()),
            ("--subsample", self.subsample.is_some()),
            ("--early-stopping", self.early_stopping.is_some()),
        ];
        let first =
            |flags: &[(&'static str, bool)]| flags.iter().find(|own| own.1).map(|own| own.0);
        let Some(usual) = usual else {
            return match first(&[&of_all[..], &of_bins, &self.tunes_stopping()].concat()) {
                Some(flag) => bail!("{flag} is for boosters; add --estimator boosting"),
                None => Ok(()),
            };
        };
        if let Some(flag) = first(&of_bins).filter(|_| usual.histogram.is_none()) {
            bail!("{flag} is for --estimator boosting, and exact-boosting has no bins");
        }
        if let Some(flag) =
            first(&self.tunes_stopping()).filter(|_| self.early_stopping == Some(false))
        {
            bail!("{flag} is for early stopping, which is turned off");
        }
        ensure!(
            self.quantile.is_none()
                || matches!(self.loss, Some(LossName::Quantile | LossName::Huber)),
            "--quantile needs --loss quantile or --loss huber"
        );
        ensure!(
            self.quantile.is_some() || self.loss != Some(LossName::Quantile),
            "--loss quantile needs --quantile"
        );
        let (others_only, other) = match usual.histogram {
            Some(_) => ([LossName::Huber, LossName::Exponential], "exact-boosting"),
            None => ([LossName::Poisson, LossName::Gamma], "boosting"),
        };
        ensure!(
            self.loss.is_none_or(|loss| !others_only.contains(&loss)),
            "that --loss needs --estimator {other}"
        );
        ensure!(self.learning_rate != Some(0.0), "--learning-rate must be above 0");
        ensure!(self.n_iter_no_change != Some(0), "--n-iter-no-change must be at least 1");
        Ok(self.apply(usual.clone(), None).check()?)
    }

    pub fn loss(&self) -> Option<Loss> {
        let share = self.quantile.unwrap_or(HUBER_QUANTILE);
        self.loss.map(|name| match name {
            LossName::LogLoss => Loss::Log,
            LossName::Exponential => Loss::Exponential,
            LossName::SquaredError => Loss::SquaredError,
            LossName::AbsoluteError => Loss::AbsoluteError,
            LossName::Quantile => Loss::Quantile(share),
            LossName::Huber => Loss::Huber(share),
            LossName::Poisson => Loss::Poisson,
            LossName::Gamma => Loss::Gamma,
        })
    }

    /// `params` as the flags change them. A new booster gives its `rows`, and one that goes on from
    /// an earlier one stops as that did.
    pub fn apply(&self, mut params: BoostParams, rows: Option<usize>) -> BoostParams {
        params.loss = self.loss().unwrap_or(params.loss);
        params.learning_rate = self.learning_rate.unwrap_or(params.learning_rate);
        params.subsample = self.subsample.unwrap_or(params.subsample);
        let mut usual = EarlyStopping::default();
        match &mut params.histogram {
            Some(own) => {
                own.max_bins = self.max_bins.unwrap_or(own.max_bins);
                own.l2_regularization = self.l2_regularization.unwrap_or(own.l2_regularization);
            }
            None => usual.tolerance = EXACT_TOLERANCE,
        }
        let is_large = params.histogram.is_some() && rows > Some(EARLY_STOPPING_ROWS);
        let is_tuned = self.tunes_stopping().iter().any(|flag| flag.1);
        let stops =
            self.early_stopping.unwrap_or(is_large || is_tuned || params.early_stopping.is_some());
        let mut stopping = params.early_stopping.unwrap_or(usual);
        stopping.patience = self.n_iter_no_change.unwrap_or(stopping.patience);
        stopping.tolerance = self.tol.unwrap_or(stopping.tolerance);
        let fraction = self.validation_fraction.or(params.validation_fraction);
        params.early_stopping = stops.then_some(stopping);
        params.validation_fraction = stops.then(|| fraction.unwrap_or(VALIDATION_FRACTION));
        params
    }
}

/// What is to be trained.
pub enum Recipe {
    Cart(Params),
    Booster(BoostParams),
}

impl Recipe {
    /// What each tree is grown with.
    pub fn tree(&mut self) -> &mut Params {
        match self {
            Self::Cart(params) => params,
            Self::Booster(params) => &mut params.tree,
        }
    }

    /// Whether the model of `other` is a part of this one's.
    pub fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Cart(own), Self::Cart(other)) => own.contains(other),
            (Self::Booster(own), Self::Booster(other)) => own.contains(other),
            _ => false,
        }
    }

    /// Leaves derived `features` without constraints, and refuses a categorical column with more
    /// categories than a booster has bins.
    pub fn suit(&mut self, features: &Features, names: &[String]) -> Result<()> {
        if !self.tree().monotonic.is_empty() {
            self.tree().monotonic.resize(features.remainders.len(), 0);
        }
        let Self::Booster(BoostParams { histogram: Some(own), tree, .. }) = self else {
            return Ok(());
        };
        for &feature in &tree.categorical {
            let cells = features.column(feature as usize).iter().filter(|cell| !cell.is_nan());
            let mut seen = HashSet::new();
            ensure!(
                cells
                    .filter(|&cell| seen.insert((cell + 0.0).to_bits()))
                    .nth(own.max_bins)
                    .is_none(),
                "{} has more categories than the {} bins of --estimator boosting; leave it out of \
                 --categorical",
                quoted(&names[feature as usize]),
                own.max_bins
            );
        }
        Ok(())
    }

    /// The tree or forest that takes about as much work, and gets the same features from a table.
    pub fn as_cart(&self) -> Params {
        let booster = match self {
            Self::Cart(params) => return params.clone(),
            Self::Booster(booster) => booster,
        };
        let mut params = booster.tree.clone();
        params.forest = Params::random_forest(params.criterion, booster.rounds).forest;
        params
    }
}
