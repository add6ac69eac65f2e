//! The trainers, each of which makes a [`Model`] from a [`Dataset`](crate::Dataset).

pub mod boost;
pub mod cart;

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use crate::error::Result;
use crate::model::{Model, Training};
use boost::record::Record;
use cart::params::Params;

fn read_training(json: &str, is_booster: bool) -> serde_json::Result<Arc<dyn Training>> {
    Ok(match is_booster {
        true => Arc::new(serde_json::from_str::<Record>(json)?),
        false => Arc::new(serde_json::from_str::<Params>(json)?),
    })
}

// A model also holds its trainer's parameters, so what needs them is here, where those are known.
impl Model {
    /// Reads and checks the model in `path`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path.as_ref(), read_training)
    }

    /// Reads and checks the model in `bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes_with(bytes, read_training)
    }

    /// The parameters that it was grown with. For a booster they are those of its trees, and
    /// [`Model::boost_params`] has the rest.
    pub fn params(&self) -> &Params {
        match self.boost_params() {
            Some(params) => &params.tree,
            None => (&*self.training as &dyn Any).downcast_ref().expect("there are two trainers"),
        }
    }

    /// One tree as a model of its own, with no metadata. Its nodes are shared, not copied.
    pub fn tree(&self, index: usize) -> Result<Model> {
        let tree = self.tree_at(index)?.clone();
        let params = Params { seed: tree.seed, forest: None, ..self.params().clone() };
        Ok(Self::new(self.schema.clone(), Arc::new(params), vec![tree]))
    }
}
