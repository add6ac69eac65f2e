//! What the two devices are asked to do: passes round the tours of some trees.

use std::collections::BTreeMap;
use std::ops::Range;

use woodlot_gpu::device_struct;

use super::quadrature::{Point, points};
use super::tour::Tour;
use crate::error::Result;
use crate::model::Schema;
use crate::numeric::fixed::exponent_above;
use crate::runtime::control::Control;

/// The points of the quadrature that one pass takes.
pub(super) const POINTS: usize = 4;

/// In place of a slot.
pub(super) const NO_SLOT: u32 = u32::MAX;

device_struct! {
    /// One of the numbers that a tree predicts.
    pub(super) struct Channel {
        /// It is taken from every leaf, so that a large offset costs no digits.
        pub mean: f64,
        /// What makes whole numbers of its values.
        pub unit: f64,
        /// Its number within the tree.
        pub own: u32,
        /// Its first column, among those of all the explained numbers.
        pub first_sum: u32,
        /// The slot whose interactions with the others the pass gives, in place of their values.
        pub partner: u32,
    }

    pub(super) struct Pass {
        pub points: [Point; POINTS],
        pub channel: Channel,
        /// Its place in the group.
        pub tour: u32,
        /// Whether a product of factors could be too small for `f64`.
        pub is_deep: u32,
    }
}

pub(super) struct Group<'a> {
    pub schema: &'a Schema,
    pub tours: Vec<Tour<'a>>,
    pub passes: Vec<Pass>,
    /// With one, a pass walks pairs of rows, and has no use for its points.
    pub background: Option<&'a Background>,
}

/// The rows that stand for what is not known.
pub(super) struct Background {
    /// The rows of one input after another.
    pub cells: Vec<f32>,
    pub rows: usize,
}

impl<'a> Group<'a> {
    /// `channels` has those to explain for each tour.
    pub fn new(
        schema: &'a Schema,
        tours: Vec<Tour<'a>>,
        channels: Vec<Vec<Channel>>,
        background: Option<&'a Background>,
    ) -> Self {
        let (mut passes, mut rules) = (Vec::new(), BTreeMap::new());
        for ((number, tour), channels) in (0..).zip(&tours).zip(channels) {
            let count = tour.most_columns.div_ceil(2).next_multiple_of(POINTS);
            let count = if background.is_some() { count.min(POINTS) } else { count };
            let rule: &Vec<Point> = rules.entry(count).or_insert_with(|| points(count));
            for &points in rule.as_chunks::<POINTS>().0 {
                // A factor is at least its share times 1 - t.
                let bits = |x: f64| i64::from(1 - exponent_above(x));
                let lost = bits(tour.least_share)
                    + tour.most_columns as i64 * bits(points[POINTS - 1].rest);
                let pass =
                    |&channel| Pass { points, channel, tour: number, is_deep: (lost > 900).into() };
                passes.extend(channels.iter().map(pass));
            }
        }
        Self { schema, tours, passes, background }
    }
}

/// Adds up the passes for some rows, on one device.
pub(super) trait Adder: Sync {
    /// The most bytes that the rows may take, and the most that a group may.
    fn room(&self) -> usize;

    /// How many groups are worth having under way together.
    fn groups_at_once(&self) -> usize;

    /// Takes the cells of so many `rows`, and makes so many `sums` zero.
    fn start(&mut self, cells: Vec<f32>, rows: usize, sums: usize) -> Result<()>;

    /// Doing all of `group` counts as so many `rows` of progress.
    fn add(&self, group: &Group, rows: usize, control: &Control) -> Result<()>;

    /// The sums: each row's, for one of [`Channel::first_sum`]'s columns after another.
    fn finish(&mut self) -> Result<Vec<i64>>;
}

/// The rows that the `done` ones of `all` equal steps stand for.
pub(super) fn progress(rows: usize, done: Range<usize>, all: usize) -> usize {
    let up_to = |steps: usize| (rows as u128 * steps as u128 / all as u128) as usize;
    up_to(done.end) - up_to(done.start)
}
