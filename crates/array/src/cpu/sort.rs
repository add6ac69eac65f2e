//! Sorts codes, or codes with their indices, by radix or with the quicksort of std and rayon.

use bytemuck::Pod;
use rayon::prelude::*;

use super::{Bits, cut, fill, share, spread, threads};
use crate::array::{Items, collected, zeros};
use crate::dtype::sealed::Number;
use crate::dtype::with_width;
use crate::engine::{Cargo, Segments, Sort, bad_offsets};
use crate::order::Order;
use crate::{Algorithm, Dtype, Result};

/// A segment this long is worth several threads.
const LONG: usize = 1 << 15;

/// The radix sort leaves a bucket this short to the quicksort.
const SHORT: usize = 256;

pub(super) fn sort<K: Bits>(sort: &Sort) -> Result<Vec<Items>> {
    let (keys, dtype) = (sort.keys.slice::<K>(), sort.keys.dtype);
    let (order, ends) = (Order::new(dtype, sort.descending), ends(&sort.segments, keys.len())?);
    if let Cargo::Nothing = sort.cargo {
        let mut sorted = Items::on_host(dtype, keys.len())?;
        let codes = sorted.slice_mut::<K>();
        fill(codes, |at| K::narrow(order.encode(keys[at].to_u64())));
        sort_segments(codes, &ends, sort, K::to_u64)?;
        spread(codes.chunks_mut(share(keys.len())), |part| {
            part.iter_mut().for_each(|code| *code = K::narrow(order.decode(code.to_u64())));
        });
        return Ok(vec![sorted]);
    }

    sort_pairs(sort, &ends, &|at| order.encode_tied(keys[at].to_u64()))
}

/// Sorts each index with its `code`, which makes any sort stable.
fn sort_pairs(
    sort: &Sort,
    ends: &[usize],
    code: &(dyn Fn(usize) -> u64 + Sync),
) -> Result<Vec<Items>> {
    let keys = &sort.keys;
    if keys.dtype.size() <= 4 && u32::try_from(keys.len).is_ok() {
        let mut pairs = zeros::<u64>(keys.len)?;
        fill(&mut pairs, |at| code(at) << 32 | at as u64);
        sort_segments(&mut pairs, ends, sort, |pair| pair >> 32)?;
        results(sort, |at| pairs[at] as u32 as usize)
    } else {
        let mut pairs = zeros::<[u64; 2]>(keys.len)?;
        fill(&mut pairs, |at| [code(at), at as u64]);
        sort_segments(&mut pairs, ends, sort, |pair| pair[0])?;
        results(sort, |at| pairs[at][1] as usize)
    }
}

/// Where each segment starts, and where the last one ends.
fn ends(segments: &Segments, len: usize) -> Result<Vec<usize>> {
    let ends: Vec<_> = match segments {
        Segments::Rows(row) => return collected((0..len + 1).step_by(*row)),
        Segments::Offsets(offsets) => with_width!(offsets.dtype, T => {
            collected(offsets.slice::<T>().iter().map(|offset| offset.to_u64() as usize))?
        }),
    };
    let is_wrong = |&at: &usize| {
        let allowed = if at == 0 { 0..=0 } else { ends[at - 1]..=len };
        !allowed.contains(&ends[at]) || (at == ends.len() - 1 && ends[at] != len)
    };
    (0..ends.len()).find(is_wrong).map_or(Ok(()), |at| Err(bad_offsets(at, len)))?;
    Ok(ends)
}

/// The results of a sort with cargo, given the index that each place takes its item from.
fn results(sort: &Sort, origin: impl Fn(usize) -> usize + Sync) -> Result<Vec<Items>> {
    let gather = |items: &Items| {
        let mut moved = Items::on_host(items.dtype, items.len)?;
        with_width!(items.dtype, T => {
            let items = items.slice::<T>();
            fill(moved.slice_mut(), |at| items[origin(at)]);
        });
        Result::<_>::Ok(moved)
    };
    if let Cargo::Values(values) = &sort.cargo {
        return Ok(vec![gather(&sort.keys)?, gather(values)?]);
    }
    let row = if let Segments::Rows(row) = sort.segments { row } else { sort.keys.len };
    let mut indices = Items::on_host(Dtype::I64, sort.keys.len)?;
    fill(indices.slice_mut(), |at| (origin(at) % row) as i64);
    Ok(vec![indices])
}

fn sort_segments<T: Pod + Ord + Send + Sync>(
    items: &mut [T],
    ends: &[usize],
    sort: &Sort,
    code: impl Fn(T) -> u64 + Copy + Sync,
) -> Result<()> {
    let bits = sort.keys.dtype.bits();
    // A thread takes a batch of segments, and keeps one spare buffer for them.
    let batch = ends.len().div_ceil(8 * threads());
    let batches =
        || (0..ends.len() - 1).step_by(batch).map(|at| &ends[at..ends.len().min(at + batch + 1)]);
    let parts = cut(items, batches().map(|ends| ends[ends.len() - 1] - ends[0]));
    let done = spread(parts.zip(batches()), |(part, ends)| {
        let mut spare = Vec::new();
        for segment in cut(part, ends.windows(2).map(|pair| pair[1] - pair[0])) {
            let len = segment.len();
            let by_radix = match sort.algorithm {
                Algorithm::Auto => len >= LONG || bits <= 16,
                algorithm => algorithm == Algorithm::Radix,
            };
            if by_radix && len > SHORT {
                if spare.len() < len {
                    spare = zeros(len)?;
                }
                radix(segment, &mut spare[..len], false, bits, code);
            } else if len >= LONG && threads() > 1 {
                segment.par_sort_unstable();
            } else {
                segment.sort_unstable();
            }
        }
        Ok(())
    });
    done.into_iter().collect()
}

/// A stable sort by the low `bits` of the codes, top byte first. It ends in `spare` if `across`.
fn radix<T: Pod + Ord + Send + Sync>(
    items: &mut [T],
    spare: &mut [T],
    across: bool,
    bits: u32,
    code: impl Fn(T) -> u64 + Copy + Sync,
) {
    if bits == 0 || items.len() <= SHORT {
        if bits > 0 {
            items.sort_unstable();
        }
        if across {
            spare.copy_from_slice(items);
        }
        return;
    }
    let (len, shift) = (items.len(), bits - 8);
    let digit = |item: T| usize::from((code(item) >> shift) as u8);
    let share = share(len).max(LONG);
    let counts = spread(items.chunks(share), |part| {
        let mut counts = [0; 256];
        part.iter().for_each(|&item| counts[digit(item)] += 1);
        counts
    });
    let totals: [usize; 256] = std::array::from_fn(|d| counts.iter().map(|part| part[d]).sum());
    if totals.contains(&len) {
        return radix(items, spare, across, shift, code);
    }

    // Each part of the items has its own stretch of each bucket.
    let mut places: Vec<_> = counts.iter().map(|_| Vec::with_capacity(256)).collect();
    let lengths = (0..256).flat_map(|digit| counts.iter().map(move |part| part[digit]));
    for (at, stretch) in cut(spare, lengths).enumerate() {
        places[at % counts.len()].push(stretch.iter_mut());
    }
    spread(items.chunks(share).zip(places), |(part, mut places)| {
        for &item in part {
            *places[digit(item)].next().expect("it was counted") = item;
        }
    });
    let buckets = cut(spare, totals.into_iter()).zip(cut(items, totals.into_iter()));
    let descend = |(bucket, spare)| radix(bucket, spare, !across, shift, code);
    if len >= LONG { drop(spread(buckets, descend)) } else { buckets.for_each(descend) }
}
