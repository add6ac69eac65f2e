//! The search of an extra-tree, which tries one random threshold for each feature.
//!
//! That needs no order of the rows. So `unranked` reads the matrix itself, eight features at a time.
//! Sparse matrices, categories and wide features are searched a column at a time, in `ranked`.

mod ranked;
mod sides;
mod unranked;

pub(super) use unranked::{RandomCuts, Scratch};
