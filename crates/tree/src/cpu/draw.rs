//! Which features of a node are searched, and by how many threads.

use rayon::prelude::*;

use super::cut::{Cut, Found, Searcher};
use super::open::Open;
use super::split::Grower;
use crate::error::Result;
use crate::options::Watch;
use crate::random::{Draws, Key};

/// Row-features from which spare threads share one node's features.
const SHARED_SEARCH: usize = 50_000;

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
        let (job, all) = (grower.job, grower.columns.len() as u32);
        let (Self { found, features }, draws) = (self, Draws::new(open.key, all, job.max_features));
        let (mut next, mut searched) = (0..job.max_features, 0);
        found.best = Cut::NONE;
        found.constants.clear();
        features.resize(next.len(), 0);
        while !next.is_empty() {
            let mut kept = 0;
            for feature in next.clone().map(|draw| draws.feature(draw)) {
                features[kept] = feature;
                kept += usize::from(!open.is_constant(feature));
            }
            if open.entries.len() * kept >= SHARED_SEARCH && grower.crew.has_idle_thread() {
                share(searcher, &features[..kept], open.key, grower.watch, found)?;
            } else {
                for features in features[..kept].chunks(searcher.at_once()) {
                    grower.watch.check()?;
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

/// Searches `features` with the help of spare threads.
#[inline(never)]
fn share<S: Searcher>(
    searcher: &S,
    features: &[u32],
    key: Key,
    watch: &Watch,
    found: &mut Found,
) -> Result<()> {
    let at_once = features.len().div_ceil(rayon::current_num_threads()).min(searcher.at_once());
    let tasks = features.par_chunks(at_once).map_init(S::Scratch::default, |scratch, features| {
        let mut part = Found::default();
        watch.check()?;
        searcher.search(features, scratch, &mut part);
        Ok(part)
    });
    for part in tasks.collect::<Result<Vec<_>>>()? {
        found.constants.extend(part.constants);
        if part.best.beats(&found.best, key) {
            found.best = part.best;
        }
    }
    Ok(())
}
