//! A tally of several outputs, whose scores are added in order.

use super::{OneOutput, Tally};
use crate::train::cart::cpu::measure::Measure;

#[derive(Default)]
pub(crate) struct Many<T>(Vec<T>);

impl<T: OneOutput> Tally for Many<T> {
    type Left = Vec<T::Left>;
    type Load = u64;

    fn prepare(&mut self, node: &Measure) {
        self.0.resize_with(node.scales.len(), T::default);
        self.0.iter_mut().enumerate().for_each(|(output, one)| one.prepare_output(node, output));
    }

    fn clear(&self, left: &mut Self::Left) {
        left.resize_with(self.0.len(), T::Left::default);
        self.0.iter().zip(left).for_each(|(one, left)| one.clear(left));
    }

    fn add(&self, node: &Measure, left: &mut Self::Left, (place, _): (usize, u64)) {
        self.0.iter().zip(left).for_each(|(one, left)| one.add(node, left, one.load(place)));
    }

    fn weight(left: &Self::Left) -> u64 {
        T::weight(&left[0])
    }

    fn score(&self, node: &Measure, left: &Self::Left) -> f64 {
        self.0.iter().zip(left).zip(&node.scales).fold(0.0, |score, ((one, left), scale)| {
            score + one.score_output(node, left, scale.share)
        })
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        T::gain(node, score)
    }
}
