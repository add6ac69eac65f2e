//! Tells from a forest's first trees whether the rest will fit in host memory.

use std::sync::{Mutex, PoisonError};

use woodlot_memory::{WORTH_CHECKING, short_of};

use crate::error::{Error, Result};
use crate::model::{Model, Tree};

/// Fewer trees say too little of how their sizes vary.
const FIRST_TREES: usize = 3;

/// The sizes of the trees that a fit has grown so far.
#[derive(Debug)]
pub struct SizeEstimate {
    trees: usize,
    under_way: usize,
    sizes: Mutex<Sizes>,
}

#[derive(Debug, Default)]
struct Sizes {
    count: usize,
    sum: usize,
    squares: f64,
    /// What `sum` was when the host was last asked.
    checked: usize,
}

impl SizeEstimate {
    /// For a forest of `trees`, of which `under_way` may hold memory before they are added.
    pub fn new(trees: usize, under_way: usize) -> Self {
        Self { trees, under_way, sizes: Mutex::default() }
    }

    /// Forgets the trees of an attempt that was given up.
    pub(crate) fn restart(&self) {
        *self.sizes.lock().unwrap_or_else(PoisonError::into_inner) = Sizes::default();
    }

    /// Adds the trees of a part of the forest, and fails if the rest will not fit.
    pub fn add_part(&self, part: &Model) -> Result<()> {
        self.add_bytes(part.trees.iter().map(|tree| bytes_of(tree)), short_of)
    }

    pub(crate) fn add(&self, tree: &Tree) -> Result<()> {
        self.add_bytes([bytes_of(tree)], short_of)
    }

    fn add_bytes(
        &self,
        trees: impl IntoIterator<Item = usize>,
        short_of: impl Fn(usize) -> Option<usize>,
    ) -> Result<()> {
        let sizes = &mut *self.sizes.lock().unwrap_or_else(PoisonError::into_inner);
        for bytes in trees {
            sizes.count += 1;
            sizes.sum += bytes;
            sizes.squares += (bytes as f64).powi(2);
        }
        // Other processes take memory too, so the host is asked again as the forest grows.
        let due =
            sizes.sum - sizes.checked >= sizes.checked.min(WORTH_CHECKING.max(sizes.sum / 32));
        if sizes.count < FIRST_TREES || !due {
            return Ok(());
        }
        sizes.checked = sizes.sum;
        // A forest that fits must never be stopped, so the mean is taken at its lowest.
        let (count, mean) = (sizes.count as f64, sizes.sum as f64 / sizes.count as f64);
        let error = ((sizes.squares / count - mean * mean).max(0.0) / (count - 1.0)).sqrt();
        let to_come = self.trees.saturating_sub(sizes.count + self.under_way);
        match short_of((to_come as f64 * (mean - 4.0 * error)) as usize) {
            None => Ok(()),
            Some(free) => Err(Error::ForestTooLarge {
                needed: (self.trees as f64 * mean) as usize,
                available: sizes.sum + free,
                grown: sizes.count,
            }),
        }
    }
}

fn bytes_of(tree: &Tree) -> usize {
    size_of::<Tree>() + tree.bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many trees of these sizes are grown in `room` bytes.
    fn grown(sizes: &[usize], room: usize) -> usize {
        let (size_estimate, mut left) = (SizeEstimate::new(sizes.len(), 0), room);
        let goes_on = |&&bytes: &&usize| {
            left = left.checked_sub(bytes).expect("it stops before memory runs out");
            size_estimate.add_bytes([bytes], |needed| (left < needed).then_some(left)).is_ok()
        };
        sizes.iter().take_while(goes_on).count()
    }

    #[test]
    fn uneven_trees_are_stopped_early_only_if_they_do_not_fit() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..100 {
            let sizes: Vec<_> = (0..200).map(|_| random.usize(9 << 20..11 << 20)).collect();
            let total: usize = sizes.iter().sum();
            assert_eq!(grown(&sizes, total / 100 * 110), 200);
            assert!(grown(&sizes, total / 2) < FIRST_TREES);
            assert!(grown(&sizes, total / 100 * 95) < 50);
        }
    }
}
