//! A tally of any number of classes, in which a row costs the same however many there are.
//!
//! Each side keeps the sum of one term for each class. A row that crosses changes only the terms
//! of its own class.

use std::marker::PhantomData;

use super::Tally;
use crate::cpu::criteria::{ClassScore, Side};
use crate::cpu::measure::Measure;
use crate::fixed::Sum;

#[derive(Default)]
pub(in crate::cpu) struct Classes<S, C> {
    /// For each output and row, its class as a place in `totals`.
    classes: Vec<u32>,
    /// The weight of each class that is present.
    totals: Vec<u64>,
    /// For each output, the sum of the terms of its classes.
    terms: Vec<S>,
    /// One more than each label's place in `totals`; all zero between outputs.
    places: Vec<u32>,
    criterion: PhantomData<C>,
}

#[derive(Clone, Default)]
pub(in crate::cpu) struct Left<S> {
    weight: u64,
    class_weights: Vec<u64>,
    /// For each output, the sum of terms on the left and on the right.
    terms: Vec<[S; 2]>,
}

impl<S: Sum, C: ClassScore<S>> Tally for Classes<S, C> {
    type Left = Left<S>;

    fn prepare(&mut self, node: &Measure) {
        self.classes.clear();
        self.totals.clear();
        self.terms.clear();
        for output in 0..node.scales.len() {
            let first = self.totals.len();
            for (&label, weight) in node.targets(output).iter().zip(&node.weights) {
                if self.places.len() <= label as usize {
                    self.places.resize(label as usize + 1, 0);
                }
                let place = &mut self.places[label as usize];
                if *place == 0 {
                    self.totals.push(0);
                    *place = self.totals.len() as u32;
                }
                self.classes.push(*place - 1);
                self.totals[*place as usize - 1] += weight;
            }
            node.targets(output).iter().for_each(|&label| self.places[label as usize] = 0);
            let terms = self.totals[first..].iter().map(|&total| C::term(node, total));
            self.terms.push(terms.fold(S::default(), |sum, term| sum + term));
        }
    }

    fn clear(&self, left: &mut Left<S>) {
        left.weight = 0;
        left.class_weights.clear();
        left.class_weights.resize(self.totals.len(), 0);
        left.terms.clear();
        left.terms.extend(self.terms.iter().map(|&all| [S::default(), all]));
    }

    #[inline]
    fn add(&self, node: &Measure, left: &mut Left<S>, place: usize) {
        let weight = node.weights[place];
        left.weight += weight;
        for (output, [on_left, on_right]) in left.terms.iter_mut().enumerate() {
            let class = self.classes[output * node.weights.len() + place] as usize;
            let before = left.class_weights[class];
            let rest = self.totals[class] - before;
            left.class_weights[class] = before + weight;
            *on_left = *on_left + C::term(node, before + weight) - C::term(node, before);
            *on_right = *on_right + C::term(node, rest - weight) - C::term(node, rest);
        }
    }

    fn weight(left: &Left<S>) -> u64 {
        left.weight
    }

    #[inline]
    fn score(&self, node: &Measure, left: &Left<S>) -> f64 {
        left.terms.iter().zip(&self.terms).fold(0.0, |score, (&[on_left, on_right], &all)| {
            let right = Side { weight: node.weight - left.weight, sum: on_right };
            score + C::score(node, Side { weight: left.weight, sum: on_left }, right, all)
        })
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        C::gain(node, score)
    }
}
