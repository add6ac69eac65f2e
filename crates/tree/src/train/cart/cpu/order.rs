//! Orders the categories of one feature in one node. kernels/cart/order.cu does the same on the GPU.
//!
//! - Values, or two classes: by the mean target. The best of all subsets is then a cut of this order.
//! - More classes: each class gets a random number, and a category the mean number of its rows. Then,
//!   [`ROUNDS`] times, each class is renumbered by its share of rows in the categories above the node's
//!   mean. That turns the order towards the one in which the categories differ most.
//! - Several outputs: as above, for one that is drawn among those that vary in the node.
//! - The random splitter: each category gets rank 0 or 1 by the toss of a coin, but both are taken.

use super::measure::Measure;
use crate::data::cpu::column::Column;
use crate::numeric::fixed::Sum;
use crate::numeric::random::Key;
use crate::numeric::sort::{item, key_of, place_of};

const ROUNDS: usize = 2;
/// The bits of a class's number.
const CLASS_BITS: u32 = 20;

// What the key is used for. Each class or category takes a number from `EACH` on.
const OUTPUT: u64 = 0;
const EACH: u64 = 1;

/// How a fit orders categories.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    ByMean,
    ByClasses,
    Random,
}

/// The rows of one category, or of one class.
#[derive(Clone, Copy, Default)]
struct Group {
    id: u32,
    weight: u64,
    sum: u128,
    /// First the bits of its mean, which order as means do. In the end, a category's new rank.
    key: u64,
}

impl Group {
    fn mean(&self) -> f64 {
        self.sum.real() / self.weight.real()
    }
}

#[derive(Default)]
struct Groups {
    present: Vec<Group>,
    /// One more than each id's place in `present`, or 0.
    places: Vec<u32>,
}

impl Groups {
    /// Adds up rows that are given as an id, a weight and a value.
    fn add_up(&mut self, rows: impl Iterator<Item = (u32, u64, u64)>) {
        self.present.drain(..).for_each(|group| self.places[group.id as usize] = 0);
        for (id, weight, value) in rows {
            self.places.resize(self.places.len().max(id as usize + 1), 0);
            if self.places[id as usize] == 0 {
                self.present.push(Group { id, ..Group::default() });
                self.places[id as usize] = self.present.len() as u32;
            }
            let group = &mut self.present[self.places[id as usize] as usize - 1];
            group.weight += weight;
            group.sum += u128::from(weight) * u128::from(value);
        }
        self.present.iter_mut().for_each(|group| group.key = group.mean().to_bits());
    }

    #[inline]
    fn key_of(&self, id: u32) -> u64 {
        self.present[self.places[id as usize] as usize - 1].key
    }
}

/// Memory that one ordering after another reuses.
#[derive(Default)]
pub(super) struct Orderer {
    categories: Groups,
    classes: Groups,
    order: Vec<(u64, u32)>,
}

impl Orderer {
    /// Gives `items`, one for each of the node's rows in turn, their new ranks, and returns the
    /// greatest. The least is 0, and NaN keeps its own.
    pub fn reorder(
        &mut self,
        method: Method,
        key: Key,
        node: &Measure,
        column: &Column,
        items: &mut [u64],
    ) -> u32 {
        let Self { categories, classes, order } = self;
        let output = draw_output(key, node);
        let rows = || items.iter().map(|&item| key_of(item)).zip(node.fixed(output));
        let first_number = |class: u64| key.at(EACH + class) >> (64 - CLASS_BITS);
        categories.add_up(rows().map(|(rank, (weight, y))| {
            (rank, weight, if method == Method::ByClasses { first_number(y) } else { y })
        }));
        for _ in (0..ROUNDS).filter(|_| method == Method::ByClasses) {
            let sum: u128 = categories.present.iter().map(|group| group.sum).sum();
            let middle = (sum.real() / node.weight.real()).to_bits();
            classes.add_up(rows().map(|(rank, (weight, class))| {
                (class as u32, weight, u64::from(categories.key_of(rank) > middle) << CLASS_BITS)
            }));
            let number = |class: u64| f64::from_bits(classes.key_of(class as u32)) as u64;
            categories.add_up(rows().map(|(rank, (weight, class))| (rank, weight, number(class))));
        }

        let missing = column.missing();
        let present = categories.present.iter().filter(|group| group.id != missing);
        order.clear();
        order.extend(present.map(|&Group { id, key: mean, .. }| match method {
            Method::Random => (key.at(EACH + u64::from(column.values[id as usize].to_bits())), id),
            _ => (mean, id),
        }));
        order.sort_unstable();
        for (place, &(toss, id)) in order.iter().enumerate() {
            let is_right = place > 0 && (toss >> 63 == 1 || place + 1 == order.len());
            let rank = if method == Method::Random { is_right.into() } else { place as u64 };
            categories.present[categories.places[id as usize] as usize - 1].key = rank;
        }
        items.iter_mut().fold(0, |top, own| {
            let rank = key_of(*own);
            let rank = if rank == missing { rank } else { categories.key_of(rank) as u32 };
            *own = item(rank, place_of(*own));
            top.max(rank)
        })
    }
}

/// The first output that varies in the node, counting round from a random one.
fn draw_output(key: Key, node: &Measure) -> usize {
    let outputs = node.scales.len();
    let first = key.below(OUTPUT, outputs as u64) as usize;
    let varies = |&output: &usize| {
        let mut targets = node.fixed(output).map(|row| row.1);
        outputs == 1 || targets.next().is_some_and(|first| targets.any(|y| y != first))
    };
    (first..outputs).chain(0..first).find(varies).unwrap_or(first)
}
