//! Shares columns out among the threads of a job's pool, if it has one.

use rayon::prelude::*;

/// Outside a pool this stays on the calling thread, which is quickest for a few rows.
pub fn map_each<T: Send, R: Send>(items: Vec<T>, map: impl Fn(T) -> R + Sync) -> Vec<R> {
    match rayon::current_thread_index() {
        Some(_) => items.into_par_iter().map(&map).collect(),
        None => items.into_iter().map(map).collect(),
    }
}
