//! Prediction on the GPU, for rows and models of any size.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use woodlot_gpu::{Buffer, Gpu, Grid, Kernel, Ptr, Range, Stream};

use super::args::{PredictArgs, TreeView};
use super::budget::Budget;
use super::kernels::predict_program;
use super::matrix::{Viewer, Wholes};
use crate::error::{Result, try_table};
use crate::matrix::Matrix;
use crate::model::{Model, Node, Tree};
use crate::options::Watch;

const THREADS: usize = 256;
/// Rows are kept in shared memory if a block's fit in this much.
const STAGED_BYTES: usize = 48 << 10;
/// The cells that a block checks, where rows are not kept.
const CHECKED_CELLS: usize = 64 * THREADS;
/// The sums among which one host thread chooses classes at a time.
const CHOSEN_SUMS: usize = 1 << 17;
/// The most memory for the rows and sums of one turn, and the most walks in it.
const TURN_BYTES: usize = 256 << 20;
const TURN_WALKS: usize = 1 << 30;

/// A model's trees, kept on the first GPU that predicts with them until the model is dropped.
///
/// They are kept only if they take at most a quarter of that prediction's budget.
#[derive(Default)]
pub(crate) struct Resident(OnceLock<Loaded>);

impl Resident {
    pub fn is_loaded(&self) -> bool {
        self.0.get().is_some()
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        if let Some(gpu) = self.0.take().map(|loaded| loaded.gpu) {
            // There is no one to tell of a failure, and the memory stays ours to reuse.
            drop(super::trim(gpu));
        }
    }
}

/// Some trees on the device.
struct Loaded {
    gpu: &'static Gpu,
    views: Buffer<TreeView>,
    _storage: (Buffer<Node>, Buffer<f64>),
}

impl Loaded {
    fn new(stream: &Stream, trees: &[Arc<Tree>]) -> Result<Self> {
        let nodes = stream.alloc(trees.iter().map(|tree| tree.nodes.len()).sum())?;
        let details = stream.alloc(trees.iter().map(|tree| tree.details.len()).sum())?;
        let first = TreeView { nodes: nodes.ptr(), details: details.ptr() };
        let views = trees.iter().scan(first, |next, tree| {
            let (nodes, details) =
                (next.nodes.add(tree.nodes.len()), next.details.add(tree.details.len()));
            Some(std::mem::replace(next, TreeView { nodes, details }))
        });
        let views: Vec<TreeView> = views.collect();
        // SAFETY: each view points at room for its own tree.
        trees.par_iter().zip(&views).try_for_each(|(tree, view)| unsafe {
            stream.upload(&tree.nodes, view.nodes)?;
            stream.upload(&tree.details, view.details)
        })?;
        let views = stream.to_device(&views)?;
        stream.synchronize()?;
        Ok(Self { gpu: stream.gpu(), views, _storage: (nodes, details) })
    }
}

pub(crate) fn predict_to_host(
    gpu: &'static Gpu,
    model: &Model,
    x: &Matrix,
    limit: Option<usize>,
    watch: &Watch,
) -> Result<Vec<f64>> {
    let stream = gpu.stream()?;
    // SAFETY: the sums of this turn's rows have just been written.
    let take = |sums, values: &mut [f64]| Ok(unsafe { stream.download(sums, values) }?);
    Predictor::new(&stream, model, x, limit)?.to_host(model.width(), watch, take)
}

pub(crate) fn classes_to_host(
    gpu: &'static Gpu,
    model: &Model,
    x: &Matrix,
    limit: Option<usize>,
    watch: &Watch,
) -> Result<Vec<u32>> {
    let (stream, outputs, width) = (gpu.stream()?, model.outputs(), model.width());
    let step = (CHOSEN_SUMS / width).max(1);
    Predictor::new(&stream, model, x, limit)?.to_host(outputs, watch, |sums, classes| {
        classes.par_chunks_mut(step * outputs).enumerate().try_for_each(|(number, classes)| {
            let (first, count) = (sums.add(number * step * width), classes.len() / outputs * width);
            // SAFETY: the sums of this turn's rows have just been written.
            let sums = unsafe { stream.download_vec(first, count) }?;
            classes.copy_from_slice(&model.most_likely(&sums));
            Ok(())
        })
    })
}

pub(crate) fn predict_in_place(
    gpu: &'static Gpu,
    model: &Model,
    x: &Matrix,
    limit: Option<usize>,
    watch: &Watch,
) -> Result<Buffer<f64>> {
    let stream = gpu.stream()?;
    let values = stream.alloc(x.rows() * model.width())?;
    let predictor = Predictor::new(&stream, model, x, limit)?;
    for first in (0..x.rows()).step_by(predictor.turn) {
        predictor.predict(first, values.ptr().add(first * model.width()), watch)?;
    }
    Ok(values)
}

struct Predictor<'a> {
    stream: &'a Stream,
    model: &'a Model,
    kernel: Kernel,
    check_cells: Kernel,
    viewer: Viewer<'a>,
    wholes: Wholes<'a>,
    rows: usize,
    /// The rows that are predicted at once.
    turn: usize,
    /// The trees that are on the device at once, if the model does not stay there.
    group: usize,
}

impl<'a> Predictor<'a> {
    /// The rows and the trees each get a quarter of the budget, or what one of them needs.
    fn new(
        stream: &'a Stream,
        model: &'a Model,
        x: &'a Matrix,
        limit: Option<usize>,
    ) -> Result<Self> {
        let gpu = stream.gpu();
        let module = gpu.module(&predict_program())?;
        let mut wide = model.wide_features();
        let kernel = module.kernel(if wide.is_empty() { "predict" } else { "predict_wide" })?;
        let check_cells = module.kernel("check_cells")?;
        wide.retain(|&feature| Wholes::are_needed(x, feature));
        let budget = Budget::new(gpu, limit)?;
        let room = budget.bytes / 4;
        let trees = model.trees.iter().map(|tree| tree.bytes() + size_of::<TreeView>());
        let largest = trees.clone().fold(1, usize::max);
        let row = Viewer::bytes(x, x.features())
            + model.width() * size_of::<f64>()
            + Wholes::bytes(&wide);
        let needed = (largest + row).div_ceil(3) * 4;
        if needed > budget.bytes {
            return Err(budget.refusal(needed));
        }
        if !model.resident.is_loaded() && trees.sum::<usize>() <= room {
            // If another thread gets there first, its copy serves.
            drop(model.resident.0.set(Loaded::new(&gpu.stream()?, &model.trees)?));
        }
        let turn =
            (TURN_BYTES.min(room) / row).min(TURN_WALKS / model.trees()).min(x.rows()).max(1);
        let viewer = Viewer::new(stream, x, turn * x.features())?;
        let wholes = Wholes::new(stream, x, wide, turn)?;
        let group = (room / largest).max(1);
        Ok(Self { stream, model, kernel, check_cells, viewer, wholes, rows: x.rows(), turn, group })
    }

    /// `take` makes `items` for each row of a turn from its sums.
    fn to_host<T: Clone + Default>(
        &self,
        items: usize,
        watch: &Watch,
        take: impl Fn(Ptr<f64>, &mut [T]) -> Result<()>,
    ) -> Result<Vec<T>> {
        let mut result = try_table(self.rows, items)?;
        let sums = self.stream.alloc(self.turn * self.model.width())?;
        for (number, part) in result.chunks_mut(self.turn * items).enumerate() {
            self.predict(number * self.turn, sums.ptr(), watch)?;
            take(sums.ptr(), part)?;
        }
        Ok(result)
    }

    /// Predicts one turn's rows into `sums`, and waits for that.
    fn predict(&self, first_row: usize, sums: Ptr<f64>, watch: &Watch) -> Result<()> {
        let _range = Range::new(c"woodlot: predict");
        let (model, rows) = (self.model, self.turn.min(self.rows - first_row));
        let shared = THREADS * model.features() * size_of::<f32>();
        let args = PredictArgs {
            matrix: self.viewer.view(first_row..first_row + rows, 0..model.features())?,
            trees: Ptr::NULL,
            sums,
            first_infinity: self.viewer.first_infinity(),
            wide_features: self.wholes.features.ptr(),
            wholes: self.wholes.upload(first_row..first_row + rows)?,
            first_row: first_row as u64,
            wide_count: self.wholes.features.len() as u32,
            rows: rows as u32,
            features: model.features() as u32,
            tree_count: 0,
            width: model.width() as u32,
            classifies: model.schema.classifies().into(),
            staged: (shared <= STAGED_BYTES).into(),
            divisor: 1,
        };
        let grid =
            Grid::new(rows.div_ceil(THREADS), THREADS as u32).shared(shared * args.staged as usize);
        // SAFETY: the callers have room for the sums of a turn.
        unsafe { self.stream.fill(sums, 0, rows * model.width()) }?;
        if args.staged == 0 {
            let grid = Grid::new((rows * model.features()).div_ceil(CHECKED_CELLS), THREADS as u32);
            // SAFETY: the kernel reads only the view.
            unsafe { self.stream.launch(&self.check_cells, grid, &args) }?;
        }
        let add = |trees: &Loaded, last: bool| {
            watch.check()?;
            let (trees, tree_count) = (trees.views.ptr(), trees.views.len() as u32);
            let divisor = if last { model.trees() as u32 } else { 1 };
            let args = PredictArgs { trees, tree_count, divisor, ..args };
            // SAFETY: the trees are valid for rows of these features, and stay until the check
            // below has waited for the kernel.
            unsafe { self.stream.launch(&self.kernel, grid, &args) }?;
            self.viewer.check_finite()
        };
        let here = |loaded: &&Loaded| loaded.gpu.ordinal() == self.stream.gpu().ordinal();
        if let Some(resident) = model.resident.0.get().filter(here) {
            add(resident, true)?;
        } else {
            let mut groups = model.trees.chunks(self.group).peekable();
            while let Some(trees) = groups.next() {
                add(&Loaded::new(self.stream, trees)?, groups.peek().is_none())?;
            }
        }
        watch.advance(rows);
        Ok(())
    }
}
