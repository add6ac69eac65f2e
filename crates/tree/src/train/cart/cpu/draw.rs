//! Which features of a node are searched, and by how many threads.

use std::sync::{Mutex, PoisonError};

use woodlot_memory::map_with;

use super::cut::{Cut, Found, Searcher};
use super::grower::Grower;
use super::open::Open;
use crate::error::Result;
use crate::numeric::random::{Draws, Key};
use crate::runtime::control::Control;

/// Row-features from which spare threads share one node's features.
const SHARED_SEARCH: usize = 50_000;
/// A thread takes at least about this many at a time.
const TASK_CELLS: usize = 5000;

#[derive(Default)]
pub(super) struct Drawing {
    pub found: Found,
    features: Vec<u32>,
}

impl Drawing {
    /// Draws features and searches them, until enough have been drawn and enough of those vary.
    #[inline(always)]
    pub fn search<S: Searcher>(
        &mut self,
        grower: &Grower,
        open: &Open,
        searcher: &S,
        scratch: &mut S::Scratch,
    ) -> Result<()> {
        let (job, all) = (grower.job, grower.job.data.x.features() as u32);
        let (Self { found, features }, draws) = (self, Draws::new(open.key, all, job.max_features));
        let (mut next, mut searched) = (0..job.max_features, 0);
        let is_pair =
            open.entries.len() == 2 && job.min_varying == 1 && job.params.monotonic.is_empty();
        let cells = match job.data.x.stored_cells() {
            0 => open.entries.len(),
            stored => open.entries.len().min(stored.div_ceil(all as usize)),
        };
        found.best = Cut::NONE;
        found.constants.clear();
        features.resize(next.len(), 0);
        while !next.is_empty() {
            let mut kept = 0;
            for feature in next.clone().map(|draw| draws.feature(draw)) {
                features[kept] = feature;
                kept += usize::from(!open.is_constant(feature));
            }
            let mut features = &mut features[..kept];
            if is_pair && kept > 1 {
                // Every feature that varies parts two rows alike, so the first in priority wins.
                let priority = |&at: &usize| open.key.priority(features[at]);
                features.swap(0, (0..kept).min_by_key(priority).unwrap_or(0));
                let constants = found.constants.len();
                searcher.search(&features[..1], scratch, found);
                if found.constants.len() == constants {
                    return Ok(());
                }
                features = &mut features[1..];
            }
            if cells * kept >= SHARED_SEARCH && grower.threads.has_idle_thread() {
                share(searcher, (features, cells), open.key, grower.control, found)?;
            } else {
                for features in features.chunks(searcher.at_once()) {
                    grower.control.check()?;
                    searcher.search(features, scratch, found);
                }
            }
            searched += kept;
            let lacking = job.min_varying.saturating_sub((searched - found.constants.len()) as u32);
            next = next.end..all.min(next.end + lacking);
        }
        Ok(())
    }
}

/// Searches `features`, of which each has about so many `cells`, with the help of spare threads.
#[inline(never)]
fn share<S: Searcher>(
    searcher: &S,
    (features, cells): (&[u32], usize),
    key: Key,
    control: &Control,
    found: &mut Found,
) -> Result<()> {
    let a_task = searcher.at_once().max(TASK_CELLS / cells);
    let a_task = features.len().div_ceil(rayon::current_num_threads()).min(a_task);
    // A search that knows of a good cut scores fewer. The best of all does not depend on which it knew.
    let known = Mutex::new(found.best);
    let lock = || known.lock().unwrap_or_else(PoisonError::into_inner);
    let tasks = map_with(features.chunks(a_task), |scratch, features| {
        control.check()?;
        let mut part = Found { best: *lock(), constants: Vec::new() };
        for features in features.chunks(searcher.at_once()) {
            searcher.search(features, scratch, &mut part);
        }
        let mut known = lock();
        if part.best.beats(&known, key) {
            *known = part.best;
        }
        Result::Ok(part.constants)
    });
    for constants in tasks {
        found.constants.extend(constants?);
    }
    found.best = *lock();
    Ok(())
}
