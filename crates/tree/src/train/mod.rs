//! The trainers, each of which makes a [`Model`] from a [`Dataset`](crate::Dataset).

pub mod cart;

use std::path::Path;

use crate::error::Result;
use crate::model::Model;
use cart::params::Params;

// A file also holds its trainer's parameters, so loading starts here, where those are known.
impl Model {
    /// Reads and checks the model in `path`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with::<Params>(path.as_ref())
    }

    /// Reads and checks the model in `bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes_with::<Params>(bytes)
    }
}
