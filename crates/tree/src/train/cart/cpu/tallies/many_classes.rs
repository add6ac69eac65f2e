//! A tally of the classes of several outputs, whose scores are added in order.

use std::marker::PhantomData;

use super::Tally;
use super::numbering::Numbering;
use crate::numeric::fixed::Sum;
use crate::numeric::sort::key_of;
use crate::train::cart::cpu::criteria::score::ClassScore;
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
    /// The sum of those sums.
    terms: f64,
    numbering: Numbering,
    criterion: PhantomData<C>,
}

#[derive(Clone, Default)]
pub(crate) struct Left<S> {
    weight: u64,
    class_weights: Vec<u64>,
    /// Each output's sum of terms on the left and on the right.
    terms: Vec<[S; 2]>,
    /// Whether those are kept, which costs more than it saves where cuts are few.
    keeps_terms: bool,
}

impl<S: Sum, C: ClassScore<S>> Tally for ManyClasses<S, C> {
    type Left = Left<S>;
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
    }

    fn clear(&self, left: &mut Left<S>) {
        left.weight = 0;
        left.terms.clear();
        left.terms.extend(self.outputs.iter().map(|&(_, all)| [S::default(), all]));
        left.class_weights.clear();
        left.class_weights.resize(self.totals.len(), 0);
    }

    fn expect(&self, left: &mut Left<S>, items: &[u64]) {
        let cuts = items.windows(2).filter(|two| key_of(two[0]) != key_of(two[1])).count();
        left.keeps_terms = 2 * cuts * self.totals.len() > items.len() * self.outputs.len();
    }

    #[inline]
    fn add(&self, node: &Measure, left: &mut Left<S>, (place, _): (usize, u64)) {
        let (weight, count) = (node.weights[place], self.outputs.len());
        let classes = self.rows[place * count..][..count].iter().map(|&class| class as usize);
        left.weight += weight;
        if !left.keeps_terms {
            return classes.for_each(|class| left.class_weights[class] += weight);
        }
        for (class, [on_left, on_right]) in classes.zip(&mut left.terms) {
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
    fn may_reach(&self, node: &Measure, left: &Left<S>, least: f64) -> bool {
        if !left.keeps_terms {
            return true;
        }
        let add = |[a, b]: [f64; 2], own: &[S; 2]| [a + own[0].real(), b + own[1].real()];
        let [on_left, on_right] = left.terms.iter().fold([0.0; 2], add);
        let error = (self.outputs.len() + 8) as f64 * 4.0 * f64::EPSILON;
        let terms = [on_left * (1.0 + error), on_right * (1.0 + error), self.terms * (1.0 - error)];
        C::bound(node, left.weight, terms) >= least
    }

    fn score(&self, node: &Measure, left: &Left<S>) -> f64 {
        let (mut start, mut score) = (0, 0.0);
        let score_of = C::for_weights(node, [left.weight, node.weight - left.weight]);
        for (&(end, all), &(mut terms)) in self.outputs.iter().zip(&left.terms) {
            if !left.keeps_terms {
                terms = Default::default();
                for (&own, &total) in
                    left.class_weights[start..end].iter().zip(&self.totals[start..end])
                {
                    terms = [terms[0] + C::term(node, own), terms[1] + C::term(node, total - own)];
                }
            }
            score += score_of(terms, all);
            start = end;
        }
        score
    }

    fn gain(node: &Measure, score: f64) -> f64 {
        C::gain(node, score)
    }
}
