//! A tally of the classes of several outputs, whose scores are added in order.

use std::marker::PhantomData;

use super::Tally;
use super::numbering::Numbering;
use crate::numeric::fixed::Sum;
use crate::numeric::sort::key_of;
use crate::train::cart::cpu::criteria::score::{ClassScore, Side};
use crate::train::cart::cpu::lanes::first;
use crate::train::cart::cpu::measure::Measure;

#[derive(Default)]
pub(crate) struct ManyClasses<S, C> {
    /// One row's classes after another's, as places in `totals`.
    rows: Vec<u32>,
    /// The weight of each class that is present, one output's after another's.
    totals: Vec<u64>,
    /// Where each output's classes end there, and the sum of their terms.
    outputs: Vec<(usize, S)>,
    /// The sum of those sums, and the share of it that rounding can move.
    terms: f64,
    error: f64,
    numbering: Numbering,
    criterion: PhantomData<C>,
}

#[derive(Clone, Default)]
pub(crate) struct Left {
    weight: u64,
    class_weights: Vec<u64>,
    /// About the sum of all terms on the left and on the right.
    terms: [f64; 2],
    /// Whether those are kept, which costs more than it saves where cuts are few.
    keeps_terms: bool,
}

impl<S: Sum, C: ClassScore<S>> Tally for ManyClasses<S, C> {
    type Left = Left;
    type Load = u64;

    fn prepare(&mut self, node: &Measure) {
        let Self { rows, totals, outputs, numbering, .. } = self;
        let count = node.scales.len();
        numbering.count(node, totals);
        let Numbering { firsts, numbers, ends, .. } = numbering;
        let rows = first(rows, node.labels().len()).chunks_exact_mut(count);
        for (row, labels) in rows.zip(node.labels().chunks_exact(count)) {
            for ((class, label), first) in row.iter_mut().zip(labels).zip(&*firsts) {
                *class = numbers[(first + label) as usize];
            }
        }
        outputs.clear();
        for (&start, &end) in [0].iter().chain(&*ends).zip(&*ends) {
            let own = totals[start as usize..end as usize].iter();
            outputs
                .push((end as usize, own.fold(S::default(), |sum, &own| sum + C::term(node, own))));
        }
        self.terms = outputs.iter().map(|(_, terms)| terms.real()).sum();
        self.error = (node.weights.len() + count + 8) as f64 * 4.0 * f64::EPSILON;
    }

    fn clear(&self, left: &mut Left) {
        (left.weight, left.terms) = (0, [0.0, self.terms]);
        left.class_weights.clear();
        left.class_weights.resize(self.totals.len(), 0);
    }

    fn expect(&self, left: &mut Left, items: &[u64]) {
        let cuts = items.windows(2).filter(|two| key_of(two[0]) != key_of(two[1])).count();
        left.keeps_terms = 2 * cuts * self.totals.len() > items.len() * self.outputs.len();
    }

    #[inline]
    fn add(&self, node: &Measure, left: &mut Left, (place, _): (usize, u64)) {
        let (weight, count, mut moved) = (node.weights[place], self.outputs.len(), [0.0; 2]);
        let classes = &self.rows[place * count..][..count];
        if !left.keeps_terms {
            classes.iter().for_each(|&class| left.class_weights[class as usize] += weight);
            return left.weight += weight;
        }
        for &class in classes {
            let before = left.class_weights[class as usize];
            left.class_weights[class as usize] = before + weight;
            moved[0] += C::rise(node, before, weight).real();
            moved[1] += C::rise(node, self.totals[class as usize] - before - weight, weight).real();
        }
        (left.weight, left.terms) =
            (left.weight + weight, [left.terms[0] + moved[0], left.terms[1] - moved[1]]);
    }

    fn weight(left: &Left) -> u64 {
        left.weight
    }

    #[inline]
    fn may_reach(&self, node: &Measure, left: &Left, least: f64) -> bool {
        let slack = self.error * self.terms;
        let terms = [left.terms[0] * (1.0 + self.error), left.terms[1] + slack, self.terms - slack];
        !left.keeps_terms || C::bound(node, left.weight, terms) >= least
    }

    fn score(&self, node: &Measure, left: &Left) -> f64 {
        let (mut start, mut score) = (0, 0.0);
        for &(end, all) in &self.outputs {
            let mut sides = [left.weight, node.weight - left.weight]
                .map(|weight| Side { weight, sum: S::default() });
            for (&own, &total) in
                left.class_weights[start..end].iter().zip(&self.totals[start..end])
            {
                sides[0].sum += C::term(node, own);
                sides[1].sum += C::term(node, total - own);
            }
            (start, score) = (end, score + C::score(node, sides[0], sides[1], all));
        }
        score
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        C::gain(node, score)
    }
}
