//! What a fit learns from: a matrix, its targets and weights, and the ranks of its cells.

pub mod bootstrap;
pub mod class_weights;
pub mod cpu;
pub mod dataset;
pub mod dense;
pub mod entry;
pub mod gpu;
pub mod limits;
pub mod matrix;
pub mod ranked;
pub mod sparse;
pub mod transpose;
pub mod wide;
