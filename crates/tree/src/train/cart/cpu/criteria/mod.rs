//! Each criterion's score for a cut. Its twin of the same name in kernels/cart/criteria must do the
//! same floating-point operations in the same order.

mod absolute_error;
pub mod entropy;
pub mod gini;
mod poisson;
pub mod score;
pub mod squared_error;

use super::builder::{Builder, new_builder};
use super::tallies::{Classes, Load, ManyClasses, ManySums, OneSum};
use crate::model::Criterion;
use crate::numeric::fixed::Sum;
use crate::train::cart::job::Job;
use score::{ClassScore, SumScore};

/// The builder for the job's criterion and kind of target.
pub(super) fn builder(job: &Job) -> Builder {
    match (job.params.criterion, job.data.is_binary()) {
        (Criterion::Gini, true) => new_builder::<OneSum<u64, gini::Gini>>(),
        (Criterion::Gini, _) if job.sampler.is_fractional() => on_classes::<u128, gini::Gini>(job),
        (Criterion::Gini, _) => on_classes::<u64, gini::Gini>(job),
        (Criterion::Entropy, true) => new_builder::<OneSum<u64, entropy::Entropy>>(),
        (Criterion::Entropy, _) => on_classes::<u64, entropy::Entropy>(job),
        (Criterion::SquaredError, _) => on_sums::<squared_error::SquaredError>(job),
        (Criterion::Poisson, _) => on_sums::<poisson::Poisson>(job),
        (Criterion::AbsoluteError, _) => new_builder::<absolute_error::AbsoluteError>(),
    }
}

fn on_sums<C: SumScore<u64> + SumScore<u128> + 'static>(job: &Job) -> Builder {
    match job.sampler.is_fractional() {
        false => on_sums_of::<u64, C>(job),
        true => on_sums_of::<u128, C>(job),
    }
}

fn on_sums_of<S: Sum + Load + 'static, C: SumScore<S> + 'static>(job: &Job) -> Builder {
    match job.data.outputs {
        1 => new_builder::<OneSum<S, C>>(),
        _ => new_builder::<ManySums<S, C>>(),
    }
}

fn on_classes<S: Sum + 'static, C: ClassScore<S> + 'static>(job: &Job) -> Builder {
    match job.data.outputs {
        1 => new_builder::<Classes<S, C>>(),
        _ => new_builder::<ManyClasses<S, C>>(),
    }
}
