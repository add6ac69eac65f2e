//! Runs chunks of work on the current rayon pool, or on the calling thread outside one.
//!
//! rayon does the scheduling. These wrappers take `&dyn Fn`, at one indirect call a chunk, so that
//! its iterators are compiled once rather than for every type of item and every closure.

use std::sync::{Mutex, OnceLock};

use rayon::prelude::*;

/// Outside a pool rayon would start its global one, whose threads a forked child lacks.
pub fn threads() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// The length that gives each thread one chunk of `len` items.
pub fn chunk_len(len: usize) -> usize {
    len.div_ceil(threads()).max(1)
}

fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().for_each(work);
}

fn map_indices<R: Send + Sync>(count: usize, map: &(dyn Fn(usize) -> R + Sync)) -> Vec<R> {
    if threads() == 1 || count == 1 {
        return (0..count).map(map).collect();
    }
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    for_each_index(count, &|at| drop(results[at].set(map(at))));
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Gives `map` each chunk of `size` items, after the index of its first. The results are in order.
pub fn map_chunks<T: Sync, R: Send + Sync>(
    items: &[T],
    size: usize,
    map: impl Fn(usize, &[T]) -> R + Sync,
) -> Vec<R> {
    map_indices(items.len().div_ceil(size), &|number| {
        let start = number * size;
        map(start, &items[start..items.len().min(start + size)])
    })
}

/// Gives `work` each part, after its number.
pub fn for_each_part<T: Send>(
    parts: &mut dyn Iterator<Item = T>,
    work: &(dyn Fn(usize, T) + Sync),
) {
    if threads() == 1 {
        return parts.enumerate().for_each(|(number, part)| work(number, part));
    }
    let slots: Vec<_> = parts.map(|part| Mutex::new(Some(part))).collect();
    for_each_index(slots.len(), &|number| {
        let part = slots[number].lock().ok().and_then(|mut slot| slot.take());
        work(number, part.expect("each part is taken once"));
    });
}

/// Sets each item to `make(its index)`.
pub fn fill<T: Send>(items: &mut [T], make: impl Fn(usize) -> T + Sync) {
    let size = if items.len() < 1 << 16 { usize::MAX } else { chunk_len(items.len()) };
    let fill_chunk: &(dyn Fn(usize, &mut [T]) + Sync) = &|number, chunk| {
        chunk.iter_mut().zip(number * size..).for_each(|(item, at)| *item = make(at));
    };
    match size {
        usize::MAX => fill_chunk(0, items),
        _ => for_each_part(&mut items.chunks_mut(size), &|number, chunk| fill_chunk(number, chunk)),
    }
}

/// Splits `items` into consecutive parts of these lengths.
pub fn split<T>(
    mut items: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.map_while(move |len| items.split_off_mut(..len))
}
