//! A tally of weight and weighted target, for regression and for two classes.

use std::marker::PhantomData;

use super::{Corners, Load, Tally};
use crate::numeric::fixed::Sum;
use crate::train::cart::cpu::criteria::score::{Side, SumScore};
use crate::train::cart::cpu::measure::Measure;

#[derive(Default)]
pub(crate) struct OneSum<S, C> {
    rows: Vec<Side<S>>,
    all: Side<S>,
    base: f64,
    criterion: PhantomData<C>,
}

impl<S: Sum + Load, C: SumScore<S>> Tally for OneSum<S, C> {
    type Left = Side<S>;
    type Load = Side<S>;

    const CORNERS: Option<Corners<Side<S>>> = C::CORNERS;

    const CHEAP: bool = C::CHEAP;

    fn prepare(&mut self, node: &Measure) {
        self.base = node.scales[0].origin * node.scales[0].factor;
        self.rows.resize(self.rows.len().max(node.weights.len()), Side::default());
        let (rows, mut all) = (&mut self.rows[..node.weights.len()], Side::default());
        for (row, (weight, y)) in rows.iter_mut().zip(node.fixed(0)) {
            *row = Side { weight, sum: S::from(weight) * S::from(y) };
            all = all + *row;
        }
        self.all = all;
    }

    fn clear(&self, left: &mut Side<S>) {
        *left = Side::default();
    }

    #[inline]
    fn channels(&self) -> Option<usize> {
        Some(1)
    }

    #[inline]
    fn load(&self, place: usize) -> (usize, Side<S>) {
        (0, self.rows[place])
    }

    #[inline]
    fn add(&self, _: &Measure, left: &mut Side<S>, (_, load): (usize, Side<S>)) {
        *left = *left + load;
    }

    fn weight(left: &Side<S>) -> u64 {
        left.weight
    }

    #[inline]
    fn score(&self, node: &Measure, left: &Side<S>) -> f64 {
        C::score(node, *left, self.all - *left, 1.0, self.base)
    }

    #[inline]
    fn may_reach(&self, node: &Measure, left: &Side<S>, least: f64) -> bool {
        C::CHEAP || C::bound(node, *left, self.all - *left, 1.0, self.base) >= least
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        C::gain(node, score)
    }

    fn predictions(&self, _: &Measure, left: &Side<S>) -> Option<[f64; 2]> {
        Some([*left, self.all - *left].map(|side| side.sum.real() / side.weight.real()))
    }
}
