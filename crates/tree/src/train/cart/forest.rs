//! What depends on the parameters of a tree or forest: saving them, and joining forests.

use std::sync::Arc;

use serde_json::value::{RawValue, to_raw_value};

use super::params::Params;
use crate::error::{Result, require};
use crate::model::{Metadata, Model, Schema, Training};

impl Training for Params {
    fn to_json(&self) -> serde_json::Result<Box<RawValue>> {
        to_raw_value(self)
    }

    fn suits(&self, schema: &Schema) -> bool {
        self.criterion.classifies() == schema.classifies()
    }
}

impl Model {
    /// The trees of all `parts`, in order, with the parameters and metadata of the last. They must
    /// be forests that draw their rows in the same way.
    pub fn joined(parts: &[&Model]) -> Result<Model> {
        require!(!parts.is_empty(), "there are no models to join");
        let sampling =
            |part: &Model| part.params().forest.as_ref().map(|f| (f.bootstrap, f.max_samples));
        require!(
            sampling(parts[0]).is_some()
                && parts.iter().all(|part| sampling(part) == sampling(parts[0])),
            "only forests with the same bootstrap and max_samples can be joined"
        );
        parts[parts.len() - 1].with_trees_of(parts)
    }

    /// The trees of all `parts`, in order, with the parameters and metadata of this model.
    #[doc(hidden)]
    pub fn with_trees_of(&self, parts: &[&Model]) -> Result<Model> {
        require!(!parts.is_empty(), "a model needs at least one tree");
        for part in parts {
            require!(part.sum.is_none() && self.sum.is_none(), "boosters cannot be joined");
            require!(
                part.schema == self.schema,
                "cannot join models of different features, outputs or classes: {:?} and {:?}",
                part.schema,
                self.schema
            );
        }
        let trees: Vec<_> = parts.iter().flat_map(|part| part.trees.iter().cloned()).collect();
        let mut params = self.params().clone();
        if let Some(forest) = &mut params.forest {
            forest.trees = trees.len();
            forest.first_tree =
                parts[0].params().forest.as_ref().map_or(0, |first| first.first_tree);
        }
        let joined = Self::new(self.schema.clone(), Arc::new(params), trees);
        let mut metadata = self.metadata.clone();
        metadata.sections.retain(|name, _| {
            ![Metadata::QUANTILES, Metadata::IMPORTANCES].contains(&name.as_str())
        });
        Ok(Self { metadata, ..joined })
    }
}
