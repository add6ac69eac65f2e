//! A tally of any number of classes, in which a row costs the same however many there are.
//!
//! Each side keeps the sum of one term for each class. A row that crosses changes only the terms
//! of its own class.

use std::marker::PhantomData;

use super::Tally;
use super::numbering::Numbering;
use crate::numeric::fixed::Sum;
use crate::train::cart::cpu::criteria::score::{ClassScore, Side};
use crate::train::cart::cpu::lanes::first;
use crate::train::cart::cpu::measure::Measure;

#[derive(Default)]
pub(crate) struct Classes<S, C> {
    /// Each row's class, as a place in `totals`, and its weight.
    rows: Vec<[u64; 2]>,
    /// The weight of each class that is present.
    totals: Vec<u64>,
    /// The tally with no row on the left.
    empty: Left<S>,
    numbering: Numbering,
    criterion: PhantomData<C>,
}

#[derive(Clone, Default)]
pub(crate) struct Left<S> {
    weight: u64,
    /// Each class's weight, and its terms on the left and on the right.
    classes: Vec<(u64, [S; 2])>,
    /// The sums of those terms.
    terms: [S; 2],
}

impl<S: Sum, C: ClassScore<S>> Tally for Classes<S, C> {
    type Left = Left<S>;
    type Load = u64;

    const CHEAP: bool = C::CHEAP;

    fn prepare(&mut self, node: &Measure) {
        let (rows, empty) = (first(&mut self.rows, node.weights.len()), &mut self.empty);
        self.numbering.count(node, &mut self.totals);
        for ((row, &label), &weight) in rows.iter_mut().zip(node.labels()).zip(&node.weights) {
            *row = [self.numbering.numbers[label as usize].into(), weight];
        }
        empty.classes.clear();
        empty
            .classes
            .extend(self.totals.iter().map(|&total| (0, [S::default(), C::term(node, total)])));
        empty.terms[1] = empty.classes.iter().fold(S::default(), |sum, class| sum + class.1[1]);
    }

    #[inline]
    fn clear(&self, left: &mut Left<S>) {
        (left.weight, left.terms) = (0, self.empty.terms);
        left.classes.clone_from(&self.empty.classes);
    }

    #[inline]
    fn channels(&self) -> Option<usize> {
        Some(self.totals.len())
    }

    #[inline]
    fn load(&self, place: usize) -> (usize, u64) {
        (self.rows[place][0] as usize, self.rows[place][1])
    }

    #[inline]
    fn add(&self, node: &Measure, left: &mut Left<S>, (class, weight): (usize, u64)) {
        let (own, terms) = &mut left.classes[class];
        (*own, left.weight) = (*own + weight, left.weight + weight);
        let after = [C::term(node, *own), C::term(node, self.totals[class] - *own)];
        left.terms = [left.terms[0] + after[0] - terms[0], left.terms[1] + after[1] - terms[1]];
        *terms = after;
    }

    #[inline(always)]
    fn fill(&self, node: &Measure, left: &mut Left<S>, load: impl Fn(usize) -> u64) {
        (left.weight, left.terms) = Default::default();
        for (class, &total) in self.totals.iter().enumerate() {
            left.weight += load(class);
            left.terms[0] += C::term(node, load(class));
            left.terms[1] += C::term(node, total - load(class));
        }
    }

    fn weight(left: &Left<S>) -> u64 {
        left.weight
    }

    #[inline]
    fn score(&self, node: &Measure, left: &Left<S>) -> f64 {
        let right = Side { weight: node.weight - left.weight, sum: left.terms[1] };
        C::score(node, Side { weight: left.weight, sum: left.terms[0] }, right, self.empty.terms[1])
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        C::gain(node, score)
    }
}
