//! The operations on the CPU. They use threads only when called within a pool.

mod select;
mod sort;
mod sum;

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::array::{Items, zeros};
use crate::dtype::{with_type, with_width};
use crate::engine::{Engine, Sort};
use crate::{Dtype, Element, Result, View};

pub(crate) struct Cpu;

/// An unsigned integer that holds an item's bits.
trait Bits: Element + Ord {
    fn narrow(bits: u64) -> Self;
}

macro_rules! bits {
    ($($type:ty),*) => {$(impl Bits for $type {
        #[inline]
        fn narrow(bits: u64) -> Self {
            bits as Self
        }
    })*};
}
bits!(u8, u16, u32, u64);

/// Outside a pool rayon would start its global one, whose threads a forked child lacks.
fn threads() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// The length of a thread's part of `len` items.
fn share(len: usize) -> usize {
    len.div_ceil(threads()).max(1)
}

/// Maps `parts` in order, on the pool's threads.
fn spread<T: Send, R: Send>(parts: impl Iterator<Item = T>, map: impl Fn(T) -> R + Sync) -> Vec<R> {
    if threads() == 1 {
        return parts.map(map).collect();
    }
    let slots: Vec<_> = parts.map(|part| Mutex::new((Some(part), None))).collect();
    in_parallel(slots.len(), &|at| {
        let mut slot = slots[at].lock().unwrap_or_else(PoisonError::into_inner);
        slot.1 = slot.0.take().map(&map);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}

/// Not generic, since each copy of rayon's machinery is slow to compile.
fn in_parallel(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().for_each(work);
}

/// Sets each item to `make(its index)`.
fn fill<T: Send>(items: &mut [T], make: impl Fn(usize) -> T + Sync) {
    let share = if items.len() < 1 << 16 { usize::MAX } else { share(items.len()) };
    let part = |(number, part): (usize, &mut [T])| {
        part.iter_mut().zip(number * share..).for_each(|(item, at)| *item = make(at));
    };
    match share {
        usize::MAX => part((0, items)),
        _ => drop(spread(items.chunks_mut(share).enumerate(), part)),
    }
}

/// Cuts `items` into consecutive parts of these lengths.
fn cut<T>(
    mut items: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.map_while(move |len| items.split_off_mut(..len))
}

impl Engine for Cpu {
    fn pack(&self, view: &View) -> Result<Items> {
        let (mut items, runs) = (Items::on_host(view.dtype, view.len())?, view.runs());
        with_width!(view.dtype, T => fill(items.slice_mut(), |mut at| {
            let mut offset = 0;
            for &(len, stride) in &runs {
                offset += (at % len) as isize * stride;
                at /= len;
            }
            let first = std::ptr::with_exposed_provenance::<T>(view.address as usize);
            // SAFETY: this is one of the view's items.
            unsafe { *first.offset(offset) }
        }));
        Ok(items)
    }

    fn sort(&self, sort: Sort) -> Result<Vec<Items>> {
        with_width!(sort.keys.dtype, K => sort::sort::<K>(&sort))
    }

    fn topk(&self, items: &Items, k: usize) -> Result<[Items; 2]> {
        with_width!(items.dtype, K => select::topk::<K>(items, k))
    }

    fn compress(&self, mask: &Items, items: &Items) -> Result<Items> {
        with_width!(items.dtype, T => select::compress::<T>(mask.slice(), items))
    }

    fn sum(&self, items: &Items) -> Result<Items> {
        with_type!(items.dtype, T => sum::sum::<T>(items.slice()))
    }

    fn cumsum(&self, items: &Items) -> Result<Items> {
        with_type!(items.dtype, T => sum::cumsum::<T>(items.slice()))
    }

    fn extreme(&self, items: &Items, greatest: bool) -> Result<[Items; 2]> {
        with_type!(items.dtype, T => extreme::<T>(items.slice(), greatest))
    }

    fn histogram(&self, items: &Items, edges: &[f64]) -> Result<Items> {
        with_type!(items.dtype, T => histogram::<T>(items.slice(), edges))
    }
}

/// The first NaN, or else the first least or greatest item, and its index.
fn extreme<T: Element + PartialOrd>(items: &[T], greatest: bool) -> Result<[Items; 2]> {
    const BLOCK: usize = 256;
    let is_nan = |item: T| item.partial_cmp(&item).is_none();
    let beats = |item: T, best: T| is_nan(item) | if greatest { item > best } else { item < best };
    let better = |best: usize, at: usize| {
        if !is_nan(items[best]) && beats(items[at], items[best]) { at } else { best }
    };
    let share = share(items.len());
    let firsts = spread(items.chunks(share).zip((0..).step_by(share)), |(part, first)| {
        part.chunks(BLOCK).zip((first..).step_by(BLOCK)).fold(first, |best, (block, start)| {
            // Few blocks hold a better item, and this test for one takes many at a time.
            let bar = items[best];
            let has_better = block.iter().fold(false, |any, &item| any | beats(item, bar));
            if has_better { (start..start + block.len()).fold(best, better) } else { best }
        })
    });
    let at = firsts.into_iter().fold(0, better);
    Ok([Items::of(&[items[at]])?, Items::of(&[at as i64])?])
}

fn histogram<T: Element>(items: &[T], edges: &[f64]) -> Result<Items> {
    let (last, low, high) = (edges.len() - 2, edges[0], edges[edges.len() - 1]);
    let scale = (last + 1) as f64 / (high - low);
    let parts = spread(items.chunks(share(items.len()).max(last + 1)), |part| {
        let mut counts = zeros::<i64>(last + 1)?;
        for x in part.iter().map(|item| item.to_f64()).filter(|x| (low..=high).contains(x)) {
            let guess = (((x - low) * scale) as usize).min(last);
            let is_right = edges[guess] <= x && x < edges[guess + 1];
            let search = || edges[1..=last].partition_point(|&edge| edge <= x);
            counts[if is_right { guess } else { search() }] += 1;
        }
        Ok(counts)
    });
    let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    let mut counts = Items::on_host(Dtype::I64, last + 1)?;
    fill(counts.slice_mut(), |bin| parts.iter().map(|part| part[bin]).sum::<i64>());
    Ok(counts)
}
