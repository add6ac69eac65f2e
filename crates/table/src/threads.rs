//! Maps columns or chunks on the current rayon pool. rayon sees only indices and a `&dyn Fn`, so
//! its iterators are compiled once rather than for every caller.

use std::sync::Mutex;

use rayon::prelude::*;

/// Outside a pool this stays on the calling thread, which is quickest for a few rows.
pub fn map_each<T: Send, R: Send>(items: Vec<T>, map: impl Fn(T) -> R + Sync) -> Vec<R> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    for_each_index(slots.len(), &|at| {
        let mut slot = slots[at].lock().expect("only this call locks it");
        slot.1 = slot.0.take().map(&map);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}

fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    match rayon::current_thread_index() {
        Some(_) => (0..count).into_par_iter().for_each(work),
        None => (0..count).for_each(work),
    }
}
