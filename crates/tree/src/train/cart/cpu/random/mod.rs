//! The search of an extra-tree, which tries one random threshold for each feature.
//!
//! That needs no order of the rows. So `unranked` reads the matrix itself, eight features at a time.
//! Only sparse matrices, categories and wide features are `ranked` first.

mod ranked;
mod sides;
mod unranked;

pub(super) use unranked::{RandomCuts, Scratch};
