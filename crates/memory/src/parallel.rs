//! Maps items on the current rayon pool. rayon sees only indices and `dyn` closures, so its iterators
//! are compiled once and not again for every caller.
//!
//! Outside a pool the calling thread does the work. rayon would start its global pool, whose threads
//! a forked child lacks.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::spinning;

type Worker<'a> = Box<dyn FnMut(usize) + 'a>;

/// The result for each item, in order. Any idle thread may take any item.
pub fn map_each<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    map: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    map_runs(items, 1, |(), item| map(item))
}

/// As [`map_each`], but a thread takes a run of items, and has scratch memory `S` for that run.
pub fn map_with<T: Send, S: Default, R: Send>(
    items: impl IntoIterator<Item = T>,
    map: impl Fn(&mut S, T) -> R + Sync,
) -> Vec<R> {
    map_runs(items, usize::MAX, map)
}

fn map_runs<T: Send, S: Default, R: Send>(
    items: impl IntoIterator<Item = T>,
    longest_run: usize,
    map: impl Fn(&mut S, T) -> R + Sync,
) -> Vec<R> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    for_each_index(slots.len(), longest_run, &|| {
        let (mut scratch, slots, map) = (S::default(), &slots, &map);
        Box::new(move |at| {
            let mut slot = slots[at].lock().expect("only this call locks it");
            slot.1 = slot.0.take().map(|item| map(&mut scratch, item));
        })
    });
    let result = |slot: Mutex<(_, Option<R>)>| slot.into_inner().ok()?.1;
    slots.into_iter().map(|slot| result(slot).expect("a thread has panicked")).collect()
}

fn for_each_index<'a>(count: usize, longest_run: usize, worker: &(dyn Fn() -> Worker<'a> + Sync)) {
    if count < 2 || rayon::current_thread_index().is_none() {
        return (0..count).for_each(worker());
    }
    if let Some(pieces) = spinning::threads().map(|threads| threads.min(count)) {
        // A piece starts with the item of its own number, and goes on with runs of those left. Last it
        // takes the first items of pieces whose threads are not running.
        let (next, run) = (AtomicUsize::new(pieces), (count / (8 * pieces)).clamp(1, longest_run));
        let claimed = Vec::from_iter((0..pieces).map(|_| AtomicBool::new(false)));
        let claim = |&at: &usize| !claimed[at].load(Relaxed) && !claimed[at].swap(true, Relaxed);
        return spinning::share(pieces, &|piece| {
            let mut work = worker();
            Some(piece).filter(claim).into_iter().for_each(&mut work);
            while count > pieces
                && let first = next.fetch_add(run, Relaxed)
                && first < count
            {
                (first..count.min(first + run)).for_each(&mut work);
            }
            (piece + 1..pieces).chain(0..piece).filter(claim).for_each(work);
        });
    }
    (0..count).into_par_iter().with_max_len(longest_run).for_each_init(worker, |work, at| work(at));
}
