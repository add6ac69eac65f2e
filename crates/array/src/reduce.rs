//! Sums and extremes. Each takes all the items, in C order.

use crate::error::require;
use crate::place::{Cost, run};
use crate::{Array, Options, Result, View};

/// The sum, as an array with no axes. Integers give `i64` or `u64`, and wrap round.
///
/// Floats are added as `f64` in an order that the length and the type fix, and keep their type.
/// Before that last rounding, the error is under 2^-45 of the sum of the magnitudes.
pub fn sum(a: &View, options: &Options) -> Result<Array> {
    let [total] = run(&[a], Cost { nanoseconds: 0.2, bytes_out: 0 }, options, |side| {
        Ok([Array { items: side.engine.sum(&side.fetch(a)?)?, shape: Vec::new() }])
    })?;
    Ok(total)
}

/// The sum up to and including each item, along one axis, with the types of [`sum`].
///
/// For floats the error before the last rounding is under (128 + len / 2^19) x 2^-53 of the sum of
/// the magnitudes so far.
pub fn cumsum(a: &View, options: &Options) -> Result<Array> {
    let cost = Cost { nanoseconds: 1.0, bytes_out: a.len() * a.dtype.of_sum().size() };
    let [sums] = run(&[a], cost, options, |side| {
        Ok([Array { items: side.engine.cumsum(&side.fetch(a)?)?, shape: vec![a.len()] }])
    })?;
    Ok(sums)
}

/// The item at [`argmin`], as an array with no axes.
pub fn min(a: &View, options: &Options) -> Result<Array> {
    extreme(a, false, options).map(|[value, _]| value)
}

/// The item at [`argmax`], as an array with no axes.
pub fn max(a: &View, options: &Options) -> Result<Array> {
    extreme(a, true, options).map(|[value, _]| value)
}

/// The `i64` index of the first NaN, or else of the first least item, as an array with no axes.
pub fn argmin(a: &View, options: &Options) -> Result<Array> {
    extreme(a, false, options).map(|[_, index]| index)
}

/// The `i64` index of the first NaN, or else of the first greatest item, as an array with no axes.
pub fn argmax(a: &View, options: &Options) -> Result<Array> {
    extreme(a, true, options).map(|[_, index]| index)
}

fn extreme(a: &View, greatest: bool, options: &Options) -> Result<[Array; 2]> {
    require!(a.len() > 0, "an empty array has no least or greatest item");
    run(&[a], Cost { nanoseconds: 0.2, bytes_out: 0 }, options, |side| {
        let found = side.engine.extreme(&side.fetch(a)?, greatest)?;
        Ok(found.map(|items| Array { items, shape: Vec::new() }))
    })
}
