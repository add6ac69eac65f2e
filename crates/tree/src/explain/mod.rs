//! SHAP values: how far each column moves a row's prediction from the mean one.
//!
//! A column that is not known sends a row both ways at its splits, in the shares of the training
//! weight. For one leaf, let `z` be the share that the splits on a column let through, and `o` be 1
//! if the row passes them all, and otherwise 0. Then the column's *factor* is `o t + z (1 - t)`, and
//! its value from that leaf is
//!
//! ```text
//! leaf value x (o - z) x the integral over t from 0 to 1 of the other columns' factors
//! ```
//!
//! 1. `inputs` turns the rows into the cells that the splits compare.
//! 2. A `tour` of a tree changes one factor at each step, so it needs no stack.
//! 3. `quadrature` gives the values of `t` at which the integral is exact.
//! 4. A `pass` goes round one tour for four of those, on the `cpu` or the `gpu`. Its results become
//!    whole numbers, whose sum does not depend on the order of the passes.
//!
//! The interaction of two columns is half the same, with `o - z` in place of the second one's factor
//! too. A pass then has that column as its *partner*. With a `background`, a pass walks pairs of rows.

mod background;
mod cpu;
mod foreign;
mod gpu;
mod importance;
mod inputs;
mod pass;
mod quadrature;
mod tour;

use std::ops::Range;

use woodlot_memory::map_each;

use crate::data::gpu::matrix::with_host_matrix;
use crate::data::matrix::Matrix;
use crate::error::{Result, require, try_table};
use crate::model::Model;
use crate::numeric::fixed::{exponent_above, power2};
use crate::predict::Prediction;
use crate::runtime::control::Control;
use crate::runtime::device::KernelTime;
use crate::runtime::options::Options;
use crate::runtime::queue::JobQueue;
use crate::runtime::threads::{map_in_parallel, try_each};
pub use foreign::ForeignTree;
use inputs::Inputs;
use pass::{Adder, Background, Channel, Group, NO_SLOT, progress};
use tour::{Spread, Tour};

/// The most memory for the cells and values of the rows that are explained at once, and for the tours
/// that are held at once.
const CHUNK_BYTES: usize = 256 << 20;
const GROUP_BYTES: usize = 256 << 20;

const MAX_BACKGROUND: usize = 100_000;

/// Roughly the seconds that one CPU thread and a GPU take for a row at a node, and those that a GPU
/// takes for the node however few the rows are.
const CPU_SECONDS: f64 = 5e-9;
const GPU_SECONDS: f64 = 2e-11;
const GPU_NODE_SECONDS: f64 = 1e-8;

/// Gives a model's SHAP values, the same bit for bit on any device.
///
/// ```
/// use woodlot_tree::{Criterion, Dataset, Explainer, Matrix, Options, Params, fit};
///
/// // The target is 10 times the first feature, plus the second.
/// let x = Matrix::from_rows(&[0.0f32, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], 2)?;
/// let data = Dataset::regression(x, &[0.0, 1.0, 10.0, 11.0])?;
/// let model = fit(&data, &Params::tree(Criterion::SquaredError), &Options::default())?.model;
///
/// let explainer = Explainer::new(&model)?;
/// let values = explainer.shap_values(&x, &Options::default())?.values;
/// assert_eq!(explainer.expected_values(), [5.5]);
/// assert!((values[0] + 5.0).abs() < 1e-12 && (values[1] + 0.5).abs() < 1e-12);
/// # Ok::<(), woodlot_tree::Error>(())
/// ```
pub struct Explainer {
    model: Model,
    inputs: Inputs,
    columns: usize,
    /// For each tree, that of each number that it predicts.
    spreads: Vec<Vec<Spread>>,
    expected: Vec<f64>,
    /// For each number that is explained, what makes whole numbers of its values.
    units: Vec<f64>,
    background: Option<Background>,
}

impl Explainer {
    /// Each feature is a column of its own.
    pub fn new(model: &Model) -> Result<Self> {
        Self::with_columns(model, &Vec::from_iter(0..model.features() as u32))
    }

    /// `columns` has the number of each feature's column. The features of one column are known or
    /// unknown together, and share one value.
    pub fn with_columns(model: &Model, columns: &[u32]) -> Result<Self> {
        let count = model.count_columns(columns)?;
        woodlot_memory::check_room(model.trees() * model.schema.width() * size_of::<Spread>())?;
        let _reserve = model.reserve(model.trees())?;
        let spreads =
            map_in_parallel(&model.trees, model.nodes(), |tree| Spread::of(tree, &model.schema));
        let mut expected = model.baseline().to_vec();
        expected.resize(if model.sum.is_some() { expected.len() } else { model.width() }, 0.0);
        let mut ranges = vec![0.0; expected.len()];
        for (tree, spreads) in spreads.iter().enumerate() {
            for (at, spread) in (first_channel(model, tree)..).zip(spreads) {
                expected[at] += spread.mean * share(model);
                ranges[at] += spread.range * share(model);
            }
        }
        Ok(Self {
            model: model.clone(),
            inputs: Inputs::new(model, columns),
            columns: count,
            background: None,
            spreads,
            expected,
            units: ranges.into_iter().map(|range| power2(61 - exponent_above(range))).collect(),
        })
    }

    /// From now on, a column that is not known has the value of each of these rows in turn. The
    /// expected values become their means. The time grows with their number.
    pub fn with_background(mut self, x: &Matrix, options: &Options) -> Result<Self> {
        let (x, rows) = (&self.model.check_rows(x)?, x.rows());
        require!(
            (1..=MAX_BACKGROUND).contains(&rows),
            "the background needs 1 to {MAX_BACKGROUND} rows, not {rows}; 100 are usually enough"
        );
        let predicted = match self.model.sum {
            Some(_) => self.model.predict_scores(x, options),
            None => self.model.predict(x, options),
        };
        let (predicted, width) = (predicted?.values, self.expected.len());
        for (at, expected) in self.expected.iter_mut().enumerate() {
            let offsets = predicted[at..].iter().step_by(width).map(|own| own - predicted[at]);
            *expected = predicted[at] + offsets.sum::<f64>() / rows as f64;
        }
        let cells = options.run(1, 4 << 20, 0, |control| {
            with_host_matrix(x, |x| self.inputs.read(x, 0..rows, control))
        })?;
        Ok(Self { background: Some(Background { cells, rows }), ..self })
    }

    /// What the trees give, with no column known, for each number that is explained: a booster's
    /// [scores](Model::predict_scores), and any other model's [predictions](Model::predict).
    pub fn expected_values(&self) -> &[f64] {
        &self.expected
    }

    /// For each row, each column and then each of the [expected values](Self::expected_values), what
    /// the column adds to that. All the columns together make it the row's own.
    pub fn shap_values(&self, x: &Matrix, options: &Options) -> Result<Prediction> {
        self.values(x, false, options)
    }

    /// As [`Explainer::shap_values`], with a value for each pair of columns in place of each column.
    /// Two columns have half their interaction each way round, and a column with itself has the rest
    /// of its SHAP value.
    pub fn interaction_values(&self, x: &Matrix, options: &Options) -> Result<Prediction> {
        require!(self.background.is_none(), "interaction values take no background");
        require!(
            u32::try_from(self.sums_a_row(true)).is_ok(),
            "{} columns have too many pairs for interaction values",
            self.columns
        );
        self.values(x, true, options)
    }

    fn values(&self, x: &Matrix, by_pairs: bool, options: &Options) -> Result<Prediction> {
        let (x, model) = (&self.model.check_rows(x)?, &self.model);
        let nodes = match &self.background {
            Some(own) => (own.rows * model.trees()) as f64 * (model.nodes() as f64).sqrt(),
            None if by_pairs => model.nodes() as f64 * self.inputs.len() as f64,
            None => model.nodes() as f64,
        };
        let work = x.rows() as f64 * nodes * model.schema.width() as f64;
        let threads = options.thread_limit().min(1 + (work / 1e5) as usize);
        let saving = work * (CPU_SECONDS / threads as f64 - GPU_SECONDS)
            - model.nodes() as f64 * GPU_NODE_SECONDS;
        let tour = model.trees.iter().map(|tree| Tour::bytes(tree)).fold(0, usize::max);
        let working_bytes = 2 * tour + cpu::SLOT_BYTES * self.inputs.len() + (16 << 20);
        let mut workload = x.workload(saving);
        workload.cpu_only = None;
        workload.kernels = KernelTime { seconds: work * GPU_SECONDS, float64_share: 0.25 };
        let limit = options.memory_limit;
        let background = self.background.as_ref().map_or(0, |own| 4 * own.cells.len() + 1);
        let (row, slots) = (self.row_bytes(by_pairs), self.inputs.len());
        let placed = workload.place(options.device, &|gpu| {
            options.run(threads, working_bytes, x.rows(), |control| {
                with_host_matrix(x, |x| {
                    let mut explain = |own: &mut dyn Adder| self.explain(x, by_pairs, own, control);
                    let needs = gpu::Needs { row, tour, background, slots };
                    match gpu {
                        Some(gpu) => gpu::with_adder(gpu, limit, needs, &mut explain),
                        None => explain(&mut cpu::CpuAdder::default()),
                    }
                })
            })
        })?;
        Ok(Prediction { values: placed.result, device: placed.device, notice: placed.notice })
    }

    /// For each explained number, the columns have their own sums. By pairs, those are followed by
    /// their sums with each column as the partner.
    fn sums_a_row(&self, by_pairs: bool) -> usize {
        let lists = self.expected.len() * if by_pairs { 1 + self.columns } else { 1 };
        lists.saturating_mul(self.columns)
    }

    fn row_bytes(&self, by_pairs: bool) -> usize {
        self.inputs.len() * size_of::<f32>() + self.sums_a_row(by_pairs) * size_of::<i64>()
    }

    fn explain(
        &self,
        x: &Matrix,
        by_pairs: bool,
        adder: &mut dyn Adder,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let (trees, partners) = (&self.model.trees, if by_pairs { self.columns } else { 1 });
        let a_row = self.columns * partners * self.expected.len();
        let mut values: Vec<f64> = try_table(x.rows(), a_row)?;
        let chunk = (CHUNK_BYTES.min(adder.room()) / self.row_bytes(by_pairs)).max(1);
        let groups = self.groups(GROUP_BYTES.min(adder.room()) / if by_pairs { 8 } else { 1 });
        for (number, values) in values.chunks_mut(chunk * a_row).enumerate() {
            let rows = values.len() / a_row;
            let cells = self.inputs.read(x, number * chunk..number * chunk + rows, control)?;
            adder.start(cells, rows, rows * self.sums_a_row(by_pairs))?;
            let shared = &*adder;
            JobQueue::new(&groups).take_all(
                shared.groups_at_once(),
                || Ok(()),
                |(), own| {
                    let group = self.group(own.clone(), by_pairs, control)?;
                    shared.add(&group, progress(rows, own.clone(), trees.len()), control)
                },
            )?;
            self.write(&adder.finish()?, by_pairs, values);
        }
        Ok(values)
    }

    /// Runs of trees whose tours fit in `room`, or single trees.
    fn groups(&self, room: usize) -> Vec<Range<usize>> {
        let (mut groups, mut held) = (Vec::<Range<usize>>::new(), 0);
        for (at, bytes) in self.model.trees.iter().map(|tree| Tour::bytes(tree)).enumerate() {
            match groups.last_mut() {
                Some(last) if held + bytes < room => (last.end, held) = (at + 1, held + bytes),
                _ => {
                    groups.push(at..at + 1);
                    held = bytes;
                }
            }
        }
        groups
    }

    fn group(&self, trees: Range<usize>, by_pairs: bool, control: &Control) -> Result<Group<'_>> {
        let (model, background) = (&self.model, self.background.as_ref());
        let tour =
            |tree: usize| control.check().map(|()| Tour::new(&model.trees[tree], &self.inputs));
        let tours = try_each(trees.clone(), tour)?;
        let share = share(model) / background.map_or(1.0, |own| own.rows as f64);
        let a_number = self.sums_a_row(by_pairs) / self.expected.len();
        let channels = |(tree, tour): (usize, &Tour)| {
            let mut channels = Vec::new();
            let all = (0..).zip(&self.spreads[tree]).skip(self.is_binary().into());
            for (own, spread) in all.filter(|(_, spread)| spread.range > 0.0) {
                let explained = first_channel(model, tree) + own as usize;
                let (mean, unit) = (spread.mean, self.units[explained] * share);
                let first_sum = (explained * a_number) as u32;
                let plain = Channel { mean, unit, own, first_sum, partner: NO_SLOT };
                let paired =
                    (0..).zip(&tour.columns).filter(|_| by_pairs).map(|(partner, column)| {
                        let first_sum = first_sum + (1 + column) * self.columns as u32;
                        Channel { unit: unit / 2.0, first_sum, partner, ..plain }
                    });
                channels.extend(paired.chain([plain]));
            }
            channels
        };
        let channels = trees.zip(&tours).map(channels).collect();
        Ok(Group::new(&model.schema, tours, channels, background))
    }

    /// Whether the first class's values are only those of the second, turned round.
    fn is_binary(&self) -> bool {
        self.model.schema.classes == [2]
    }

    /// `sums` has all the rows of each of [`Explainer::sums_a_row`].
    fn write(&self, sums: &[i64], by_pairs: bool, values: &mut [f64]) {
        let (width, columns) = (self.expected.len(), self.columns);
        let (rows, a_number) =
            (sums.len() / self.sums_a_row(by_pairs), self.sums_a_row(by_pairs) / width);
        let a_column = width * if by_pairs { columns } else { 1 };
        map_each(values.chunks_mut(4096 * a_column).enumerate(), |(part, values)| {
            for (place, values) in (4096 * part..).zip(values.chunks_mut(a_column)) {
                let (row, column) = (place / columns, place % columns);
                for at in 0..width {
                    let sum = |list: usize, column: usize| {
                        sums[(at * a_number + list * columns + column) * rows + row]
                    };
                    let mut rest = sum(0, column);
                    for other in 0..if by_pairs { columns } else { 0 } {
                        // The two differ only by rounding.
                        let both = sum(1 + other, column).midpoint(sum(1 + column, other));
                        values[other * width + at] = both as f64 / self.units[at];
                        rest = rest.wrapping_sub(both);
                    }
                    values[usize::from(by_pairs) * column * width + at] =
                        rest as f64 / self.units[at];
                }
                if self.is_binary() {
                    values.chunks_mut(2).for_each(|both| both[0] = 0.0 - both[1]);
                }
            }
        });
    }
}

impl std::fmt::Debug for Explainer {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Explainer({:?})", self.model)
    }
}

/// Which of the explained numbers a tree's first one goes into.
fn first_channel(model: &Model, tree: usize) -> usize {
    tree % model.baseline().len().max(1)
}

/// What each tree counts for.
fn share(model: &Model) -> f64 {
    if model.sum.is_some() { 1.0 } else { 1.0 / model.trees() as f64 }
}
