//! The estimators' parameters, with the defaults and meanings that they have in Python.

use anyhow::{Result, anyhow, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Command, FromArgMatches, ValueEnum};
use woodlot_tree::{
    BoostParams, Criterion, Loss, MaxFeatures, Model, Params, Splitter, pairwise_sum,
};

use super::boosting::{Boosting, Recipe};
use super::task::{Targets, Task};
use super::weights::{self, ClassWeight};

const DEFAULT_TREES: usize = 100;

/// What `none` stands for.
const NO_LIMIT: usize = usize::MAX;

#[derive(Args, Clone)]
#[command(next_help_heading = "The model (parameters as in scikit-learn)")]
pub struct Parameters {
    /// What to grow [default: random-forest]
    #[arg(long, value_name = "KIND")]
    estimator: Option<Estimator>,
    /// The number of trees in a forest, or the most rounds of a booster [default: 100]
    #[arg(long, value_name = "N", value_parser = checked(|n| Params::random_forest(Criterion::Gini, n)), visible_alias = "rounds", aliases = ["n-estimators", "max-iter"])]
    trees: Option<usize>,
    /// Fixes every random draw: the same table and seed give the same model on any device
    /// [default: 0]
    #[arg(long, value_name = "N", alias = "random-state")]
    seed: Option<u64>,
    /// What splits improve [default: gini, or squared-error]
    #[arg(long, value_name = "NAME", value_parser = criteria())]
    criterion: Option<Criterion>,
    /// Whether a single tree tries every threshold, or a random one [default: as its kind does]
    #[arg(long, value_name = "NAME")]
    splitter: Option<Thresholds>,
    /// Features drawn at a node: all, sqrt, log2, a count or a share [default: sqrt for classes, but
    /// all for a decision tree, a booster or a regression]
    #[arg(long, value_name = "RULE", value_parser = max_features)]
    max_features: Option<MaxFeatures>,
    /// Count only the features that vary within a node towards --max-features
    #[arg(long)]
    skip_constant_features: bool,
    /// The most splits from the root to a leaf, or none [default: no limit, but 3 for exact-boosting]
    #[arg(long, value_name = "N", value_parser = limit(|own| &mut own.max_depth))]
    max_depth: Option<usize>,
    /// The most leaves in a tree, or none; the splits that gain most are made first [default: no limit, but
    /// 31 for boosting]
    #[arg(long, value_name = "N", value_parser = limit(|own| &mut own.max_leaf_nodes))]
    max_leaf_nodes: Option<usize>,
    /// The fewest rows that a node needs to be split: a count, or a share such as 0.01
    /// [default: 2]
    #[arg(long, value_name = "ROWS", value_parser = amount)]
    min_samples_split: Option<Amount>,
    /// The fewest rows in a leaf: a count or a share [default: 1, but 20 for boosting]
    #[arg(long, value_name = "ROWS", value_parser = amount)]
    min_samples_leaf: Option<Amount>,
    /// The least share of the weight in a leaf, up to 0.5 [default: 0]
    #[arg(long, value_name = "SHARE")]
    min_weight_fraction_leaf: Option<f64>,
    /// The least weighted fall in impurity that earns a split [default: 0]
    #[arg(long, value_name = "X")]
    min_impurity_decrease: Option<f64>,
    /// The price of a leaf in cost-complexity pruning [default: 0]
    #[arg(long, value_name = "X")]
    ccp_alpha: Option<f64>,
    /// Whether each tree draws its rows with replacement [default: true for a random forest only]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    bootstrap: Option<bool>,
    /// The rows that each tree draws: a count or a share [default: as many as there are]
    #[arg(long, value_name = "ROWS", value_parser = amount)]
    max_samples: Option<Amount>,
    /// none, balanced, balanced-subsample, or CLASS=WEIGHT for each class that should not weigh 1
    #[arg(long, value_name = "RULE", value_parser = ClassWeight::parse)]
    class_weight: Vec<ClassWeight>,
    #[command(flatten)]
    boosting: Boosting,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Estimator {
    RandomForest,
    ExtraTrees,
    DecisionTree,
    ExtraTree,
    Boosting,
    ExactBoosting,
}

#[derive(Clone, Copy, ValueEnum)]
enum Thresholds {
    Best,
    Random,
}

/// As in Python, 1 is a count and 1.0 a share.
#[derive(Clone, Copy)]
enum Amount {
    Count(usize),
    Share(f64),
}

/// Each criterion by its name, with hyphens or as scikit-learn writes it.
fn criteria() -> impl TypedValueParser<Value = Criterion> {
    let names = Criterion::ALL.iter().map(|&own| {
        let others = ["log-loss", "log_loss"].into_iter().filter(|_| own == Criterion::Entropy);
        PossibleValue::new(own.name().replace('_', "-")).alias(own.name()).aliases(others)
    });
    PossibleValuesParser::new(names)
        .try_map(|name| serde_json::from_value::<Criterion>(name.replace('-', "_").into()))
}

/// Reads a count, which the trainer must accept in the parameters that `with` makes of it.
fn checked(
    with: impl Fn(usize) -> Params + Clone + Send + Sync + 'static,
) -> impl TypedValueParser<Value = usize> {
    move |text: &str| -> Result<usize> {
        let count = if text.eq_ignore_ascii_case("none") { NO_LIMIT } else { text.parse()? };
        Ok(with(count).check().map(|()| count)?)
    }
}

fn limit(field: fn(&mut Params) -> &mut Option<usize>) -> impl TypedValueParser<Value = usize> {
    checked(move |count| {
        let mut params = Params::tree(Criterion::Gini);
        *field(&mut params) = Some(count);
        params
    })
}

fn amount(text: &str) -> Result<Amount, &'static str> {
    match (text.parse(), text.parse()) {
        (Ok(count @ 1..), _) => Ok(Amount::Count(count)),
        (_, Ok(share)) if 0.0 < share && share <= 1.0 => Ok(Amount::Share(share)),
        _ => Err("give a count from 1 on, or a share above 0 and up to 1.0"),
    }
}

fn max_features(text: &str) -> Result<MaxFeatures, &'static str> {
    Ok(match (text, amount(text)) {
        ("all", _) => MaxFeatures::All,
        ("sqrt", _) => MaxFeatures::Sqrt,
        ("log2", _) => MaxFeatures::Log2,
        (_, Ok(Amount::Count(count))) => MaxFeatures::Count(count),
        (_, Ok(Amount::Share(share))) => MaxFeatures::Fraction(share),
        _ => {
            return Err(
                "give all, sqrt, log2, a count from 1 on, or a share above 0 and up to 1.0",
            );
        }
    })
}

impl Parameters {
    /// These, as some further `flags` of a search change them.
    pub fn with(&self, flags: &[String]) -> Result<Self> {
        let (mut own, command) = (self.clone(), Command::new("").no_binary_name(true));
        let matches = Self::augment_args_for_update(command).try_get_matches_from(flags);
        matches.and_then(|matches| own.update_from_arg_matches(&matches)).map_err(|cause| {
            let cause = cause.to_string();
            let cause =
                cause.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            anyhow!("--search takes the flags of the model, and their values: {cause}")
        })?;
        // An update clears each switch that it lacks.
        Ok(Self { skip_constant_features: self.skip_constant_features, ..own })
    }

    fn is_single(&self) -> bool {
        matches!(self.estimator, Some(Estimator::DecisionTree | Estimator::ExtraTree))
    }

    /// What holds for a booster where no flag says otherwise, if one is to be trained.
    pub fn booster(
        &self,
        classifies: bool,
        earlier: Option<&Model>,
    ) -> Result<Option<BoostParams>> {
        let loss = if classifies { Loss::Log } else { Loss::SquaredError };
        let asked = match self.estimator {
            Some(Estimator::Boosting) => Some(BoostParams::histogram(loss, DEFAULT_TREES)),
            Some(Estimator::ExactBoosting) => Some(BoostParams::exact(loss, DEFAULT_TREES)),
            _ => None,
        };
        let Some(earlier) = earlier.map(Model::boost_params) else { return Ok(asked) };
        let kind = |params: &BoostParams| params.histogram.is_some();
        ensure!(
            self.estimator.is_none() || asked.as_ref().map(kind) == earlier.map(kind),
            "--warm-start keeps the --estimator of the earlier model; leave that flag out"
        );
        Ok(earlier.cloned())
    }

    /// What holds where no flag says otherwise. A warm start goes on as its `earlier` forest did.
    fn defaults(&self, usual: Criterion, earlier: Option<&Params>) -> Params {
        let mut own = match self.estimator {
            Some(Estimator::ExtraTrees | Estimator::ExtraTree) => {
                Params::extra_trees(usual, DEFAULT_TREES)
            }
            Some(Estimator::DecisionTree) => Params::tree(usual),
            _ => Params::random_forest(usual, DEFAULT_TREES),
        };
        if let Some(earlier) = earlier {
            let splitter = if self.estimator.is_some() { own.splitter } else { earlier.splitter };
            own = earlier.clone();
            own.splitter = splitter;
        }
        own.forest = own.forest.filter(|_| !self.is_single());
        own
    }

    /// Refuses flags that do not go together, before the table is read. Returns the `asked` task, or
    /// the one that they or the `earlier` model imply.
    pub fn check(&self, asked: Task, earlier: Option<&Model>) -> Result<Task> {
        let booster = self.booster(false, earlier)?;
        self.boosting.check(booster.as_ref())?;
        ensure!(
            booster.as_ref().is_none_or(|own| own.histogram.is_none())
                || matches!(
                    self.max_features,
                    None | Some(MaxFeatures::All | MaxFeatures::Fraction(_))
                ),
            "with --estimator boosting, --max-features is all or a share, such as 0.5"
        );
        let for_forests = [
            ("--bootstrap", self.bootstrap.is_some()),
            ("--max-samples", self.max_samples.is_some()),
            ("--class-weight balanced-subsample", self.class_weight == [ClassWeight::EachTree]),
        ];
        let first = |other| [other].into_iter().chain(for_forests).find(|flag| flag.1);
        if let Some((flag, _)) =
            first(("--trees", self.trees.is_some())).filter(|_| self.is_single())
        {
            bail!("{flag} is for forests, and --estimator names a single tree");
        }
        if let Some((flag, _)) = booster.and(first(("--criterion", self.criterion.is_some()))) {
            bail!("{flag} is not for boosters, which have --loss and --subsample");
        }
        ensure!(
            self.splitter.is_none() || self.is_single(),
            "--splitter is for single trees; a forest of random thresholds is --estimator extra-trees"
        );
        let forest = self.defaults(Criterion::Gini, earlier.map(Model::params)).forest;
        let bootstraps = self.bootstrap.or(forest.map(|forest| forest.bootstrap)) == Some(true);
        ensure!(self.max_samples.is_none() || bootstraps, "--max-samples needs --bootstrap");
        ensure!(
            !matches!(self.min_samples_split, Some(Amount::Count(1))),
            "--min-samples-split must be at least 2"
        );

        let task_of = |classifies| if classifies { Task::Classification } else { Task::Regression };
        let signs = [
            (asked != Task::Auto).then_some(("--task", asked)),
            self.criterion.map(|own| ("--criterion", task_of(own.classifies()))),
            self.class_weight.first().map(|_| ("--class-weight", Task::Classification)),
            self.boosting.loss().map(|own| ("--loss", task_of(own.classifies()))),
            earlier.map(|own| ("--warm-start", task_of(!own.classes().is_empty()))),
        ];
        let mut signs = signs.into_iter().flatten();
        let Some((first, task)) = signs.next() else { return Ok(Task::Auto) };
        match signs.find(|sign| sign.1 != task) {
            Some((other, _)) => {
                bail!("{first} and {other} disagree on whether this is a regression")
            }
            None => Ok(task),
        }
    }

    /// The parameters for these `rows`, whose `weights` gain those of the classes.
    pub fn recipe(
        &self,
        truth: &Targets,
        targets: &[String],
        rows: usize,
        weights: &mut Option<Vec<f64>>,
        earlier: Option<&Model>,
    ) -> Result<Recipe> {
        let classifies = !truth.class_names().is_empty();
        let usual = if classifies { Criterion::Gini } else { Criterion::SquaredError };
        let booster = self.booster(classifies, earlier)?;
        let mut params = match &booster {
            Some(booster) => booster.tree.clone(),
            None => self.defaults(usual, earlier.map(Model::params)),
        };
        if let Some(forest) = &mut params.forest {
            forest.trees = self.trees.unwrap_or(DEFAULT_TREES);
            forest.bootstrap = self.bootstrap.unwrap_or(forest.bootstrap);
            if !self.class_weight.is_empty() {
                forest.balance_classes =
                    forest.bootstrap && self.class_weight == [ClassWeight::EachTree];
            }
        }
        if !params.forest.as_ref().is_some_and(|forest| forest.balance_classes) {
            weights::apply(&self.class_weight, truth, targets, params.forest.is_some(), weights)?;
        }
        if let (Some(forest), Some(amount)) = (&mut params.forest, self.max_samples) {
            let total = weights.as_deref().map_or(rows as f64, pairwise_sum);
            forest.max_samples = Some(match amount {
                Amount::Count(count) => count,
                Amount::Share(share) => ((share * total) as usize).max(1),
            });
        }
        let of_rows = |amount| match amount {
            Amount::Count(count) => count,
            Amount::Share(share) => (share * rows as f64).ceil() as usize,
        };
        params.splitter = self.splitter.map_or(params.splitter, |thresholds| match thresholds {
            Thresholds::Best => Splitter::Best,
            Thresholds::Random => Splitter::Random,
        });
        params.max_features = self.max_features.unwrap_or(params.max_features);
        params.criterion = self.criterion.unwrap_or(params.criterion);
        params.skip_constant_features |= self.skip_constant_features;
        params.max_depth = self.max_depth.or(params.max_depth).filter(|&own| own != NO_LIMIT);
        params.max_leaf_nodes =
            self.max_leaf_nodes.or(params.max_leaf_nodes).filter(|&own| own != NO_LIMIT);
        params.min_samples_split =
            self.min_samples_split.map_or(params.min_samples_split, of_rows).max(2);
        params.min_samples_leaf = self.min_samples_leaf.map_or(params.min_samples_leaf, of_rows);
        params.min_weight_fraction_leaf =
            self.min_weight_fraction_leaf.unwrap_or(params.min_weight_fraction_leaf);
        params.min_impurity_decrease =
            self.min_impurity_decrease.unwrap_or(params.min_impurity_decrease);
        params.ccp_alpha = self.ccp_alpha.unwrap_or(params.ccp_alpha);
        params.seed = self.seed.unwrap_or(params.seed);
        let Some(mut booster) = booster else { return Ok(Recipe::Cart(params)) };
        (booster.tree, booster.rounds) = (params, self.trees.unwrap_or(DEFAULT_TREES));
        Ok(Recipe::Booster(self.boosting.apply(booster, earlier.is_none().then_some(rows))))
    }
}
