//! What a booster keeps of its training, and taking a booster apart into its rounds.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::params::BoostParams;
use crate::error::{Result, require};
use crate::model::{Model, Schema, Sum, Training};

/// A booster's mean loss before its first round, and after each. A list is empty if it was not
/// measured, and shorter if only later fits measured it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// On the training rows. Histogram boosters measure it only for early stopping or beside
    /// validation rows. Exact ones measure it on the rows that the round drew.
    pub training: Vec<f64>,
    /// On the validation rows.
    pub validation: Vec<f64>,
    /// On the rows that an exact booster's round did not draw.
    pub out_of_bag: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    pub params: BoostParams,
    pub history: History,
}

impl Training for Record {
    fn to_json(&self) -> serde_json::Result<Box<RawValue>> {
        to_raw_value(self)
    }

    fn suits(&self, schema: &Schema) -> bool {
        self.params.tree.suits(schema) && self.params.tree.forest.is_none()
    }
}

impl BoostParams {
    /// Whether, on the same data, the booster of `other` is the first rounds of this one's.
    pub fn contains(&self, other: &Self) -> bool {
        other.rounds <= self.rounds && *self == Self { rounds: self.rounds, ..other.clone() }
    }
}

impl Model {
    fn record(&self) -> Option<&Record> {
        (&*self.training as &dyn Any).downcast_ref()
    }

    /// The parameters that it was trained with, if it is a booster.
    pub fn boost_params(&self) -> Option<&BoostParams> {
        self.record().map(|record| &record.params)
    }

    /// How its loss fell, if it is a booster.
    pub fn history(&self) -> Option<&History> {
        self.record().map(|record| &record.history)
    }

    /// The rounds that a booster has; 0 for other models.
    pub fn rounds(&self) -> usize {
        self.trees().checked_div(self.baseline().len()).unwrap_or(0)
    }

    /// A booster of these rounds only, with no history or metadata. Its baseline is zero unless
    /// they start at the first, so the scores of consecutive parts add up to those of the whole.
    pub fn with_rounds(&self, rounds: Range<usize>) -> Result<Model> {
        let sum = self.booster_sum()?;
        require!(
            !rounds.is_empty() && rounds.end <= self.rounds(),
            "there are no rounds {rounds:?} among {}",
            self.rounds()
        );
        let params = self.boost_params().expect("a model with a sum has a record").clone();
        let record = Arc::new(Record { params, history: History::default() });
        let trees = self.trees[rounds.start * sum.scores()..rounds.end * sum.scores()].to_vec();
        let baseline = sum.baseline.iter().map(|&own| if rounds.start == 0 { own } else { 0.0 });
        let sum = Some(Sum { baseline: baseline.collect(), ..sum.clone() });
        Ok(Self { sum, ..Self::new(self.schema.clone(), record, trees) })
    }

    /// The booster that `params` would train on the same data, if this one's
    /// [contain](BoostParams::contains) them. It has no metadata.
    pub fn boosted_part(&self, params: &BoostParams) -> Result<Option<Model>> {
        params.check()?;
        let Some(record) = self.record().filter(|own| own.params.contains(params)) else {
            return Ok(None);
        };
        let (rounds, mut history) = (params.rounds.min(self.rounds()), record.history.clone());
        for losses in [&mut history.training, &mut history.validation, &mut history.out_of_bag] {
            losses.truncate(losses.len().saturating_sub(self.rounds() - rounds));
        }
        let training = Arc::new(Record { params: params.clone(), history });
        Ok(Some(Self { training, ..self.with_rounds(0..rounds)? }))
    }

    /// A booster's tree divided by a learning `rate`, as scikit-learn keeps it.
    #[doc(hidden)]
    pub fn unshrunk_tree(&self, index: usize, rate: f64) -> Result<Model> {
        let mut model = self.tree(index)?;
        let tree = Arc::make_mut(&mut model.trees[0]);
        let leaves = tree.nodes.iter_mut().chain(&mut tree.as_leaves).filter(|node| node.is_leaf());
        leaves.filter(|_| rate > 0.0).for_each(|leaf| leaf.value /= rate);
        Ok(model)
    }
}
