//! Screens for entropy, and for Gini on more than two classes.

mod bounds;
mod estimate;

use bytemuck::cast_slice;

use super::cells::{COUNT, Cells, TARGET};
use super::keys::{Bins, Keys};
use super::node::Screened;
use super::pairs::{MAX_SMALL_ROWS, sums_above};
use super::scratch::Counter;
use super::targets::Targets;
use crate::train::cart::cpu::criteria::entropy::Entropy;
use crate::train::cart::cpu::criteria::gini::Gini;
use crate::train::cart::cpu::criteria::score::{ClassScore, Side};
use crate::train::cart::cpu::lanes::{Floats, Ints, LANES, first, set_bits};
use crate::train::cart::cpu::measure::Measure;
use estimate::{Cuts, least_estimate};

/// The most classes in a screened node. The cost grows with them, and that of a sort does not.
pub(super) const MAX_CLASSES: usize = 32;
/// In a small node each class's weight takes a byte, and this many share a word.
const PACKED: usize = 4;
const BINS_A_ROOT: usize = 4;

/// A node's rows by class. Only the classes that it has are numbered.
#[derive(Default)]
pub(super) struct Classes {
    is_entropy: bool,
    rows: usize,
    /// Each row's weight and class. Spare lanes weigh nothing.
    weights: Vec<Ints>,
    classes: Vec<Ints>,
    pub weight: i32,
    pub heaviest: u32,
    pub count: usize,
    all: [Class; MAX_CLASSES],
    /// The sum of the classes' exact terms.
    terms: u64,
    /// The estimate that stands for an exact score of 1.
    unit: f64,
}

#[derive(Clone, Copy, Default)]
struct Class {
    weight: i32,
    share: f32,
}

/// One side of a cut.
pub(super) struct Sums {
    weight: u64,
    by_class: [i32; MAX_CLASSES],
    /// The sum of exact terms on this side, and on the other.
    terms: [u64; 2],
}

impl Classes {
    /// Reads the rows.
    #[inline(always)]
    pub fn read(&mut self, cells: &Cells) {
        let (width, labels) = (cells.width(), cells.column(TARGET));
        let (weights, classes) = (first(&mut self.weights, width), first(&mut self.classes, width));
        let (mut present, mut heaviest) = (Ints::all(0), Ints::all(0));
        for (chunk, &count) in cells.column(COUNT).iter().enumerate() {
            (weights[chunk], classes[chunk]) = (cells.weights(chunk, count), Ints::all(0));
            (present, heaviest) =
                (present | Ints::all(1) << labels[chunk], heaviest.max(weights[chunk]));
        }
        (self.rows, self.heaviest) = (cells.rows, heaviest.greatest() as u32);
        (self.weight, self.count) = (0, 0);
        for label in set_bits((present.union() as u32).into()) {
            let mut total = Ints::all(0);
            for ((&own, &weight), class) in labels.iter().zip(&*weights).zip(&mut *classes) {
                let is_own = own.equals(Ints::all(label as i32));
                total = total + (is_own & weight);
                *class = *class | (is_own & Ints::all(self.count as i32));
            }
            self.all[self.count].weight = total.sum();
            (self.weight, self.count) = (self.weight + total.sum(), self.count + 1);
        }
    }

    /// Gets ready to score the cuts of the node that was read last.
    #[inline(always)]
    pub fn prepare(&mut self, measure: &Measure, is_entropy: bool) {
        (self.is_entropy, self.terms) = (is_entropy, 0);
        for class in 0..self.count {
            self.all[class].share = self.all[class].weight as f32 / self.weight as f32;
            self.terms += self.term(measure, self.all[class].weight);
        }
        self.unit = match is_entropy {
            true => std::f64::consts::LN_2 / measure.entropy_factor,
            false => self.weight.into(),
        };
    }

    #[inline(always)]
    fn term(&self, measure: &Measure, weight: i32) -> u64 {
        match self.is_entropy {
            true => Entropy::term(measure, weight as u64),
            false => Gini::term(measure, weight as u64),
        }
    }

    #[inline(always)]
    fn sums(&self, measure: &Measure, by_class: [i32; MAX_CLASSES]) -> Sums {
        let (mut weight, mut terms) = (0, [0; 2]);
        for (&own, class) in by_class.iter().zip(&self.all).take(self.count) {
            weight += own as u64;
            terms[0] += self.term(measure, own);
            terms[1] += self.term(measure, class.weight - own);
        }
        Sums { weight, by_class, terms }
    }

    /// The class and the weight of the row at `place`.
    #[inline(always)]
    fn row(&self, place: usize) -> (usize, i32) {
        let lane = |lanes| cast_slice::<Ints, i32>(lanes)[place];
        (lane(&self.classes) as usize % MAX_CLASSES, lane(&self.weights))
    }

    /// The estimates of cuts with `weight` on one side, of which `by_class` has each class's.
    #[inline(always)]
    fn estimate<const ENTROPY: bool>(&self, by_class: &[Ints], weight: Ints) -> Ints {
        let (cuts, mut parts) = (Cuts::new(weight, self.weight), Floats::all(0.0));
        for (&own, class) in by_class.iter().zip(&self.all) {
            parts = parts + cuts.part::<ENTROPY>(own, class.weight, class.share);
        }
        cuts.estimate::<ENTROPY>(parts).bits()
    }

    /// Estimates the cuts that have `packed` on one side, each word's lanes after another's.
    #[inline(always)]
    fn estimate_packed<const ENTROPY: bool>(
        &self,
        node: &Screened,
        packed: &[[Ints; MAX_SMALL_ROWS / LANES]],
        estimates: &mut [Ints],
        guess: &mut Ints,
    ) {
        for (chunk, estimate) in estimates.iter_mut().enumerate() {
            let mut words = Ints::all(0);
            for word in packed {
                words = words + word[chunk];
            }
            let halves = words + (words >> Ints::all(16));
            let weight = (halves + (halves >> Ints::all(8))) & Ints::all(0xff);
            let (cuts, mut parts) = (Cuts::new(weight, self.weight), Floats::all(0.0));
            for (at, class) in self.all[..self.count].iter().enumerate() {
                let own = packed[at / PACKED][chunk] >> Ints::all(8 * (at % PACKED) as i32);
                parts =
                    parts + cuts.part::<ENTROPY>(own & Ints::all(0xff), class.weight, class.share);
            }
            let bits = cuts.estimate::<ENTROPY>(parts).bits();
            *estimate = bits | node.is_lighter(weight, node.possible_weight);
            *guess = guess.max(bits | node.is_lighter(weight, node.sure_weight));
        }
    }
}

impl Targets for Classes {
    type Sums = Sums;

    const BOUNDS_NEXT_START: bool = false;

    #[inline(always)]
    fn is_small(&self) -> bool {
        self.rows <= MAX_SMALL_ROWS && self.weight <= u8::MAX.into()
    }

    #[inline(always)]
    fn of_rows(&self, node: &Screened, places: u64) -> Sums {
        let mut by_class = [0; MAX_CLASSES];
        for (class, weight) in set_bits(places).map(|place| self.row(place)) {
            by_class[class] += weight;
        }
        self.sums(node.measure, by_class)
    }

    #[inline(always)]
    fn up_to(&self, node: &Screened, keys: Keys, limit: i32) -> Sums {
        let mut by_class = [0; MAX_CLASSES];
        for start in (0..self.count).step_by(4) {
            let mut sums = [Ints::all(0); 4];
            for ((&words, &weight), &class) in
                keys.words.iter().zip(&self.weights).zip(&self.classes)
            {
                let weight = Ints::all(limit + 1).above(keys.field.of(words)) & weight;
                for (at, sum) in sums.iter_mut().enumerate() {
                    *sum = *sum + (class.equals(Ints::all((start + at) as i32)) & weight);
                }
            }
            for (at, sum) in sums.into_iter().enumerate() {
                by_class[start + at] = sum.sum();
            }
        }
        self.sums(node.measure, by_class)
    }

    #[inline(always)]
    fn add(&self, node: &Screened, sums: &mut Sums, place: usize) {
        let (class, weight) = self.row(place);
        let (own, term) = (sums.by_class[class], |weight| self.term(node.measure, weight));
        let rest = self.all[class].weight - own;
        sums.weight += weight as u64;
        sums.by_class[class] += weight;
        sums.terms[0] = sums.terms[0] + term(own + weight) - term(own);
        sums.terms[1] = sums.terms[1] + term(rest - weight) - term(rest);
    }

    #[inline(always)]
    fn score(&self, node: &Screened, sums: &Sums, rows: u32) -> f64 {
        if !node.allows(rows, sums.weight) {
            return f64::NEG_INFINITY;
        }
        let left = Side { weight: sums.weight, sum: sums.terms[0] };
        let right = Side { weight: self.weight as u64 - sums.weight, sum: sums.terms[1] };
        match self.is_entropy {
            true => <Entropy as ClassScore<u64>>::score(node.measure, left, right, self.terms),
            false => <Gini as ClassScore<u64>>::score(node.measure, left, right, self.terms),
        }
    }

    #[inline(always)]
    fn needed(&self, estimate: i32, score: f64) -> i32 {
        let best = f64::from(f32::from_bits(estimate.max(0) as u32)).max(score * self.unit);
        least_estimate(self.is_entropy, best, self.weight.into()).to_bits() as i32
    }

    #[inline(always)]
    fn estimate_pairs<const ROWS: usize>(
        &self,
        node: &Screened,
        keys: &[Ints],
        estimates: &mut [Ints],
    ) -> i32 {
        let (width, words) = (ROWS.div_ceil(LANES), self.count.div_ceil(PACKED));
        let mut packed = [[Ints::all(0); MAX_SMALL_ROWS / LANES]; MAX_CLASSES / PACKED];
        let mut guess = Ints::all(-1);
        for (keys, estimates) in keys.chunks_exact(width).zip(estimates.chunks_exact_mut(width)) {
            for (word, packed) in packed[..words].iter_mut().enumerate() {
                let mut loads = [Ints::all(0); MAX_SMALL_ROWS / LANES];
                for (chunk, load) in loads[..width].iter_mut().enumerate() {
                    let class = self.classes[chunk];
                    let is_own = (class >> Ints::all(2)).equals(Ints::all(word as i32));
                    let shift = (class & Ints::all(3)) << Ints::all(3);
                    *load = (self.weights[chunk] & is_own) << shift;
                }
                packed[..width].copy_from_slice(&sums_above::<ROWS>(keys, &loads)[..width]);
            }
            match self.is_entropy {
                true => self.estimate_packed::<true>(node, &packed[..words], estimates, &mut guess),
                false => {
                    self.estimate_packed::<false>(node, &packed[..words], estimates, &mut guess)
                }
            }
        }
        guess.greatest()
    }

    #[inline(always)]
    fn bins(&self) -> usize {
        (self.rows as f32).sqrt() as usize * BINS_A_ROOT
    }

    #[inline(always)]
    fn bound(
        &self,
        node: &Screened,
        keys: Keys,
        bins: Bins,
        counter: &mut Counter,
        bounds: &mut [Ints],
        guess: &mut Ints,
    ) -> i32 {
        let counts = self.count(keys, bins, bounds.len(), counter);
        match (self.is_entropy, bins.shift) {
            (false, 0) => self.bound_counts::<false, false>(node, counts, bounds, guess),
            (false, _) => self.bound_counts::<false, true>(node, counts, bounds, guess),
            (true, 0) => self.bound_counts::<true, false>(node, counts, bounds, guess),
            (true, _) => self.bound_counts::<true, true>(node, counts, bounds, guess),
        }
    }
}
