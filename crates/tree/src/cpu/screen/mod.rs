//! A faster way to split for squared error and two-class Gini. It finds the same cut as `search`.
//!
//! It estimates cuts eight at a time in 32 bits, for several features at once, and then scores
//! exactly only those whose estimate is within its error of the best.
//!
//! A node holds its rows as `cells`. `targets` rounds their targets into `pulls`, which knows the
//! error, and `keys` finds their ranks, which `rows` reads from the table. `node` has small nodes
//! estimated by `pairs`, and larger ones by `bounds`, which leaves a few rows for `window` to sort.

mod bounds;
mod cells;
mod keys;
mod lanes;
mod node;
mod pairs;
mod pulls;
mod rows;
mod targets;
mod window;

use super::column::Column;
use super::cut::{Cut, Limits, Sides};
use super::measure::{Measure, Scale};
use super::table::{NARROW, Table, WORD};
use crate::dataset::Dataset;
use crate::error::Result;
use crate::job::Job;
use crate::params::{Criterion, Splitter};
use crate::random::Key;
use crate::sample::Entry;
pub(super) use cells::Cells;
use lanes::{Ints, with_lanes};
use node::{Scratch, Screened};
use pulls::Pulls;

/// Only lighter nodes are screened, as `f32` must hold their weights exactly.
const MAX_WEIGHT: u64 = 1 << 24;
/// Ranks stay well within 32 bits below this many rows.
const MAX_ROWS: usize = 1 << 30;

/// What all trees of one fit share.
pub(super) struct Screen<'a> {
    data: &'a Dataset<'a>,
    columns: &'a [Column<'a>],
    table: Option<&'a Table>,
    /// The column of cells at which a narrow table's words start.
    first_word: usize,
}

/// Room that one node after another reuses.
#[derive(Default)]
pub(super) struct Room {
    pulls: Pulls,
    scale: Scale,
    /// The greatest target.
    top: f64,
    varying: [i32; NARROW],
    scratch: Scratch,
    /// Cells that no node holds. As smaller children are grown first, the last seldom has to grow.
    #[expect(clippy::vec_box, reason = "cells pass from node to node, and a box is quick to move")]
    pub unused: Vec<Box<Cells>>,
}

pub(crate) fn can_screen(job: &Job) -> bool {
    let (params, data) = (job.params, job.data);
    let is_variance = (params.criterion == Criterion::Gini && data.is_binary())
        || (params.criterion == Criterion::SquaredError && data.outputs == 1);
    is_variance
        && params.splitter == Splitter::Best
        && params.monotonic.is_empty()
        && !job.sampler.is_fractional()
        && data.x.dense().is_some()
        && data.x.rows() < MAX_ROWS
        && cfg!(target_endian = "little")
        && lanes::are_available()
}

impl<'a> Screen<'a> {
    /// `None` unless `job` can be screened.
    pub fn new(job: &'a Job, columns: &'a [Column<'a>], table: Option<&'a Table>) -> Option<Self> {
        let data = job.data;
        can_screen(job).then(|| {
            let first_word = cells::TARGET + if data.is_binary() { 0 } else { 2 };
            Self { data, columns, table, first_word }
        })
    }

    #[inline(always)]
    fn narrow(&self) -> Option<&Table> {
        self.table.filter(|table| table.is_narrow)
    }

    /// The words of the table that cells hold for each row.
    #[inline(always)]
    fn words(&self) -> usize {
        self.narrow().map_or(0, |table| table.row_bytes / WORD)
    }

    /// The cells of a node, unless it is too heavy to screen.
    pub fn load(&self, entries: &[Entry], room: &mut Room) -> Option<Box<Cells>> {
        let weight: u64 = entries.iter().map(|entry| u64::from(entry.count())).sum();
        (weight < MAX_WEIGHT).then(|| {
            let mut cells = room.unused.pop().unwrap_or_default();
            with_lanes(
                #[inline(always)]
                || cells.load(self, entries),
            );
            cells
        })
    }

    /// Returns whether the node's targets are all the same.
    pub fn measure(&self, cells: &Cells, measure: &mut Measure, room: &mut Room) -> bool {
        let is_binary = self.data.is_binary();
        let [low, high] = with_lanes(
            #[inline(always)]
            || room.pulls.read(cells, is_binary),
        );
        (room.scale, room.top) =
            (measure.take_totals(room.pulls.all.weight, [low, high], is_binary), high);
        low == high
    }

    /// Has `search` find the best cut of a node that has just been measured, and is not pure. If it
    /// gives one, parts the rows: `cells` keeps the larger side, and the other is returned.
    #[inline(always)]
    pub fn split(
        &self,
        cells: &mut Cells,
        (measure, key, limits): (&Measure, Key, Limits),
        Room { pulls, scale, top, varying, scratch, unused }: &mut Room,
        search: impl FnOnce(&Screened, &mut Scratch) -> Result<Option<Cut>>,
    ) -> Result<Option<(Sides, Box<Cells>)>> {
        with_lanes(
            #[inline(always)]
            || {
                match pulls.is_binary {
                    true => pulls.round_labels(),
                    false => pulls.round_values(cells, *scale, *top),
                }
                let words = self.words();
                for (word, varying) in varying[..words].iter_mut().enumerate() {
                    *varying = varying_bits(cells.column(self.first_word + word));
                }
            },
        );
        scratch.orders.list.clear();
        let [possible_weight, sure_weight] = Screened::weights_for(limits, pulls.heaviest);
        let node = Screened {
            screen: self,
            cells,
            measure,
            pulls,
            varying,
            key,
            limits,
            possible_weight,
            sure_weight,
        };
        let Some(cut) = search(&node, scratch)? else { return Ok(None) };
        let sides = with_lanes(
            #[inline(always)]
            || node.sides(&cut, scratch),
        );
        let (mut smaller, flip) =
            (unused.pop().unwrap_or_default(), u8::from(!sides.left_is_smaller()).wrapping_neg());
        with_lanes(
            #[inline(always)]
            || cells.part(&mut smaller, &scratch.lefts, flip, sides.left.min(sides.right)),
        );
        Ok(Some((sides, smaller)))
    }
}

#[inline(always)]
fn varying_bits(words: &[Ints]) -> i32 {
    let (one, mut varying) = (Ints::all(words[0].lanes()[0]), Ints::all(0));
    for &words in words {
        varying = varying | (words ^ one);
    }
    varying.union()
}
