//! Sorts codes, or codes with their indices, by radix or with the quicksort of std and rayon.

use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::Pod;
use rayon::prelude::*;

use super::parallel::{chunk_len, fill, for_each_part, map_chunks, split, threads};
use crate::array::{Items, collected, zeros};
use crate::dtype::sealed::Number;
use crate::dtype::{Bits, with_width};
use crate::engine::{Payload, Segments, Sort, bad_offsets};
use crate::order::Order;
use crate::{Algorithm, Dtype, Result};

/// A segment this long is worth several threads.
const LONG: usize = 1 << 15;

/// The radix sort leaves a bucket this short to the quicksort.
const SHORT: usize = 256;

pub(super) fn sort<K: Bits>(sort: &Sort) -> Result<Vec<Items>> {
    let (keys, dtype) = (sort.keys.slice::<K>(), sort.keys.dtype);
    let (order, ends) = (Order::new(dtype, sort.descending), ends(&sort.segments, keys.len())?);
    if let Payload::Nothing = sort.payload {
        let mut sorted = Items::on_host(dtype, keys.len())?;
        let codes = sorted.slice_mut::<K>();
        fill(codes, |at| K::narrow(order.encode(keys[at].to_u64())));
        sort_segments(codes, &ends, sort, 0, K::to_u64)?;
        for_each_part(&mut codes.chunks_mut(chunk_len(keys.len())), &|_, chunk| {
            chunk.iter_mut().for_each(|code| *code = K::narrow(order.decode(code.to_u64())));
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
        sort_segments(&mut pairs, ends, sort, 32, u64::to_u64)?;
        results(sort, |at| pairs[at] as u32 as usize)
    } else {
        let mut pairs = zeros::<[u64; 2]>(keys.len)?;
        fill(&mut pairs, |at| [code(at), at as u64]);
        sort_segments(&mut pairs, ends, sort, 0, |pair| pair[0])?;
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

/// The results of a sort with a payload, given the index that each place takes its item from.
fn results(sort: &Sort, origin: impl Fn(usize) -> usize + Sync) -> Result<Vec<Items>> {
    let gather = |items: &Items| {
        let mut moved = Items::on_host(items.dtype, items.len)?;
        with_width!(items.dtype, T => {
            let items = items.slice::<T>();
            fill(moved.slice_mut(), |at| items[origin(at)]);
        });
        Result::<_>::Ok(moved)
    };
    if let Payload::Values(values) = &sort.payload {
        return Ok(vec![gather(&sort.keys)?, gather(values)?]);
    }
    let row = if let Segments::Rows(row) = sort.segments { row } else { sort.keys.len };
    let mut indices = Items::on_host(Dtype::I64, sort.keys.len)?;
    fill(indices.slice_mut(), |at| (origin(at) % row) as u64);
    Ok(vec![indices])
}

/// An item's code is in its `word`, from bit `lowest` up.
fn sort_segments<T: Pod + Ord + Send + Sync>(
    items: &mut [T],
    ends: &[usize],
    sort: &Sort,
    lowest: u32,
    word: impl Fn(T) -> u64 + Copy + Sync,
) -> Result<()> {
    let bits = sort.keys.dtype.bits();
    // A thread takes a batch of segments, and keeps one spare buffer for them.
    let batch = ends.len().div_ceil(8 * threads());
    let ends_of = |number: usize| &ends[number * batch..ends.len().min((number + 1) * batch + 1)];
    let batches = (0..(ends.len() - 1).div_ceil(batch)).map(ends_of);
    let (lengths, failure) = (batches.map(|ends| ends[ends.len() - 1] - ends[0]), OnceLock::new());
    for_each_part(&mut split(items, lengths), &|number, part| {
        let mut spare = Vec::new();
        for segment in split(part, ends_of(number).windows(2).map(|pair| pair[1] - pair[0])) {
            let len = segment.len();
            let by_radix = match sort.algorithm {
                Algorithm::Auto => len >= LONG || bits <= 16,
                algorithm => algorithm == Algorithm::Radix,
            };
            if by_radix && len > SHORT {
                if spare.len() < len {
                    match zeros(len) {
                        Ok(longer) => spare = longer,
                        Err(error) => return drop(failure.set(error)),
                    }
                }
                radix(segment, &mut spare[..len], false, lowest..lowest + bits, word);
            } else if len >= LONG && threads() > 1 {
                segment.par_sort_unstable();
            } else {
                segment.sort_unstable();
            }
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// A stable sort by these `bits` of each `word`, top byte first. It may end in `spare`.
fn radix<T: Pod + Ord + Send + Sync>(
    items: &mut [T],
    spare: &mut [T],
    into_spare: bool,
    bits: Range<u32>,
    word: impl Fn(T) -> u64 + Copy + Sync,
) {
    if bits.is_empty() || items.len() <= SHORT {
        if !bits.is_empty() {
            items.sort_unstable();
        }
        if into_spare {
            spare.copy_from_slice(items);
        }
        return;
    }
    let (len, shift) = (items.len(), bits.end - 8);
    let digit = |item: T| usize::from((word(item) >> shift) as u8);
    let size = chunk_len(len).max(LONG);
    let counts = map_chunks(items, size, |_, part| {
        let mut counts = [0; 256];
        part.iter().for_each(|&item| counts[digit(item)] += 1);
        counts
    });
    let totals: [usize; 256] = std::array::from_fn(|d| counts.iter().map(|part| part[d]).sum());
    if totals.contains(&len) {
        return radix(items, spare, into_spare, bits.start..shift, word);
    }

    // Each part of the items has its own stretch of each bucket.
    let mut places: Vec<_> = counts.iter().map(|_| Vec::with_capacity(256)).collect();
    let lengths = (0..256).flat_map(|digit| counts.iter().map(move |part| part[digit]));
    for (at, stretch) in split(spare, lengths).enumerate() {
        places[at % counts.len()].push(stretch.iter_mut());
    }
    for_each_part(&mut items.chunks(size).zip(places), &|_, (part, mut places)| {
        for &item in part {
            *places[digit(item)].next().expect("it was counted") = item;
        }
    });
    let mut buckets = split(spare, totals.into_iter()).zip(split(items, totals.into_iter()));
    let descend = |(bucket, spare)| radix(bucket, spare, !into_spare, bits.start..shift, word);
    if len >= LONG {
        for_each_part(&mut buckets, &|_, pair| descend(pair))
    } else {
        buckets.for_each(descend)
    }
}
