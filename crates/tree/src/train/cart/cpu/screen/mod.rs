//! Screening: a faster search for squared error and two-class Gini, which finds the same cut.
//!
//! An exact score takes 64-bit arithmetic, and few cuts come close to the best. So:
//!
//! 1. Round each row's weighted distance from the node's mean to 32 bits (`targets`, `residuals`).
//! 2. Estimate the score of every cut from those, eight cuts at a time. A node of up to 48 rows compares
//!    all pairs of rows (`pairs`). A larger one counts its rows into bins, and bounds the estimates in
//!    each bin (`bounds`).
//! 3. Score exactly only the cuts whose estimate is within its known error of the best (`window`).
//!
//! A node keeps its own copy of its rows (`cells`), and `orders` reads their ranks for the drawn
//! features.

mod bounds;
mod cells;
mod keys;
mod lanes;
mod node;
mod orders;
mod pairs;
mod residuals;
mod rows;
mod scratch;
mod search;
mod shared;
mod targets;
mod window;

use super::cut::{Cut, Limits, Sides};
use super::measure::{Measure, Scale};
use super::row_table::{NARROW, RowTable};
use crate::data::cpu::column::Column;
use crate::data::entry::Entry;
use crate::error::Result;
use crate::numeric::random::Key;
use crate::train::cart::job::Job;
use lanes::{Ints, with_lanes};
use node::Screened;
use residuals::Residuals;
use scratch::Scratch;
use shared::MAX_WEIGHT;
pub(crate) use shared::{Screen, can_screen};

pub(super) use cells::Cells;

/// Memory that one node after another reuses.
#[derive(Default)]
pub(crate) struct Buffers {
    residuals: Residuals,
    scale: Scale,
    /// The greatest target.
    top: f64,
    varying: [i32; NARROW],
    scratch: Scratch,
    /// Cells that no node holds. As smaller children are grown first, the last seldom has to grow.
    #[expect(clippy::vec_box, reason = "cells pass from node to node, and a box is quick to move")]
    pub unused: Vec<Box<Cells>>,
}

impl<'a> Screen<'a> {
    /// `None` unless `job` can be screened.
    pub fn new(
        job: &'a Job,
        columns: &'a [Column<'a>],
        table: Option<&'a RowTable>,
    ) -> Option<Self> {
        let data = job.data;
        can_screen(job).then(|| {
            let first_word = cells::TARGET + if data.is_binary() { 0 } else { 2 };
            Self { data, columns, table, first_word }
        })
    }

    /// The cells of a node, unless it is too heavy to screen.
    pub fn load(&self, entries: &[Entry], buffers: &mut Buffers) -> Option<Box<Cells>> {
        let weight: u64 = entries.iter().map(|entry| u64::from(entry.count())).sum();
        (weight < MAX_WEIGHT).then(|| {
            let mut cells = buffers.unused.pop().unwrap_or_default();
            with_lanes(
                #[inline(always)]
                || cells.load(self, entries),
            );
            cells
        })
    }

    /// Returns whether the node's targets are all the same.
    pub fn measure(&self, cells: &Cells, measure: &mut Measure, buffers: &mut Buffers) -> bool {
        let is_binary = self.data.is_binary();
        let [low, high] = with_lanes(
            #[inline(always)]
            || buffers.residuals.read(cells, is_binary),
        );
        (buffers.scale, buffers.top) =
            (measure.take_totals(buffers.residuals.all.weight, [low, high], is_binary), high);
        low == high
    }

    /// Has `search` find the best cut of a node that has just been measured, and is not pure. If it
    /// gives one, parts the rows: `cells` keeps the larger side, and the other is returned.
    #[inline(always)]
    pub fn split(
        &self,
        cells: &mut Cells,
        (measure, key, limits): (&Measure, Key, Limits),
        Buffers { residuals, scale, top, varying, scratch, unused }: &mut Buffers,
        search: impl FnOnce(&Screened, &mut Scratch) -> Result<Option<Cut>>,
    ) -> Result<Option<(Sides, Box<Cells>)>> {
        with_lanes(
            #[inline(always)]
            || {
                match residuals.is_binary {
                    true => residuals.round_labels(),
                    false => residuals.round_values(cells, *scale, *top),
                }
                let words = self.words();
                for (word, varying) in varying[..words].iter_mut().enumerate() {
                    *varying = varying_bits(cells.column(self.first_word + word));
                }
            },
        );
        scratch.orders.list.clear();
        let [possible_weight, sure_weight] = Screened::weights_for(limits, residuals.heaviest);
        let node = Screened {
            screen: self,
            cells,
            measure,
            residuals,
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
