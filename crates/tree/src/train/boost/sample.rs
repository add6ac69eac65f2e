//! Which rows are held out, and which a round draws.

use crate::error::{Result, require, try_table};
use crate::numeric::random::Key;

/// The keys of one round's draws.
#[derive(Clone, Copy)]
pub(super) struct RoundKey(pub Key);

impl RoundKey {
    pub fn new(seed: u64, round: usize) -> Self {
        Self(Key(Key::root(seed).at(round as u64)))
    }

    pub fn rows(self) -> Key {
        Key(self.0.at(0))
    }

    pub fn tree(self, score: usize) -> Key {
        Key(self.0.at(1 + score as u64))
    }
}

/// Marks exactly `wanted[group]` rows of each group, every such choice being as likely.
/// `sizes` has the rows that each group has.
pub(super) fn draw(
    key: Key,
    group_of: impl Fn(usize) -> usize,
    mut sizes: Vec<u64>,
    mut wanted: Vec<u64>,
) -> Result<Vec<bool>> {
    let mut marks = try_table(sizes.iter().sum::<u64>() as usize, 1)?;
    for (row, mark) in marks.iter_mut().enumerate() {
        let group = group_of(row);
        *mark = key.below(row as u64, sizes[group]) < wanted[group];
        wanted[group] -= u64::from(*mark);
        sizes[group] -= 1;
    }
    Ok(marks)
}

/// Whether each of `rows` rows is held out. Given `labels`, each class gives its share of them, and
/// keeps at least one row.
pub fn held_out(rows: usize, labels: &[u32], fraction: f64, seed: u64) -> Result<Vec<bool>> {
    require!([0, rows].contains(&labels.len()), "{} labels do not match {rows} rows", labels.len());
    let group_of = |row: usize| labels.get(row).map_or(0, |&label| label as usize);
    let mut sizes: Vec<u64> = try_table(labels.iter().max().map_or(1, |&top| top as usize + 1), 1)?;
    (0..rows).for_each(|row| sizes[group_of(row)] += 1);
    // A share that came from a count may be just above it.
    let count = (fraction * rows as f64 * (1.0 - 4.0 * f64::EPSILON)).ceil() as u64;
    let spare = |size: u64| size.saturating_sub(1);
    require!(
        (1..=sizes.iter().map(|&size| spare(size)).sum()).contains(&count),
        "holding out {count} of {rows} rows leaves too few to train on; lower validation_fraction, \
         or turn early stopping off"
    );
    let mut wanted: Vec<u64> =
        sizes.iter().map(|&size| (size * count / rows as u64).min(spare(size))).collect();
    // What rounding left over goes to the classes that it took most from.
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by_key(|&group| std::cmp::Reverse(sizes[group] * count % rows as u64));
    let mut left = count - wanted.iter().sum::<u64>();
    while left > 0 {
        order.retain(|&group| wanted[group] < spare(sizes[group]));
        order.truncate(left as usize);
        order.iter().for_each(|&group| wanted[group] += 1);
        left -= order.len() as u64;
    }
    draw(Key::bootstrap(seed), group_of, sizes, wanted)
}
