//! A matrix and its ranks in a GPU's memory.

pub mod args;
pub mod by_row;
pub mod matrix;
pub mod ranks;
