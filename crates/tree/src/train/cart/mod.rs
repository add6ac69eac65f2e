//! CART trees and forests. `fit` checks a `job` and gives it to the `cpu` or the `gpu` builder. Both
//! leave the last steps to `finish`.

mod categories;
pub(crate) mod cpu;
mod finish;
pub mod fit;
mod forest;
mod gpu;
pub mod job;
pub mod params;
mod part;
mod sample;
pub mod size_estimate;
