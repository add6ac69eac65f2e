//! Gradient boosting. Each round fits one tree for each score to the gradients of a `loss`, and adds
//! it to that score.
//!
//! `fit` checks a `job` and hands a trainer to the loop in `rounds`. The `histogram` trainers, one
//! for each device, cut between bins. The `exact` one has CART grow its trees.

mod exact;
pub mod fit;
mod histogram;
pub mod job;
mod loss;
pub mod params;
mod quantile;
pub mod record;
mod rounds;
mod rows;
pub mod sample;
