//! A tally of any number of classes, in which a row costs the same however many there are.
//!
//! Each side keeps the sum of one term for each class. A row that crosses changes only the terms
//! of its own class.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::{OneOutput, Tally};
use crate::numeric::fixed::Sum;
use crate::train::cart::cpu::criteria::score::{ClassScore, Side};
use crate::train::cart::cpu::measure::Measure;

#[derive(Default)]
pub(crate) struct Classes<S, C> {
    /// Each row's class, as a place in `totals`, and its weight.
    rows: Vec<(usize, u64)>,
    /// The weight of each class that is present.
    totals: Vec<u64>,
    /// The sum of their terms.
    terms: S,
    /// One more than each label's place in `totals`; all zero between nodes.
    places: Vec<u32>,
    criterion: PhantomData<C>,
}

#[derive(Clone, Default)]
pub(crate) struct Left<S> {
    weight: u64,
    class_weights: Vec<u64>,
    /// The sum of terms on the left and on the right.
    terms: [S; 2],
}

impl<S: Sum, C: ClassScore<S>> OneOutput for Classes<S, C> {
    fn prepare_output(&mut self, node: &Measure, output: usize) {
        let Self { rows, totals, places, .. } = self;
        let mut labels = SmallVec::<[usize; 32]>::new();
        rows.clear();
        totals.clear();
        rows.extend(node.targets(output).iter().zip(&node.weights).map(|(&label, &weight)| {
            let label = label as i64 as usize;
            if places.len() <= label {
                places.resize(label + 1, 0);
            }
            if places[label] == 0 {
                totals.push(0);
                labels.push(label);
                places[label] = totals.len() as u32;
            }
            let class = places[label] as usize - 1;
            totals[class] += weight;
            (class, weight)
        }));
        labels.iter().for_each(|&label| places[label] = 0);
        self.terms = totals.iter().fold(S::default(), |sum, &total| sum + C::term(node, total));
    }

    #[inline]
    fn score_output(&self, node: &Measure, left: &Left<S>, _: f64) -> f64 {
        let right = Side { weight: node.weight - left.weight, sum: left.terms[1] };
        C::score(node, Side { weight: left.weight, sum: left.terms[0] }, right, self.terms)
    }
}

impl<S: Sum, C: ClassScore<S>> Tally for Classes<S, C> {
    type Left = Left<S>;
    type Load = u64;

    const CHEAP: bool = C::CHEAP;

    fn prepare(&mut self, node: &Measure) {
        self.prepare_output(node, 0);
    }

    fn clear(&self, left: &mut Left<S>) {
        (left.weight, left.terms) = (0, [S::default(), self.terms]);
        left.class_weights.clear();
        left.class_weights.resize(self.totals.len(), 0);
    }

    #[inline]
    fn channels(&self) -> Option<usize> {
        Some(self.totals.len())
    }

    #[inline]
    fn load(&self, place: usize) -> (usize, u64) {
        self.rows[place]
    }

    #[inline]
    fn add(&self, node: &Measure, left: &mut Left<S>, (class, weight): (usize, u64)) {
        let ([on_left, on_right], before) = (left.terms, left.class_weights[class]);
        let rest = self.totals[class] - before;
        left.weight += weight;
        left.class_weights[class] = before + weight;
        left.terms = [
            on_left + C::term(node, before + weight) - C::term(node, before),
            on_right + C::term(node, rest - weight) - C::term(node, rest),
        ];
    }

    fn weight(left: &Left<S>) -> u64 {
        left.weight
    }

    #[inline]
    fn score(&self, node: &Measure, left: &Left<S>) -> f64 {
        self.score_output(node, left, 1.0)
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        C::gain(node, score)
    }
}
