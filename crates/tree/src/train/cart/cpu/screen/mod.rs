//! Screening: a faster search for squared error, Gini and entropy, which finds the same cut.
//!
//! An exact score takes 64-bit arithmetic, and few cuts come close to the best. So:
//!
//! 1. Put the node's `targets` in 32 bits: as distances from their mean (`variance`), or as `classes`.
//! 2. Estimate the score of every cut from those, eight cuts at a time. A node of up to 48 rows compares
//!    all pairs of rows (`pairs`). A larger one counts its rows into `bins`, and bounds the estimates in
//!    each bin.
//! 3. Score exactly only the cuts whose estimate is within its known error of the best (`window`).
//!
//! A node keeps its own copy of its rows (`cells`), and `orders` reads their ranks for the drawn
//! features.

mod bins;
mod cells;
mod classes;
mod keys;
mod node;
mod orders;
mod pairs;
mod rows;
mod scratch;
mod search;
mod shared;
mod targets;
mod variance;
mod window;

use super::cut::{Cut, Limits, Sides};
use super::lanes::{Ints, with_lanes};
use super::measure::{Measure, Scale};
use super::row_table::{NARROW, RowTable};
use crate::data::cpu::column::Column;
use crate::data::entry::Entry;
use crate::error::Result;
use crate::model::Criterion;
use crate::numeric::random::Key;
use crate::train::cart::job::Job;
use classes::{Classes, MAX_CLASSES};
use node::Screened;
use scratch::Scratch;
use search::{Either, Search};
use shared::{Kind, MAX_WEIGHT};
pub(crate) use shared::{Screen, can_screen};
use variance::Residuals;

pub(super) use cells::Cells;

/// Memory that one node after another reuses.
#[derive(Default)]
pub(crate) struct Buffers {
    residuals: Residuals,
    classes: Classes,
    /// Each label's number among those of the rows that were last loaded.
    numbers: Vec<u8>,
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
            let (criterion, (kind, target_words)) = (
                job.params.criterion,
                match job.params.criterion {
                    Criterion::SquaredError => (Kind::Values, 2),
                    Criterion::Gini if data.is_binary() => (Kind::Labels, 0),
                    _ => (Kind::Classes, 1),
                },
            );
            Self { kind, criterion, data, columns, table, first_word: cells::TARGET + target_words }
        })
    }

    /// The cells of a node, unless it is too heavy to screen or has too many classes.
    pub fn load(&self, entries: &[Entry], buffers: &mut Buffers) -> Option<Box<Cells>> {
        let weight: u64 = entries.iter().map(|entry| u64::from(entry.count())).sum();
        (weight < MAX_WEIGHT).then_some(())?;
        if self.kind == Kind::Classes {
            self.number_classes(entries, &mut buffers.numbers)?;
        }
        let mut cells = buffers.unused.pop().unwrap_or_default();
        with_lanes(
            #[inline(always)]
            || cells.load(self, entries, &buffers.numbers),
        );
        Some(cells)
    }

    /// Gives each label among `entries` a number below [`MAX_CLASSES`], if there are enough.
    fn number_classes(&self, entries: &[Entry], numbers: &mut Vec<u8>) -> Option<()> {
        let (labels, classes) = (self.data.labels(), self.data.classes[0] as usize);
        if classes <= MAX_CLASSES {
            numbers.splice(.., 0..classes as u8);
            return Some(());
        }
        numbers.resize(classes, 0);
        let (mut present, mut count) = ([u32::MAX; MAX_CLASSES], 0);
        for label in entries.iter().map(|entry| labels[entry.row as usize]) {
            if present[usize::from(numbers[label as usize])] != label {
                *present.get_mut(count)? = label;
                (numbers[label as usize], count) = (count as u8, count + 1);
            }
        }
        Some(())
    }

    /// Returns whether the node's targets are all the same.
    pub fn measure(&self, cells: &Cells, measure: &mut Measure, buffers: &mut Buffers) -> bool {
        if self.kind == Kind::Classes {
            with_lanes(
                #[inline(always)]
                || buffers.classes.read(cells),
            );
            measure.take_classes(buffers.classes.weight as u64, self.criterion);
            return buffers.classes.count == 1;
        }
        let is_binary = self.kind == Kind::Labels;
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
        Buffers { residuals, classes, scale, top, varying, scratch, unused, .. }: &mut Buffers,
        search: impl FnOnce(&Search, &mut Scratch) -> Result<Option<Cut>>,
    ) -> Result<Option<(Sides, Box<Cells>)>> {
        with_lanes(
            #[inline(always)]
            || {
                match self.kind {
                    Kind::Labels => residuals.round_labels(),
                    Kind::Values => residuals.round_values(cells, *scale, *top),
                    Kind::Classes => classes.prepare(measure, self.criterion == Criterion::Entropy),
                }
                let words = self.words();
                for (word, varying) in varying[..words].iter_mut().enumerate() {
                    *varying = varying_bits(cells.column(self.first_word + word));
                }
            },
        );
        scratch.orders.list.clear();
        let (targets, heaviest) = match self.kind {
            Kind::Classes => (Either::Classes(classes), classes.heaviest),
            _ => (Either::Variance(residuals), residuals.heaviest),
        };
        let [possible_weight, sure_weight] = Screened::weights_for(limits, heaviest);
        let node = Screened {
            screen: self,
            cells,
            measure,
            varying,
            key,
            limits,
            possible_weight,
            sure_weight,
        };
        let own = Search { node, targets };
        let Some(cut) = search(&own, scratch)? else { return Ok(None) };
        let sides = with_lanes(
            #[inline(always)]
            || own.node.sides(&cut, scratch),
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
