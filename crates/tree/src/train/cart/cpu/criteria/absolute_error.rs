//! The weighted distance of the targets from their median. It has no twin on the GPU.
//!
//! Rows are ordered by target once for each node. Each side of a cut has a bit for each position in that
//! order, and knows where its median lies. Moving a row seldom moves a median by more than one row.
//! One that moves far is found through sums of ever larger groups of positions.

use super::score::{Measure, Side};
use crate::numeric::fixed::Sum;
use crate::train::cart::cpu::tallies::Tally;

type Sums = Side<u128>;

/// The positions in a block.
const BLOCK: usize = u64::BITS as usize;
/// A group has 2 to this power of blocks, or of groups one level down.
const GROUP_BITS: usize = 4;
/// The most blocks that a median passes one by one.
const NEAR: usize = 4;

#[derive(Default)]
pub(crate) struct AbsoluteError {
    outputs: Vec<Output>,
    order: Vec<(u64, u32)>,
}

#[derive(Default)]
struct Output {
    /// The targets in fixed point, rising, and their weights.
    rows: Vec<[u64; 2]>,
    /// Each row's position there.
    positions: Vec<u32>,
    all: Half,
    loss: u128,
}

/// The rows on one side of a cut.
#[derive(Clone, Default)]
pub(crate) struct Half {
    /// For each block, a bit for each position that this side has, and their sums.
    blocks: Vec<(u64, Sums)>,
    /// The groups' sums, level by level from the blocks up, for as long as a level has several groups.
    levels: Vec<Vec<Sums>>,
    total: Sums,
    /// The lower median, unless there are no rows.
    median: Cursor,
}

/// A position, and the sums of a side's rows before it.
#[derive(Clone, Copy, Default)]
struct Cursor {
    position: usize,
    before: Sums,
}

#[inline(always)]
fn sums_of([target, weight]: [u64; 2]) -> Sums {
    Sums { weight, sum: u128::from(weight) * u128::from(target) }
}

impl Half {
    fn clear(&mut self, positions: usize) {
        self.blocks.clear();
        self.blocks.resize(positions.div_ceil(BLOCK), Default::default());
        self.levels
            .resize_with((self.blocks.len() - 1).max(1).ilog2() as usize / GROUP_BITS, Vec::new);
        for (level, groups) in (1..).zip(&mut self.levels) {
            groups.clear();
            groups.resize(self.blocks.len().div_ceil(1 << (level * GROUP_BITS)), Sums::default());
        }
        (self.total, self.median) = Default::default();
    }

    /// Adds the row at `position`, or takes it away.
    #[inline(always)]
    fn change<const ADDS: bool>(&mut self, rows: &[[u64; 2]], position: usize) {
        let changed = |sums: Sums, row: Sums| if ADDS { sums + row } else { sums - row };
        let (row, block) = (sums_of(rows[position]), &mut self.blocks[position / BLOCK]);
        *block = (block.0 ^ 1 << (position % BLOCK), changed(block.1, row));
        for (level, groups) in (1..).zip(&mut self.levels) {
            let group = &mut groups[(position / BLOCK) >> (level * GROUP_BITS)];
            *group = changed(*group, row);
        }
        self.total = changed(self.total, row);
        let weight = row.weight * u64::from(position < self.median.position);
        self.median.before = changed(self.median.before, sums_of([rows[position][0], weight]));
    }

    #[inline(always)]
    fn find_median(&mut self, rows: &[[u64; 2]]) {
        if self.total.weight > 0 {
            self.median = self.first_past(rows, (self.total.weight - 1) / 2);
        }
    }

    /// The row at which the running weight first passes `weight`, sought from the median.
    #[inline(always)]
    fn first_past(&self, rows: &[[u64; 2]], weight: u64) -> Cursor {
        let Cursor { position, mut before } = self.median;
        let (mut block, from) = (position / BLOCK, u64::MAX << (position % BLOCK));
        let near = block.saturating_sub(NEAR)..=block + NEAR;
        if before.weight > weight {
            let mut bits = self.blocks[block].0 & !from;
            loop {
                while bits == 0 {
                    block -= 1;
                    if !near.contains(&block) {
                        return self.sought_from_above(rows, weight);
                    }
                    match self.blocks[block] {
                        (_, sums) if before.weight - sums.weight > weight => before = before - sums,
                        (own, _) => bits = own,
                    }
                }
                let position = block * BLOCK + bits.ilog2() as usize;
                (before, bits) = (before - sums_of(rows[position]), bits ^ 1 << bits.ilog2());
                if before.weight <= weight {
                    return Cursor { position, before };
                }
            }
        }
        let mut bits = self.blocks[block].0 & from;
        loop {
            while bits == 0 {
                block += 1;
                if !near.contains(&block) {
                    return self.sought_from_above(rows, weight);
                }
                match self.blocks[block] {
                    (_, sums) if before.weight + sums.weight <= weight => before = before + sums,
                    (own, _) => bits = own,
                }
            }
            let position = block * BLOCK + bits.trailing_zeros() as usize;
            if before.weight + rows[position][1] > weight {
                return Cursor { position, before };
            }
            (before, bits) = (before + sums_of(rows[position]), bits & (bits - 1));
        }
    }

    /// As [`Half::first_past`], wherever that row is.
    #[inline(never)]
    fn sought_from_above(&self, rows: &[[u64; 2]], weight: u64) -> Cursor {
        let mut before = Sums::default();
        // Passes the parts from `at` on that end before the row, and gives the one that has it.
        let mut pass = |mut at: usize, sums: &dyn Fn(usize) -> Sums| {
            while before.weight + sums(at).weight <= weight {
                (before, at) = (before + sums(at), at + 1);
            }
            at
        };
        let first = self
            .levels
            .iter()
            .rfold(0, |first, groups| pass(first, &|at| groups[at]) << GROUP_BITS);
        let block = pass(first, &|at| self.blocks[at].1);
        let has = |at: usize| self.blocks[block].0 >> (at % BLOCK) & 1 == 1;
        let position =
            pass(block * BLOCK, &|at| if has(at) { sums_of(rows[at]) } else { Sums::default() });
        Cursor { position, before }
    }

    #[inline(always)]
    fn loss(&self, rows: &[[u64; 2]]) -> u128 {
        let (median, below) = (u128::from(rows[self.median.position][0]), self.median.before);
        let above = self.total - below;
        (median * u128::from(below.weight) - below.sum)
            + (above.sum - median * u128::from(above.weight))
    }

    fn prediction(&self, rows: &[[u64; 2]]) -> f64 {
        let upper = self.first_past(rows, self.total.weight / 2);
        (u128::from(rows[self.median.position][0]) + u128::from(rows[upper.position][0])).real()
            / 2.0
    }
}

impl Tally for AbsoluteError {
    /// For each output, the left side and the right.
    type Left = Vec<[Half; 2]>;
    type Load = u64;

    fn prepare(&mut self, node: &Measure) {
        let Self { outputs, order } = self;
        outputs.resize_with(node.scales.len(), Output::default);
        for (index, Output { rows, positions, all, loss }) in outputs.iter_mut().enumerate() {
            order.clear();
            order.extend(node.fixed(index).map(|row| row.1).zip(0..));
            order.sort_unstable_by_key(|&(target, _)| target);
            rows.clear();
            positions.resize(order.len(), 0);
            all.clear(order.len());
            for (position, &(target, place)) in order.iter().enumerate() {
                rows.push([target, node.weights[place as usize]]);
                positions[place as usize] = position as u32;
                all.change::<true>(rows, position);
            }
            all.find_median(rows);
            *loss = all.loss(rows);
        }
    }

    fn clear(&self, left: &mut Self::Left) {
        left.resize_with(self.outputs.len(), Default::default);
        for (Output { rows, all, .. }, [left, right]) in self.outputs.iter().zip(left) {
            left.clear(rows.len());
            right.blocks.clone_from(&all.blocks);
            right.levels.clone_from(&all.levels);
            (right.total, right.median) = (all.total, all.median);
        }
    }

    #[inline]
    fn add(&self, _: &Measure, left: &mut Self::Left, (place, _): (usize, u64)) {
        for (Output { rows, positions, .. }, [left, right]) in self.outputs.iter().zip(left) {
            left.change::<true>(rows, positions[place] as usize);
            right.change::<false>(rows, positions[place] as usize);
            left.find_median(rows);
            right.find_median(rows);
        }
    }

    fn weight(left: &Self::Left) -> u64 {
        left[0][0].total.weight
    }

    #[inline]
    fn score(&self, node: &Measure, left: &Self::Left) -> f64 {
        let outputs = self.outputs.iter().zip(left).zip(&node.scales);
        outputs.fold(0.0, |score, ((Output { rows, loss, .. }, [left, right]), scale)| {
            score + (loss - left.loss(rows) - right.loss(rows)).real() * scale.share
        })
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        score / node.weight_factor * node.unit
    }

    fn predictions(&self, _: &Measure, left: &Self::Left) -> Option<[f64; 2]> {
        Some(left[0].each_ref().map(|side| side.prediction(&self.outputs[0].rows)))
    }
}
