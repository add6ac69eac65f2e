//! The weighted distance of the targets from their median. It has no twin on the GPU.
//!
//! Rows are ordered by target once for each node. A Fenwick tree over that order holds the rows on
//! the left, so that moving a row and finding either side's median each take O(log rows).

use super::score::{Measure, Side};
use crate::numeric::fixed::Sum;
use crate::train::cart::cpu::tallies::Tally;

type Sums = Side<u128>;

#[derive(Default)]
pub(crate) struct AbsoluteError(Vec<Output>);

#[derive(Default)]
struct Output {
    /// The targets in fixed point, rising.
    targets: Vec<u64>,
    /// Each row's place in `targets`.
    positions: Vec<u32>,
    all: Fenwick,
    loss: u128,
}

#[derive(Clone, Default)]
pub(crate) struct Fenwick {
    /// Cell `i` sums the positions `i - lowest bit of i .. i`.
    cells: Vec<Sums>,
    total: Sums,
}

impl Fenwick {
    fn clear(&mut self, positions: usize) {
        self.cells.clear();
        self.cells.resize(positions + 1, Sums::default());
        self.total = Sums::default();
    }

    fn add(&mut self, position: usize, weight: u64, target: u64) {
        let row = Sums { weight, sum: u128::from(weight) * u128::from(target) };
        self.total = self.total + row;
        let mut cell = position + 1;
        while cell < self.cells.len() {
            self.cells[cell] = self.cells[cell] + row;
            cell += cell & cell.wrapping_neg();
        }
    }
}

/// The rows in `rows` that are not in `except`.
#[derive(Clone, Copy)]
struct Rows<'a> {
    targets: &'a [u64],
    rows: &'a Fenwick,
    except: Option<&'a Fenwick>,
}

impl Rows<'_> {
    fn total(&self) -> Sums {
        self.rows.total - self.except.map_or_else(Sums::default, |except| except.total)
    }

    /// The target at which the running weight first passes `weight`, and the rows before it.
    fn first_past(&self, weight: u64) -> (u128, Sums) {
        let (mut position, mut before) = (0, Sums::default());
        for step in (0..=self.targets.len().ilog2()).rev().map(|bit| 1 << bit) {
            let Some(&cell) = self.rows.cells.get(position + step) else { continue };
            let cell = cell - self.except.map_or_else(Sums::default, |e| e.cells[position + step]);
            let passes = u64::from(before.weight + cell.weight <= weight).wrapping_neg();
            position += step & passes as usize;
            before.weight += cell.weight & passes;
            before.sum += cell.sum & passes as i64 as u128;
        }
        (self.targets[position].into(), before)
    }

    fn loss(&self) -> u128 {
        let (median, below) = self.first_past((self.total().weight - 1) / 2);
        let above = self.total() - below;
        (median * u128::from(below.weight) - below.sum)
            + (above.sum - median * u128::from(above.weight))
    }

    fn median(&self) -> f64 {
        let weight = self.total().weight;
        (self.first_past((weight - 1) / 2).0 + self.first_past(weight / 2).0).real() / 2.0
    }
}

impl Output {
    fn sides<'a>(&'a self, left: &'a Fenwick) -> [Rows<'a>; 2] {
        let targets = &self.targets;
        [
            Rows { targets, rows: left, except: None },
            Rows { targets, rows: &self.all, except: Some(left) },
        ]
    }
}

impl Tally for AbsoluteError {
    type Left = Vec<Fenwick>;
    type Load = u64;

    fn prepare(&mut self, node: &Measure) {
        self.0.resize_with(node.scales.len(), Output::default);
        for (index, output) in self.0.iter_mut().enumerate() {
            let mut order: Vec<(u64, usize)> =
                node.fixed(index).map(|row| row.1).zip(0..).collect();
            order.sort_unstable();
            output.targets.clear();
            output.positions.resize(order.len(), 0);
            output.all.clear(order.len());
            for (position, &(target, place)) in order.iter().enumerate() {
                output.targets.push(target);
                output.positions[place] = position as u32;
                output.all.add(position, node.weights[place], target);
            }
            output.loss = Rows { targets: &output.targets, rows: &output.all, except: None }.loss();
        }
    }

    fn clear(&self, left: &mut Self::Left) {
        left.resize_with(self.0.len(), Fenwick::default);
        left.iter_mut().for_each(|fenwick| fenwick.clear(self.0[0].targets.len()));
    }

    fn add(&self, node: &Measure, left: &mut Self::Left, (place, _): (usize, u64)) {
        for (output, left) in self.0.iter().zip(left) {
            let position = output.positions[place] as usize;
            left.add(position, node.weights[place], output.targets[position]);
        }
    }

    fn weight(left: &Self::Left) -> u64 {
        left[0].total.weight
    }

    fn score(&self, node: &Measure, left: &Self::Left) -> f64 {
        self.0.iter().zip(left).zip(&node.scales).fold(0.0, |score, ((output, left), scale)| {
            let [left, right] = output.sides(left);
            score + (output.loss - left.loss() - right.loss()).real() * scale.share
        })
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        score / node.weight_factor * node.unit
    }

    fn predictions(&self, _: &Measure, left: &Self::Left) -> Option<[f64; 2]> {
        Some(self.0[0].sides(&left[0]).map(|side| side.median()))
    }
}
