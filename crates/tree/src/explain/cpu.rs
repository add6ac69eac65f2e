//! Passes on the CPU. A thread takes a tile of rows, which vector instructions take side by side.
//!
//! kernels/explain/shap.cu does the same on the GPU, with the same operations in the same order.

use std::hint::select_unpredictable;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use woodlot_memory::{grow, map_with};

use super::background::add_pair;
use super::pass::{Adder, Background, Group, NO_SLOT, POINTS, Pass, progress};
use super::quadrature::Point;
use super::tour::{CROSS, ENTER, LEAVE, Step};
use crate::error::{Result, try_table};
use crate::model::Node;
use crate::numeric::fixed::power2;
use crate::numeric::lanes::widely_vectorized;
use crate::runtime::control::Control;

const TILE_ROWS: usize = 128;

/// The steps between two looks at the control.
const STRETCH: usize = 4096;

type Tile = [f64; TILE_ROWS];

/// What a thread keeps for each slot of a tour.
pub(super) const SLOT_BYTES: usize = size_of::<Slot>();

#[derive(Clone)]
#[repr(align(64))]
struct Slot {
    values: Tile,
    /// How many of the path's splits on its column send the row the other way.
    misses: Tile,
}

#[derive(Default)]
pub(super) struct CpuAdder {
    cells: Vec<f32>,
    rows: usize,
    sums: Vec<AtomicI64>,
}

impl Adder for CpuAdder {
    fn room(&self) -> usize {
        usize::MAX
    }

    fn groups_at_once(&self) -> usize {
        1
    }

    fn start(&mut self, cells: Vec<f32>, rows: usize, sums: usize) -> Result<()> {
        (self.cells, self.rows) = (cells, rows);
        grow(&mut self.sums, sums)?;
        self.sums.resize_with(sums, AtomicI64::default);
        Ok(())
    }

    fn add(&self, group: &Group, rows: usize, control: &Control) -> Result<()> {
        if let Some(background) = group.background {
            return self.add_pairs(group, background, rows, control);
        }
        // Tasks are runs of passes and tiles, so that their number does not grow with the job.
        let tiles = self.rows.div_ceil(TILE_ROWS);
        let all = group.passes.len() * tiles;
        let run = all.div_ceil(256 * rayon::current_num_threads()).max(1);
        map_with((0..all).step_by(run), |slots: &mut Vec<Slot>, first| {
            for at in (first..all.min(first + run)).take_while(|_| control.check().is_ok()) {
                let (pass, first_row) = (&group.passes[at / tiles], at % tiles * TILE_ROWS);
                widely_vectorized(
                    #[inline(always)]
                    || match pass.is_deep {
                        0 => self.go_round::<false>(group, pass, first_row, slots, control),
                        _ => self.go_round::<true>(group, pass, first_row, slots, control),
                    },
                );
                control.advance(progress(rows, at..at + 1, all));
            }
        });
        control.check()
    }

    fn finish(&mut self) -> Result<Vec<i64>> {
        Ok(std::mem::take(&mut self.sums).into_iter().map(AtomicI64::into_inner).collect())
    }
}

impl CpuAdder {
    fn add_pairs(
        &self,
        group: &Group,
        background: &Background,
        rows: usize,
        control: &Control,
    ) -> Result<()> {
        let by_rows = |cells: &[f32], rows: usize| -> Result<Vec<f32>> {
            let (inputs, mut turned) = (cells.len() / rows, try_table(cells.len(), 1)?);
            (0..cells.len()).for_each(|at| turned[at % rows * inputs + at / rows] = cells[at]);
            Ok(turned)
        };
        let (own, others) =
            (by_rows(&self.cells, self.rows)?, by_rows(&background.cells, background.rows)?);
        let (inputs, all) = (own.len() / self.rows, group.passes.len() * self.rows);
        let run = all.div_ceil(256 * rayon::current_num_threads()).max(1);
        map_with((0..all).step_by(run), |(forks, sums): &mut (Vec<_>, Vec<i64>), first| {
            for at in first..all.min(first + run) {
                let (pass, row) = (&group.passes[at / self.rows], at % self.rows);
                let (tour, channel) = (&group.tours[pass.tour as usize], &pass.channel);
                sums.resize(tour.columns.len(), 0);
                for other in others.chunks(inputs).take_while(|_| control.check().is_ok()) {
                    add_pair((group, tour, channel), [&own[row * inputs..], other], forks, sums);
                }
                for (sum, column) in sums.drain(..).zip(&tour.columns) {
                    let first = (channel.first_sum + column) as usize * self.rows;
                    self.sums[first + row].fetch_add(sum, Relaxed);
                }
                control.advance(progress(rows, at..at + 1, all));
            }
        });
        control.check()
    }

    #[inline(always)]
    fn go_round<const IS_DEEP: bool>(
        &self,
        group: &Group,
        pass: &Pass,
        first_row: usize,
        slots: &mut Vec<Slot>,
        control: &Control,
    ) {
        let (tour, rows) = (&group.tours[pass.tour as usize], TILE_ROWS.min(self.rows - first_row));
        slots.clear();
        slots.resize(
            tour.columns.len(),
            Slot { values: [0.0; TILE_ROWS], misses: [0.0; TILE_ROWS] },
        );
        let zeros = [[0.0; TILE_ROWS]; POINTS];
        let products = [[1.0; TILE_ROWS]; POINTS];
        let mut walk = Walk { products, scales: zeros, totals: zeros, partners: zeros };
        let partner = pass.channel.partner;
        let mut rights = [0.0; TILE_ROWS];
        for step in tour.steps.chunks(STRETCH).take_while(|_| control.check().is_ok()).flatten() {
            let (split, kind) = (tour.nodes[step.node as usize], step.slot_and_kind % 4);
            let cells = &self.cells[split.feature() as usize * self.rows + first_row..][..rows];
            route(split, cells, &tour.tree.details, &mut rights);
            let slot = &mut slots[step.slot_and_kind as usize / 4];
            walk.take::<IS_DEEP>(step, &pass.points, &rights, slot, rows);
            if step.slot_and_kind / 4 == partner {
                walk.note_partner(step, &pass.points, slot, rows);
            }
            let child = (split.link + kind) as usize;
            if kind != LEAVE && tour.nodes[child].is_leaf() {
                let value = tour.leaf_value(child, group.schema, pass.channel.own);
                match partner {
                    NO_SLOT => walk.add_leaf::<IS_DEEP, false>(value - pass.channel.mean, rows),
                    _ => walk.add_leaf::<IS_DEEP, true>(value - pass.channel.mean, rows),
                }
            }
        }
        if let Some(slot) = slots.get_mut(partner as usize) {
            slot.values.fill(0.0);
        }
        for (slot, column) in slots.iter().zip(&tour.columns) {
            let first = (pass.channel.first_sum + column) as usize * self.rows + first_row;
            for (sum, value) in self.sums[first..][..rows].iter().zip(&slot.values) {
                sum.fetch_add((value * pass.channel.unit) as i64, Relaxed);
            }
        }
    }
}

/// Writes 1 for each row that goes right, and 0 for the others.
#[inline(always)]
fn route(split: Node, cells: &[f32], details: &[f64], rights: &mut Tile) {
    let (rows, number) = (rights.iter_mut().zip(cells), |is: bool| if is { 1.0 } else { 0.0 });
    if split.is_subset() {
        let goes_right = |cell| split.subset_has(cell, details) == split.missing_left();
        rows.for_each(|(right, &cell)| *right = number(goes_right(cell)));
    } else {
        rows.for_each(|(right, &cell)| *right = number(split.goes_right(cell)));
    }
}

/// What a step does at each point, to one kind of row.
#[derive(Clone, Copy)]
struct Effect {
    /// The new factor over the old.
    ratios: [f64; POINTS],
    /// What the column gets of the total so far.
    shares: [f64; POINTS],
}

impl Effect {
    /// `passes` is 1 or 0 before the step and after it, as the row passes the column's splits or not.
    #[inline(always)]
    fn new(step: &Step, points: &[Point; POINTS], passes: [f64; 2]) -> Self {
        let mut effect = Self { ratios: [0.0; POINTS], shares: [0.0; POINTS] };
        for (at, &Point { t, rest, weight }) in points.iter().enumerate() {
            let (old, new) = (passes[0] * t + step.from * rest, passes[1] * t + step.to * rest);
            let inverse = 1.0 / old;
            effect.ratios[at] = new * inverse;
            effect.shares[at] =
                weight * ((passes[0] - step.from) * inverse - (passes[1] - step.to) / new);
        }
        effect
    }
}

/// For each point and row.
#[repr(align(64))]
struct Walk {
    /// That of all the columns' factors, times 2^400 for each of `scales`.
    products: [Tile; POINTS],
    scales: [Tile; POINTS],
    /// The sum of value times product, over the leaves so far.
    totals: [Tile; POINTS],
    /// What turns the factor of a pass's partner into its `o - z`.
    partners: [Tile; POINTS],
}

impl Walk {
    #[inline(always)]
    fn take<const IS_DEEP: bool>(
        &mut self,
        step: &Step,
        points: &[Point; POINTS],
        rights: &Tile,
        slot: &mut Slot,
        rows: usize,
    ) {
        // Whether a row passes this split before and after, if it goes left and if it goes right.
        let [left, right] = match step.slot_and_kind % 4 {
            ENTER => [[1.0, 1.0], [1.0, 0.0]],
            CROSS => [[1.0, 0.0], [0.0, 1.0]],
            _ => [[0.0, 1.0], [1.0, 1.0]],
        };
        let (for_left, for_right) =
            (Effect::new(step, points, left), Effect::new(step, points, right));
        // A row that misses an earlier split on the column has only its share changed.
        let (for_missed, rows) = (step.to / step.from, rows.min(TILE_ROWS));
        // With no branch here, the compiler takes several rows at a time.
        for (row, &goes_right) in rights[..rows].iter().enumerate() {
            let pick = |left: f64, right: f64| select_unpredictable(goes_right > 0.0, right, left);
            let others = slot.misses[row] - (1.0 - pick(left[0], right[0]));
            slot.misses[row] = others + (1.0 - pick(left[1], right[1]));
            let mut gain = 0.0;
            for at in 0..POINTS {
                gain += self.totals[at][row] * pick(for_left.shares[at], for_right.shares[at]);
                let ratio = pick(for_left.ratios[at], for_right.ratios[at]);
                self.products[at][row] *= select_unpredictable(others > 0.0, for_missed, ratio);
            }
            slot.values[row] += select_unpredictable(others > 0.0, 0.0, gain);
        }
        if IS_DEEP {
            self.rescale(rows);
        }
    }

    /// Keeps the products within the range of `f64`.
    #[inline(always)]
    fn rescale(&mut self, rows: usize) {
        for (products, scales) in self.products.iter_mut().zip(&mut self.scales) {
            for (product, scale) in products[..rows].iter_mut().zip(scales) {
                let (is_low, is_high) =
                    (*product < power2(-400), (*scale > 0.0) & (*product >= 1.0));
                let pick = |low: f64, high: f64, same: f64| {
                    select_unpredictable(is_low, low, select_unpredictable(is_high, high, same))
                };
                *product *= pick(power2(400), power2(-400), 1.0);
                *scale += pick(1.0, -1.0, 0.0);
            }
        }
    }

    /// After a step in the partner's `slot`.
    #[inline(always)]
    fn note_partner(&mut self, step: &Step, points: &[Point; POINTS], slot: &Slot, rows: usize) {
        for (partners, point) in self.partners.iter_mut().zip(points) {
            let (passed, missed) =
                ((1.0 - step.to) / (point.t + step.to * point.rest), -1.0 / point.rest);
            for (partner, &misses) in partners[..rows].iter_mut().zip(&slot.misses) {
                *partner = if misses > 0.0 { missed } else { passed };
            }
        }
    }

    #[inline(always)]
    fn add_leaf<const IS_DEEP: bool, const HAS_PARTNER: bool>(&mut self, value: f64, rows: usize) {
        for at in 0..POINTS {
            for row in 0..rows.min(TILE_ROWS) {
                let is_nothing = IS_DEEP && self.scales[at][row] > 0.0;
                let term = value * self.products[at][row];
                let term = if HAS_PARTNER { term * self.partners[at][row] } else { term };
                self.totals[at][row] += if is_nothing { 0.0 } else { term };
            }
        }
    }
}
