//! Sums. Floats are added in the order of `kernels/sum.cuh` and `kernels/cumsum.cuh`.

use super::{share, spread};
use crate::array::Items;
use crate::engine::{CUMSUM_GROUP, SUM_STEPS, SUM_THREADS, cumsum_run};
use crate::{Dtype, Element, Result};

/// Adds neighbours, then neighbouring pairs, and so on, as a team's `reduce` does.
fn tree(values: &[f64]) -> f64 {
    match values {
        [a, b] => a + b,
        _ => tree(&values[..values.len() / 2]) + tree(&values[values.len() / 2..]),
    }
}

/// The sum before each of a power of two of values, and their total, as a warp's `scan` does.
fn scan(values: &mut [f64]) -> f64 {
    if let [value] = values {
        return std::mem::replace(value, -0.0);
    }
    let (low, high) = values.split_at_mut(values.len() / 2);
    let totals = (scan(low), scan(high));
    high.iter_mut().for_each(|before| *before += totals.0);
    totals.0 + totals.1
}

fn wrapping_sum<T: Element>(items: &[T]) -> u64 {
    items.iter().fold(0, |sum, item| sum.wrapping_add(item.to_u64()))
}

fn float_sum<T: Element>(items: &[T]) -> f64 {
    let vector = 16 / size_of::<T>();
    let totals = spread(items.chunks(SUM_THREADS * SUM_STEPS * vector), |span| {
        let mut sums = [0.0; SUM_THREADS];
        for step in span.chunks(SUM_THREADS * vector) {
            for (sum, items) in sums.iter_mut().zip(step.chunks(vector)) {
                items.iter().for_each(|item| *sum += item.to_f64());
            }
        }
        tree(&sums)
    });
    match totals[..] {
        [] => 0.0,
        [total] => total,
        _ => float_sum(&totals),
    }
}

pub(super) fn sum<T: Element>(items: &[T]) -> Result<Items> {
    let integer = || wrapping_sum(&spread(items.chunks(share(items.len())), wrapping_sum));
    match T::DTYPE.of_sum() {
        Dtype::F32 => Items::of(&[float_sum(items) as f32]),
        Dtype::F64 => Items::of(&[float_sum(items)]),
        Dtype::I64 => Items::of(&[integer() as i64]),
        _ => Items::of(&[integer()]),
    }
}

pub(super) fn cumsum<T: Element>(items: &[T]) -> Result<Items> {
    let mut sums = Items::on_host(T::DTYPE.of_sum(), items.len())?;
    match sums.dtype {
        Dtype::F32 => float_cumsum(items, sums.slice_mut(), |sum| sum as f32),
        Dtype::F64 => float_cumsum(items, sums.slice_mut(), |sum| sum),
        _ => integer_cumsum(items, sums.slice_mut()),
    }
    Ok(sums)
}

fn integer_cumsum<T: Element>(items: &[T], sums: &mut [u64]) {
    let share = share(items.len());
    let totals = spread(items.chunks(share), wrapping_sum);
    spread(items.chunks(share).zip(sums.chunks_mut(share)).enumerate(), |(part, (items, sums))| {
        let mut sum = wrapping_sum(&totals[..part]);
        for (item, place) in items.iter().zip(sums) {
            sum = sum.wrapping_add(item.to_u64());
            *place = sum;
        }
    });
}

/// The sum before each thread's run of a tile, and the tile's total.
fn scan_runs<T: Element>(tile: &[T]) -> ([f64; SUM_THREADS], f64) {
    let mut runs = [-0.0; SUM_THREADS];
    for (sum, run) in runs.iter_mut().zip(tile.chunks(cumsum_run(size_of::<T>()))) {
        run.iter().for_each(|item| *sum += item.to_f64());
    }
    let mut warps: [f64; SUM_THREADS / 32] =
        std::array::from_fn(|w| scan(&mut runs[w * 32..][..32]));
    let total = scan(&mut warps);
    runs.iter_mut().enumerate().for_each(|(thread, before)| *before += warps[thread / 32]);
    (runs, total)
}

fn float_cumsum<T: Element, S: Send>(items: &[T], sums: &mut [S], round: impl Fn(f64) -> S + Sync) {
    let run = cumsum_run(size_of::<T>());
    let tile = run * SUM_THREADS;
    let totals = spread(items.chunks(tile), |tile| scan_runs(tile).1);
    let (mut carries, mut groups) = (Vec::new(), -0.0);
    for group in totals.chunks(CUMSUM_GROUP) {
        let mut earlier = [-0.0; CUMSUM_GROUP];
        for (at, &total) in group.iter().enumerate() {
            carries.push(groups + tree(&earlier));
            earlier[at] = total;
        }
        groups = carries[carries.len() - 1] + group[group.len() - 1];
    }
    spread(items.chunks(tile).zip(sums.chunks_mut(tile)).zip(carries), |((items, sums), carry)| {
        let runs = items.chunks(run).zip(sums.chunks_mut(run));
        for ((items, sums), before) in runs.zip(scan_runs(items).0) {
            let mut sum = carry + before;
            for (item, place) in items.iter().zip(sums) {
                sum += item.to_f64();
                *place = round(sum);
            }
        }
    });
}
