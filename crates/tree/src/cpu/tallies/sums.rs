//! Tallies of weight and weighted target, for regression and for two classes.

use std::marker::PhantomData;

use super::{Corners, Merge, Tally};
use crate::cpu::criteria::{Side, SumScore};
use crate::cpu::measure::Measure;
use crate::fixed::Sum;

/// One output.
#[derive(Default)]
pub(in crate::cpu) struct OneSum<S, C> {
    rows: Vec<Side<S>>,
    all: Side<S>,
    criterion: PhantomData<C>,
}

impl<S: Sum, C: SumScore<S>> OneSum<S, C> {
    fn prepare_output(&mut self, node: &Measure, output: usize) {
        let row = |(weight, y): (u64, u64)| Side { weight, sum: S::from(weight) * S::from(y) };
        self.rows.clear();
        self.rows.extend(node.fixed(output).map(row));
        self.all = self.rows.iter().fold(Side::default(), |all, &row| all + row);
    }
}

impl<S: Sum, C: SumScore<S>> Tally for OneSum<S, C> {
    type Left = Side<S>;

    const MERGE: Option<Merge<Side<S>>> = Some(|left, more| *left = *left + *more);

    const CORNERS: Option<Corners<Side<S>>> = C::CORNERS;

    const CHEAP: bool = C::CHEAP;

    fn prepare(&mut self, node: &Measure) {
        self.prepare_output(node, 0);
    }

    fn clear(&self, left: &mut Side<S>) {
        *left = Side::default();
    }

    #[inline]
    fn add(&self, _: &Measure, left: &mut Side<S>, place: usize) {
        *left = *left + self.rows[place];
    }

    fn weight(left: &Side<S>) -> u64 {
        left.weight
    }

    #[inline]
    fn score(&self, node: &Measure, left: &Side<S>) -> f64 {
        C::score(node, *left, self.all - *left, 1.0)
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        C::gain(node, score)
    }

    fn predictions(&self, _: &Measure, left: &Side<S>) -> Option<[f64; 2]> {
        Some([*left, self.all - *left].map(|side| side.sum.real() / side.weight.real()))
    }
}

/// Several outputs, whose scores are added in order.
#[derive(Default)]
pub(in crate::cpu) struct ManySums<S, C>(Vec<OneSum<S, C>>);

impl<S: Sum, C: SumScore<S>> Tally for ManySums<S, C> {
    type Left = Vec<Side<S>>;

    fn prepare(&mut self, node: &Measure) {
        self.0.resize_with(node.scales.len(), OneSum::default);
        self.0.iter_mut().enumerate().for_each(|(output, one)| one.prepare_output(node, output));
    }

    fn clear(&self, left: &mut Self::Left) {
        left.clear();
        left.resize(self.0.len(), Side::default());
    }

    fn add(&self, node: &Measure, left: &mut Self::Left, place: usize) {
        self.0.iter().zip(left).for_each(|(one, left)| one.add(node, left, place));
    }

    fn weight(left: &Self::Left) -> u64 {
        left[0].weight
    }

    fn score(&self, node: &Measure, left: &Self::Left) -> f64 {
        self.0.iter().zip(left).zip(&node.scales).fold(0.0, |score, ((one, &left), scale)| {
            score + C::score(node, left, one.all - left, scale.share)
        })
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        C::gain(node, score)
    }
}
