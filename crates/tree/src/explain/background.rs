//! Interventional values on the CPU: a column that is not known has a background row's value.
//!
//! For one row, one background row and one leaf, say that the path needs `a` columns from the row and
//! `b` from the background. Each of the first then gains `value (a - 1)! b! / (a + b)!`, and each of
//! the others loses `value a! (b - 1)! / (a + b)!`. A walk *forks* where the two rows first part on a
//! column, so it meets only such leaves. kernels/explain/background.cu has the same operations.

use woodlot_gpu::device_struct;

use super::pass::{Channel, Group};
use super::tour::Tour;

device_struct! {
    pub(super) struct Fork {
        /// `a! b! / (a + b)!` above it.
        pub weight: f64,
        /// What the leaves on the row's side give each of their columns of the one kind, and take from
        /// each of the other.
        pub gain: f64,
        pub loss: f64,
        pub slot: u32,
        /// The child on the background's side, or 0 once the walk has gone there.
        pub other: u32,
    }
}

/// Adds to `sums`, which has one for each slot. `cells` are the inputs of the row and of the other.
pub(super) fn add_pair(
    (group, tour, channel): (&Group, &Tour, &Channel),
    cells: [&[f32]; 2],
    forks: &mut Vec<Fork>,
    sums: &mut [i64],
) {
    let (mut at, mut weight, mut a, mut b) = (0, 1.0, 0.0, 0.0);
    loop {
        while !tour.nodes[at].is_leaf() {
            let (split, slot) = (&tour.nodes[at], tour.slots[at]);
            let [own, other] = cells.map(|cells| {
                split.link + u32::from(tour.goes_right(split, cells[split.feature() as usize]))
            });
            at = own as usize;
            if own == other {
                continue;
            }
            match forks.iter().find(|fork| fork.slot == slot) {
                Some(fork) => at = if fork.other == 0 { other } else { own } as usize,
                None => {
                    forks.push(Fork { weight, gain: 0.0, loss: 0.0, slot, other });
                    a += 1.0;
                    weight = weight * a / (a + b);
                }
            }
        }
        let value = (tour.leaf_value(at, group.schema, channel.own) - channel.mean) * weight;
        let [mut gain, mut loss] =
            [a, b].map(|count| if count > 0.0 { value / count } else { 0.0 });
        while let Some(fork) = forks.pop_if(|fork| fork.other == 0) {
            sums[fork.slot as usize] += ((fork.gain - loss) * channel.unit) as i64;
            (gain, loss, b) = (gain + fork.gain, loss + fork.loss, b - 1.0);
        }
        let Some(fork) = forks.last_mut() else { return };
        (fork.gain, fork.loss, a, b) = (gain, loss, a - 1.0, b + 1.0);
        weight = fork.weight * b / (a + b);
        at = std::mem::take(&mut fork.other) as usize;
    }
}
