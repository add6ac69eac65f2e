//! A booster's parameters, checked against its data, and the rows that it trains and validates on.

use super::loss::Objective;
use super::params::{BoostParams, Loss};
use super::rows::Rows;
use super::sample::held_out;
use crate::data::dataset::Dataset;
use crate::data::gpu::matrix::with_host_matrix;
use crate::data::matrix::Matrix;
use crate::error::{Result, require};
use crate::model::{Link, Model, Sum, Tree};
use crate::runtime::control::Control;
use crate::train::cart::params::MAX_TREES;

/// What a booster may be given besides its training data.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Extras<'a> {
    /// Rows on which the loss is measured after each round. No training row is then held out.
    pub validation: Option<&'a Dataset<'a>>,
    /// A booster to add rounds to, until it has [`BoostParams::rounds`].
    pub earlier: Option<&'a Model>,
    /// Each row's scores before the first round, in place of a baseline. The model does not keep
    /// them, so add them to its scores for new rows too.
    pub start: Option<&'a [f64]>,
    /// Called on the calling thread with the model so far. Returning `false` makes it the result.
    pub after_round: Option<&'a dyn Fn(&Model) -> bool>,
}

pub(super) struct Job<'a> {
    pub data: &'a Dataset<'a>,
    pub params: &'a BoostParams,
    pub objective: Objective,
    /// How many scores a row has.
    pub width: usize,
    pub earlier: Option<&'a Model>,
    start: Option<&'a [f64]>,
    /// The data of the validation rows, unless they were held out of the training data.
    pub other_data: Option<&'a Dataset<'a>>,
    pub training: Vec<u32>,
    /// Empty if there are none.
    pub validation: Vec<u32>,
}

/// What the first of a fit's rounds starts from.
pub(super) struct Start<'a> {
    pub sum: Sum,
    pub training: Rows<'a>,
    pub validation: Option<Rows<'a>>,
}

impl<'a> Job<'a> {
    pub fn new(
        data: &'a Dataset<'a>,
        params: &'a BoostParams,
        extras: &Extras<'a>,
    ) -> Result<Self> {
        params.check()?;
        check_target(data, params.loss)?;
        let classes = data.classes.first().map_or(0, |&classes| classes);
        let link = params.loss.link(classes);
        let width = if link == Link::Softmax { classes as usize } else { 1 };
        require!(
            params.rounds * width <= MAX_TREES,
            "{} rounds of {width} classes pass the limit of {MAX_TREES} trees",
            params.rounds
        );
        let (mut training, mut validation) = (numbers_of(data), Vec::new());
        if let Some(other) = extras.validation {
            check_validation(other, data, params.loss)?;
            require!(extras.start.is_none(), "starting scores cannot go with validation data");
            validation = numbers_of(other);
        } else if let Some(fraction) = params.validation_fraction {
            let labels = training.iter().filter_map(|&row| data.labels().get(row as usize));
            let labels: Vec<u32> = labels.copied().collect();
            let mut marks =
                held_out(training.len(), &labels, fraction, params.tree.seed)?.into_iter();
            validation = training.extract_if(.., |_| marks.next() == Some(true)).collect();
        }
        if let Some(start) = extras.start {
            require!(
                start.len() == data.x.rows() * width && start.iter().all(|own| own.is_finite()),
                "each of the {} rows needs {width} finite starting scores",
                data.x.rows()
            );
        }
        let job = Self {
            data,
            params,
            objective: Objective { loss: params.loss, link, delta: 0.5 },
            width,
            earlier: extras.earlier,
            start: extras.start,
            other_data: extras.validation,
            training,
            validation,
        };
        job.earlier.map_or(Ok(()), |earlier| job.check_earlier(earlier))?;
        Ok(job)
    }

    fn check_earlier(&self, earlier: &Model) -> Result<()> {
        let (features, link) = (self.data.x.features(), earlier.booster_sum()?.link);
        require!(
            earlier.features() == features,
            "the earlier booster has {} features, not {features}",
            earlier.features()
        );
        require!(earlier.classes() == self.data.classes, "the earlier booster has other classes");
        require!(
            link == self.objective.link,
            "the earlier booster's scores are on another scale than those of the loss {:?}; keep \
             its loss",
            self.params.loss
        );
        require!(
            earlier.rounds() <= self.params.rounds,
            "the earlier booster already has {} rounds, which is more than {}",
            earlier.rounds(),
            self.params.rounds
        );
        Ok(())
    }

    pub fn first_round(&self) -> usize {
        self.earlier.map_or(0, Model::rounds)
    }

    /// The validation rows, if they are rows of the training matrix.
    pub fn held_out(&self) -> &[u32] {
        if self.other_data.is_none() { &self.validation } else { &[] }
    }

    /// Whether a histogram trainer measures the loss.
    pub fn measures_loss(&self) -> bool {
        self.params.early_stopping.is_some() || !self.validation.is_empty()
    }

    /// Runs `work` on the matrices of the training and the validation rows, in host memory.
    pub fn with_host_matrices<T>(
        &self,
        work: impl FnOnce(&Matrix, &Matrix) -> Result<T>,
    ) -> Result<T> {
        with_host_matrix(&self.data.x, |x| {
            with_host_matrix(self.other_data.map_or(x, |other| &other.x), |other| work(x, other))
        })
    }

    pub fn start(&self, control: &Control) -> Result<Start<'_>> {
        let mut training = Rows::new(self.data, &self.training, self.width)?;
        let other = self.other_data.unwrap_or(self.data);
        let validation = Some(&self.validation).filter(|numbers| !numbers.is_empty());
        let mut validation = validation.map(|own| Rows::new(other, own, self.width)).transpose()?;
        require!(
            training.weight > 0.0 && validation.as_ref().is_none_or(|rows| rows.weight > 0.0),
            "the training rows or the validation rows all have weight zero; raise \
             validation_fraction, or turn early stopping off"
        );
        let Objective { loss, link, .. } = self.objective;
        let baseline = match (self.earlier, self.start) {
            (Some(earlier), _) => earlier.baseline().to_vec(),
            (None, Some(_)) => vec![0.0; self.width],
            (None, None) => training.baseline(loss, link)?,
        };
        for rows in [Some(&mut training), validation.as_mut()].into_iter().flatten() {
            let (numbers, width) = (rows.numbers, self.width);
            match self.start {
                Some(start) => rows.add(|row, score| {
                    start[numbers[row] as usize * width + score] + baseline[score]
                }),
                None => rows.add(|_, score| baseline[score]),
            }
        }
        if let Some(earlier) = self.earlier {
            self.with_host_matrices(|x, other| {
                earlier.trees.chunks(self.width).try_for_each(|round| {
                    let round: Vec<&Tree> = round.iter().map(AsRef::as_ref).collect();
                    training.add_trees(x, &round);
                    validation.iter_mut().for_each(|rows| rows.add_trees(other, &round));
                    control.check()
                })
            })?;
        }
        let (classes, takes_infinity) =
            (self.data.classes.clone(), self.params.histogram.is_some());
        Ok(Start { sum: Sum { baseline, link, classes, takes_infinity }, training, validation })
    }
}

fn numbers_of(data: &Dataset) -> Vec<u32> {
    data.rows().map(|row| row as u32).collect()
}

/// The messages are scikit-learn's, which its users match.
fn check_target(data: &Dataset, loss: Loss) -> Result<()> {
    let kind = if data.classes.is_empty() { "regression" } else { "classification" };
    require!(loss.classifies() != data.classes.is_empty(), "the loss {loss:?} is not for {kind}");
    require!(data.outputs == 1, "a booster takes one output, not {}", data.outputs);
    let mut targets = data.rows().map(|row| data.y(row as u32, 0));
    match loss {
        Loss::Poisson => {
            require!(
                targets.clone().all(|y| y >= 0.0) && targets.any(|y| y > 0.0),
                "loss='poisson' requires non-negative y and sum(y) > 0."
            );
        }
        Loss::Gamma => {
            require!(targets.all(|y| y > 0.0), "loss='gamma' requires strictly positive y.");
        }
        Loss::Exponential => {
            require!(
                data.classes == [2],
                "loss='exponential' is only suitable for a binary classification problem, you have \
                 n_classes={}. Please use loss='log_loss' instead.",
                data.classes[0]
            );
        }
        _ => {}
    }
    Ok(())
}

fn check_validation(other: &Dataset, data: &Dataset, loss: Loss) -> Result<()> {
    let [own, wanted] = [other, data].map(|data| data.x.features());
    require!(own == wanted, "the validation rows have {own} features, not {wanted}");
    require!(
        other.outputs == 1
            && other.classes.is_empty() != loss.classifies()
            && other.classes <= data.classes,
        "the validation rows have targets of another kind, or classes that no training row has"
    );
    let mut targets = other.rows().map(|row| other.y(row as u32, 0));
    require!(
        loss != Loss::Poisson || targets.all(|y| y >= 0.0),
        "loss='poisson' requires non-negative y in the validation rows."
    );
    require!(
        loss != Loss::Gamma || targets.all(|y| y > 0.0),
        "loss='gamma' requires strictly positive y in the validation rows."
    );
    Ok(())
}
