//! A fitted model: its nodes, what can be read from them, and its file. Nothing here knows how a model
//! is trained.

mod costs;
mod criterion;
mod ensemble;
mod file;
mod metadata;
mod narrow;
mod node;
mod pruning;
mod schema;
mod stats;
mod sum;
mod table;
mod tree;
mod validate;

pub use criterion::Criterion;
pub use ensemble::Model;
pub use metadata::Metadata;
pub(crate) use metadata::Training;
pub(crate) use node::Node;
pub use pruning::PruningPath;
pub(crate) use schema::Schema;
pub(crate) use stats::{Channel, NodeStats, TOLERANCE};
pub use sum::Link;
pub(crate) use sum::Sum;
pub use table::TreeTable;
pub(crate) use tree::Tree;
