//! Rows that a table holds twice, as after a join or oversampling.
//!
//! Copies of a row agree with each other, so they would make a random id look like a cause of the
//! target. But equal rows can also be separate cases, where the other columns and the target take few
//! values. So equal rows count as copies only if no row of another category has the same other cells
//! and target.

use std::cell::OnceCell;

use woodlot_memory::zeros;
use woodlot_table::Features;
use woodlot_tree::Result;

use crate::truth::{Truth, Y, scramble};

#[derive(Default)]
pub struct Copies {
    /// For each row, the sum of the hashes of its cells and targets.
    hashes: OnceCell<Vec<u64>>,
}

impl Copies {
    /// For each row, the first of its copies as `column` sees them. `None` if no row has a copy.
    pub fn originals(
        &self,
        features: &Features,
        column: usize,
        truth: &Truth,
    ) -> Result<Option<Vec<u32>>> {
        let hashes = match self.hashes.get() {
            Some(hashes) => hashes,
            None => {
                let hashes = hash_rows(features, truth)?;
                self.hashes.get_or_init(|| hashes)
            }
        };
        let mut others = zeros::<(u64, u32)>(features.rows)?;
        for (row, own) in others.iter_mut().enumerate() {
            *own = (hashes[row].wrapping_sub(hash_cell(features, column, row)), row as u32);
        }
        others.retain(|own| truth.weight(own.1 as usize) > 0.0);
        others.sort_unstable();
        let (mut originals, mut has_copies) = (zeros::<u32>(features.rows)?, false);
        originals.iter_mut().zip(0..).for_each(|(own, row)| *own = row);
        for alike in others.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
            let first = alike[0].1;
            if alike.iter().all(|own| hashes[own.1 as usize] == hashes[first as usize]) {
                alike.iter().for_each(|own| originals[own.1 as usize] = first);
                has_copies = true;
            }
        }
        Ok(has_copies.then_some(originals))
    }
}

fn hash_rows(features: &Features, truth: &Truth) -> Result<Vec<u64>> {
    let (mut hashes, columns) = (zeros::<u64>(features.rows)?, features.remainders.len());
    for place in 0..columns + truth.outputs {
        for (row, sum) in hashes.iter_mut().enumerate() {
            let at = place.checked_sub(columns).map(|output| row * truth.outputs + output);
            *sum = sum.wrapping_add(match (at, truth.y) {
                (None, _) => hash_cell(features, place, row),
                (Some(at), Y::Labels(labels)) => hash(place, labels[at].into()),
                (Some(at), Y::Values(values)) => hash(place, values[at].to_bits()),
            });
        }
    }
    Ok(hashes)
}

fn hash_cell(features: &Features, column: usize, row: usize) -> u64 {
    let cell = features.cell(column, row);
    let bits = if cell.rounded.is_nan() { u32::MAX } else { cell.rounded.to_bits() };
    hash(column, u64::from(bits) ^ (cell.remainder as u64).rotate_left(32))
}

fn hash(place: usize, bits: u64) -> u64 {
    scramble((scramble(place) ^ bits) as usize)
}
