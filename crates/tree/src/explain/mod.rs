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

mod cpu;
mod foreign;
mod gpu;
mod inputs;
mod pass;
mod quadrature;
mod tour;

use woodlot_memory::map_each;

use crate::data::gpu::matrix::with_host_matrix;
use crate::data::matrix::Matrix;
use crate::error::{Result, require, try_table};
use crate::model::Model;
use crate::numeric::fixed::{exponent_above, power2};
use crate::predict::Prediction;
use crate::runtime::control::Control;
use crate::runtime::options::Options;
use crate::runtime::threads::{map_in_parallel, try_each};
pub use foreign::ForeignTree;
use inputs::Inputs;
use pass::{Adder, Channel, Group, progress};
use tour::{Spread, Tour};

/// The most memory for the cells and values of the rows that are explained at once, and for the tours
/// that are held at once.
const CHUNK_BYTES: usize = 256 << 20;
const GROUP_BYTES: usize = 256 << 20;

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
}

impl Explainer {
    /// Each feature is a column of its own.
    pub fn new(model: &Model) -> Result<Self> {
        Self::with_columns(model, &Vec::from_iter(0..model.features() as u32))
    }

    /// `columns` has the number of each feature's column. The features of one column are known or
    /// unknown together, and share one value.
    pub fn with_columns(model: &Model, columns: &[u32]) -> Result<Self> {
        let features = model.features();
        require!(
            columns.len() == features && columns.iter().all(|&own| (own as usize) < features),
            "each of the {features} features needs a column, which is below that number"
        );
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
            columns: columns.iter().max().map_or(0, |&last| last as usize + 1),
            spreads,
            expected,
            units: ranges.into_iter().map(|range| power2(61 - exponent_above(range))).collect(),
        })
    }

    /// What the trees give, with no column known, for each number that is explained: a booster's
    /// [scores](Model::predict_scores), and any other model's [predictions](Model::predict).
    pub fn expected_values(&self) -> &[f64] {
        &self.expected
    }

    /// For each row, each column and then each of the [expected values](Self::expected_values), what
    /// the column adds to that. All the columns together make it the row's own.
    pub fn shap_values(&self, x: &Matrix, options: &Options) -> Result<Prediction> {
        let (x, model) = (&self.model.check_rows(x)?, &self.model);
        let work = x.rows() as f64 * model.nodes() as f64 * model.schema.width() as f64;
        let threads = options.thread_limit().min(1 + (work / 1e5) as usize);
        let saving = work * (CPU_SECONDS / threads as f64 - GPU_SECONDS)
            - model.nodes() as f64 * GPU_NODE_SECONDS;
        let largest = model.trees.iter().map(|tree| Tour::bytes(tree)).fold(0, usize::max);
        let working_bytes = 2 * largest + cpu::SLOT_BYTES * self.inputs.len() + (16 << 20);
        let mut workload = x.workload(saving);
        workload.cpu_only = None;
        let limit = options.memory_limit;
        let placed = workload.place(options.device, &|gpu| {
            options.run(threads, working_bytes, x.rows(), |control| {
                with_host_matrix(x, |x| match gpu {
                    Some(gpu) => gpu::with_adder(gpu, limit, self.needs(largest), &mut |adder| {
                        self.explain(x, adder, control)
                    }),
                    None => self.explain(x, &mut cpu::CpuAdder::default(), control),
                })
            })
        })?;
        Ok(Prediction { values: placed.result, device: placed.device, notice: placed.notice })
    }

    /// The bytes that one row takes, and the `largest` tour with its passes.
    fn needs(&self, largest: usize) -> gpu::Needs {
        gpu::Needs { row: self.row_bytes(), tour: largest, slots: self.inputs.len() }
    }

    fn row_bytes(&self) -> usize {
        self.inputs.len() * size_of::<f32>() + self.columns * size_of_val(&self.expected[..])
    }

    fn explain(&self, x: &Matrix, adder: &mut dyn Adder, control: &Control) -> Result<Vec<f64>> {
        let (trees, width) = (&self.model.trees, self.expected.len());
        let mut values: Vec<f64> = try_table(x.rows(), self.columns * width)?;
        let chunk = (CHUNK_BYTES.min(adder.room()) / self.row_bytes()).max(1);
        for (number, values) in values.chunks_mut(chunk * self.columns * width).enumerate() {
            let rows = values.len() / (self.columns * width);
            let cells = self.inputs.read(x, number * chunk..number * chunk + rows, control)?;
            adder.start(cells, rows, values.len())?;
            let mut first = 0;
            while first < trees.len() {
                let mut room = GROUP_BYTES.min(adder.room());
                let fit = trees[first..].iter().take_while(|tree| {
                    room = room.saturating_sub(Tour::bytes(tree));
                    room > 0
                });
                let end = first + fit.count().max(1);
                adder.add(
                    &self.group(first..end, control)?,
                    progress(rows, first..end, trees.len()),
                    control,
                )?;
                first = end;
            }
            self.write(&adder.finish()?, values);
        }
        Ok(values)
    }

    fn group(&self, trees: std::ops::Range<usize>, control: &Control) -> Result<Group<'_>> {
        let model = &self.model;
        let tour =
            |tree: usize| control.check().map(|()| Tour::new(&model.trees[tree], &self.inputs));
        let channels = |tree: usize| {
            let all = (0..).zip(&self.spreads[tree]).skip(self.is_binary().into());
            all.filter(|(_, spread)| spread.range > 0.0).map(move |(own, spread)| {
                let explained = first_channel(model, tree) + own as usize;
                let (mean, unit) = (spread.mean, self.units[explained] * share(model));
                Channel { mean, unit, own, first_sum: (explained * self.columns) as u32 }
            })
        };
        let channels = trees.clone().map(|tree| channels(tree).collect()).collect();
        Ok(Group::new(&model.schema, try_each(trees, tour)?, channels))
    }

    /// Whether the first class's values are only those of the second, turned round.
    fn is_binary(&self) -> bool {
        self.model.schema.classes == [2]
    }

    /// `sums` has the rows of one column after another, for one explained number after another.
    fn write(&self, sums: &[i64], values: &mut [f64]) {
        let (width, columns) = (self.expected.len(), self.columns);
        let rows = values.len() / (columns * width);
        map_each(values.chunks_mut(256 * columns * width).enumerate(), |(part, values)| {
            for (place, values) in (256 * part * columns..).zip(values.chunks_mut(width)) {
                let (row, column) = (place / columns, place % columns);
                for (at, value) in values.iter_mut().enumerate() {
                    *value = sums[(at * columns + column) * rows + row] as f64 / self.units[at];
                }
                if self.is_binary() {
                    values[0] = 0.0 - values[1];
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
