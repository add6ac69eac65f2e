//! Sums. Floats are added in the order of `kernels/sum.cuh` and `kernels/cumsum.cuh`.

use super::parallel::{chunk_len, for_each_part, map_chunks};
use crate::array::Items;
use crate::dtype::with_integer;
use crate::engine::{CUMSUM_GROUP, SUM_STEPS, SUM_THREADS, cumsum_run};
use crate::{Dtype, Element, Result};

/// Adds neighbours, then neighbouring pairs, and so on, as a team's `reduce` does.
fn pairwise_sum(values: &[f64]) -> f64 {
    match values {
        [a, b] => a + b,
        _ => pairwise_sum(&values[..values.len() / 2]) + pairwise_sum(&values[values.len() / 2..]),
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
    let totals = map_chunks(items, SUM_THREADS * SUM_STEPS * vector, |_, span| {
        let mut sums = [0.0; SUM_THREADS];
        for step in span.chunks(SUM_THREADS * vector) {
            for (sum, items) in sums.iter_mut().zip(step.chunks(vector)) {
                items.iter().for_each(|item| *sum += item.to_f64());
            }
        }
        pairwise_sum(&sums)
    });
    match totals[..] {
        [] => 0.0,
        [total] => total,
        _ => float_sum(&totals),
    }
}

fn chunk_sums<T: Element>(items: &[T]) -> Vec<u64> {
    map_chunks(items, chunk_len(items.len()), |_, chunk| wrapping_sum(chunk))
}

pub(super) fn sum(items: &Items) -> Result<Items> {
    let integer = || wrapping_sum(&with_integer!(items.dtype, T => chunk_sums::<T>(items.slice())));
    match items.dtype.of_sum() {
        Dtype::F32 => Items::of(&[float_sum::<f32>(items.slice()) as f32]),
        Dtype::F64 => Items::of(&[float_sum::<f64>(items.slice())]),
        Dtype::I64 => Items::of(&[integer() as i64]),
        _ => Items::of(&[integer()]),
    }
}

pub(super) fn cumsum(items: &Items) -> Result<Items> {
    let mut sums = Items::on_host(items.dtype.of_sum(), items.len)?;
    match items.dtype {
        Dtype::F32 => float_cumsum(items.slice(), sums.slice_mut(), |sum| sum as f32),
        Dtype::F64 => float_cumsum(items.slice(), sums.slice_mut(), |sum| sum),
        dtype => with_integer!(dtype, T => integer_cumsum::<T>(items.slice(), sums.slice_mut())),
    }
    Ok(sums)
}

fn integer_cumsum<T: Element>(items: &[T], sums: &mut [u64]) {
    let (size, totals) = (chunk_len(items.len()), chunk_sums(items));
    for_each_part(&mut sums.chunks_mut(size), &|number, sums| {
        let mut sum = wrapping_sum(&totals[..number]);
        for (item, place) in items[number * size..].iter().zip(sums) {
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

fn float_cumsum<T: Element>(items: &[T], sums: &mut [T], round: impl Fn(f64) -> T + Sync) {
    let run = cumsum_run(size_of::<T>());
    let tile = run * SUM_THREADS;
    let totals = map_chunks(items, tile, |_, tile| scan_runs(tile).1);
    let (mut carries, mut groups) = (Vec::new(), -0.0);
    for group in totals.chunks(CUMSUM_GROUP) {
        let mut earlier = [-0.0; CUMSUM_GROUP];
        for (at, &total) in group.iter().enumerate() {
            carries.push(groups + pairwise_sum(&earlier));
            earlier[at] = total;
        }
        groups = carries[carries.len() - 1] + group[group.len() - 1];
    }
    for_each_part(&mut sums.chunks_mut(tile), &|number, sums| {
        let (items, carry) = (&items[number * tile..][..sums.len()], carries[number]);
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
