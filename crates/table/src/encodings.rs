//! How a whole table becomes a model's features, and the form in which model files keep that.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodlot_memory::Shortage;

use crate::cell::Missing;
use crate::derived::Derived;
use crate::encoding::Encoding;
use crate::error::{Error, Result};
use crate::features::Features;

/// How a table becomes a model's features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Encodings {
    /// One for each column. Their features come first.
    pub features: Vec<Encoding>,
    /// The features that follow those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub derived: Vec<Derived>,
    /// The user's words for a missing value.
    #[serde(flatten)]
    pub missing: Missing,
    /// What parted the cells of the training table, if that was a file of text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<char>,
}

impl Encodings {
    /// For a model that was fitted on a plain array, and so keeps none.
    pub fn numbers(features: usize) -> Self {
        let (derived, missing, delimiter) = Default::default();
        Self { features: vec![Encoding::NUMBER; features], derived, missing, delimiter }
    }

    /// The number of features, with the derived ones.
    pub fn width(&self) -> usize {
        self.features.len() + self.derived.len()
    }

    /// The column that each feature comes from.
    pub fn sources(&self) -> impl Iterator<Item = usize> {
        (0..self.features.len()).chain(self.derived.iter().map(|own| own.column))
    }

    /// The name of each feature, from those of the `columns`.
    pub fn names(&self, columns: &[String]) -> Vec<String> {
        let name =
            |own: &Derived| Some(format!("{}: {}", columns.get(own.column)?, own.rule.name()));
        columns.iter().cloned().chain(self.derived.iter().filter_map(name)).collect()
    }

    /// Adds the derived features to the columns' own, as a prediction needs them.
    pub fn derive(&self, features: &mut Features) -> std::result::Result<(), Shortage> {
        features.make_room(self.derived.len())?;
        for Derived { column, rule } in &self.derived {
            features.push(*column, |_, cell| rule.apply(&self.features[*column], cell));
        }
        Ok(())
    }

    /// What a model file keeps.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self)
    }

    /// Reads and checks what the file of a model with this many `features` kept.
    pub fn from_json(json: &serde_json::Value, features: usize) -> Result<Self> {
        let damaged = |cause: &dyn fmt::Display| {
            Error::new(format!(
                "its column encodings are damaged, or from a newer release of woodlot ({cause})"
            ))
        };
        let encodings = Self::deserialize(json).map_err(|cause| damaged(&cause))?;
        let count = encodings.width();
        if count != features {
            return Err(damaged(&format_args!("there are {count} for {features} features")));
        }
        let suits = |own: &Derived| {
            encodings.features.get(own.column).is_some_and(|encoding| own.rule.suits(encoding))
        };
        if !encodings.derived.iter().all(suits) {
            return Err(damaged(&"a derived feature does not suit its column"));
        }
        match encodings.features.iter().position(|encoding| !encoding.is_sound()) {
            Some(at) => Err(damaged(&format_args!("the values of feature {at} are out of order"))),
            None => Ok(encodings),
        }
    }
}
