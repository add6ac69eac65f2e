//! Operations that keep some of the items.

use crate::array::Items;
use crate::error::require;
use crate::place::{Cost, run};
use crate::{Array, Dtype, Options, Result, View};

/// The `k` largest items of an array with one axis, largest first, and their `i64` indices. NaN
/// counts as largest, and of equal items the earlier comes first.
pub fn topk(a: &View, k: usize, options: &Options) -> Result<(Array, Array)> {
    require!(a.shape.len() == 1, "topk takes an array with one axis, not shape {:?}", a.shape);
    require!(k <= a.len(), "k is {k}, and the array has only {} items", a.len());
    let nanoseconds = 2.5 + 30.0 * k as f64 / a.len().max(1) as f64;
    let cost = Cost { nanoseconds, bytes_out: k * (a.dtype.size() + 8) };
    let found = run(&[a], cost, options, |side| {
        let found = match k {
            0 => [Items::on_host(a.dtype, 0)?, Items::on_host(Dtype::I64, 0)?],
            _ => side.engine.topk(&side.fetch(a)?, k)?,
        };
        Ok(found.map(|items| Array { items, shape: vec![k] }))
    });
    found.map(Into::into)
}

/// The items of `a` whose byte in `mask` is not zero, in C order. Both have the same shape.
pub fn compress(mask: &View, a: &View, options: &Options) -> Result<Array> {
    require!(mask.dtype.size() == 1, "a mask holds booleans or bytes, not {}", mask.dtype);
    let (shape, other) = (&a.shape, &mask.shape);
    require!(shape == other, "the mask must have the array's shape, {shape:?}, not {other:?}");
    let cost = Cost { nanoseconds: 1.3, bytes_out: a.len() * a.dtype.size() / 2 };
    let [kept] = run(&[a, mask], cost, options, |side| {
        let items = side.engine.compress(&side.fetch(mask)?, &side.fetch(a)?)?;
        Ok([Array { shape: vec![items.len], items }])
    })?;
    Ok(kept)
}
