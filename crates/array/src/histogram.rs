//! Histograms, with NumPy's edges.

use crate::array::{Items, collected, zeros};
use crate::dtype::sealed::Number;
use crate::dtype::with_type;
use crate::error::require;
use crate::place::{Cost, Side, run};
use crate::{Array, Dtype, Options, Result, View};

const MAX_BINS: usize = 1 << 30;

/// The bins of a histogram. Each holds its lower edge, and the last also its upper one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Bins<'a> {
    /// This many of equal width, from the least item to the greatest.
    Count(usize),
    /// This many of equal width, from the first number to the second.
    Between(usize, f64, f64),
    /// Those between these edges, which never fall.
    Edges(&'a [f64]),
}

/// The `i64` count of the items in each bin, and the edges. Items are compared as `f64`, and those
/// in no bin are left out. The edges are `f64`, except those of equal bins for `f32` items.
pub fn histogram(a: &View, bins: Bins, options: &Options) -> Result<(Array, Array)> {
    let count = match bins {
        Bins::Count(count) | Bins::Between(count, ..) => count,
        Bins::Edges(edges) => edges.len().saturating_sub(1),
    };
    require!((1..=MAX_BINS).contains(&count), "a histogram has 1 to 2^30 bins, not {count}");
    let narrow = a.dtype == Dtype::F32 && !matches!(bins, Bins::Edges(_));
    let found = run(&[a], Cost { nanoseconds: 4.7, bytes_out: 16 * count }, options, |side| {
        let items = side.fetch(a)?;
        let mut edges = match bins {
            Bins::Count(_) if items.len == 0 => even_edges(count, 0.0, 1.0, false)?,
            Bins::Count(_) => even_edges(
                count,
                extreme_value(side, &items, false)?,
                extreme_value(side, &items, true)?,
                narrow,
            )?,
            Bins::Between(_, low, high) => even_edges(count, low, high, false)?,
            Bins::Edges(edges) => collected(edges.iter().copied())?,
        };
        let returned = if narrow {
            edges.iter_mut().for_each(|edge| *edge = f64::from(*edge as f32));
            Items::of(&collected(edges.iter().map(|&edge| edge as f32))?)?
        } else {
            Items::of(&edges)?
        };
        if let Bins::Edges(_) = bins {
            require!(edges.is_sorted(), "a histogram's edges must never fall, or be NaN");
        } else {
            let rising = edges.is_sorted_by(|a, b| a < b);
            require!(rising, "the range cannot be cut into {count} bins that have a width");
        }
        let counts = side.engine.histogram(&items, &edges)?;
        Ok([counts, returned].map(|items| Array { shape: vec![items.len], items }))
    });
    found.map(Into::into)
}

fn extreme_value(side: &Side, items: &Items, greatest: bool) -> Result<f64> {
    let [value, _] = side.engine.extreme(items, greatest)?;
    let value = value.moved(None)?;
    Ok(with_type!(value.dtype, T => value.slice::<T>()[0].to_f64()))
}

/// NumPy's `linspace`, with every step rounded to `f32` if `narrow`.
fn even_edges(count: usize, low: f64, high: f64, narrow: bool) -> Result<Vec<f64>> {
    require!(
        low.is_finite() && high.is_finite() && low <= high,
        "a histogram's range must be finite and must not fall, and it is {low} to {high}"
    );
    let round = |x: f64| if narrow { f64::from(x as f32) } else { x };
    let (low, high) = if low == high { (round(low - 0.5), round(high + 0.5)) } else { (low, high) };
    let step = round(round(high - low) / round(count as f64));
    let mut edges = zeros(count + 1)?;
    for (at, edge) in edges.iter_mut().enumerate() {
        *edge = if at == count { high } else { round(round(round(at as f64) * step) + low) };
    }
    Ok(edges)
}
