//! Each criterion's score for a cut. Its twin of the same name in kernels/cart/criteria must do the
//! same floating-point operations in the same order.

mod absolute_error;
pub mod entropy;
pub mod gini;
mod poisson;
pub mod score;
pub mod squared_error;

use super::builder::{Builder, new_builder};
use super::tallies::{Classes, Many, OneOutput, OneSum};
use crate::model::Criterion;
use crate::train::cart::job::Job;
use score::SumScore;

/// The builder for the job's criterion and kind of target.
pub(super) fn builder(job: &Job) -> Builder {
    match (job.params.criterion, job.data.is_binary()) {
        (Criterion::Gini, true) => new_builder::<OneSum<u64, gini::Gini>>(),
        (Criterion::Gini, _) if job.sampler.is_fractional() => {
            by_output::<Classes<u128, gini::Gini>>(job)
        }
        (Criterion::Gini, _) => by_output::<Classes<u64, gini::Gini>>(job),
        (Criterion::Entropy, true) => new_builder::<OneSum<u64, entropy::Entropy>>(),
        (Criterion::Entropy, _) => by_output::<Classes<u64, entropy::Entropy>>(job),
        (Criterion::SquaredError, _) => on_sums::<squared_error::SquaredError>(job),
        (Criterion::Poisson, _) => on_sums::<poisson::Poisson>(job),
        (Criterion::AbsoluteError, _) => new_builder::<absolute_error::AbsoluteError>(),
    }
}

fn on_sums<C: SumScore<u64> + SumScore<u128> + 'static>(job: &Job) -> Builder {
    match job.sampler.is_fractional() {
        false => by_output::<OneSum<u64, C>>(job),
        true => by_output::<OneSum<u128, C>>(job),
    }
}

fn by_output<T: OneOutput + 'static>(job: &Job) -> Builder {
    if job.data.outputs == 1 { new_builder::<T>() } else { new_builder::<Many<T>>() }
}
