//! Prediction on the GPU, for rows and models of any size.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use woodlot_gpu::{Buffer, Gpu, Grid, Kernel, Ptr, Stream};

use super::args::{PredictArgs, TreeView};
use super::kernels::predict_program;
use super::matrix::Viewer;
use crate::error::{Result, try_table};
use crate::matrix::Matrix;
use crate::model::{Model, Node, Tree};
use crate::options::Watch;

const THREADS: usize = 256;
/// Rows are kept in shared memory if a block's fit in this much.
const STAGED_BYTES: usize = 48 << 10;
/// The most memory for the rows and sums of one turn, and the most walks in it.
const TURN_BYTES: usize = 256 << 20;
const TURN_WALKS: usize = 1 << 30;

/// A model's trees, kept on the first GPU that predicts with them until the model is dropped.
///
/// They are kept only if they take at most a quarter of the memory that is free then.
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
    watch: &Watch,
) -> Result<Vec<f64>> {
    let stream = gpu.stream()?;
    let predictor = Predictor::new(&stream, model, x)?;
    let mut values = try_table(x.rows(), model.width())?;
    let sums = stream.alloc(predictor.turn * model.width())?;
    for (number, values) in values.chunks_mut(sums.len()).enumerate() {
        predictor.predict(number * predictor.turn, sums.ptr(), watch)?;
        // SAFETY: the sums of this turn's rows have just been written.
        unsafe { stream.download(sums.ptr(), values) }?;
    }
    Ok(values)
}

pub(crate) fn predict_in_place(
    gpu: &'static Gpu,
    model: &Model,
    x: &Matrix,
    watch: &Watch,
) -> Result<Buffer<f64>> {
    let stream = gpu.stream()?;
    let predictor = Predictor::new(&stream, model, x)?;
    let values = stream.alloc(x.rows() * model.width())?;
    for first in (0..x.rows()).step_by(predictor.turn) {
        predictor.predict(first, values.ptr().add(first * model.width()), watch)?;
    }
    Ok(values)
}

struct Predictor<'a> {
    stream: &'a Stream,
    model: &'a Model,
    kernel: Kernel,
    viewer: Viewer<'a>,
    rows: usize,
    /// The rows that are predicted at once.
    turn: usize,
    /// The memory that trees may take.
    room: usize,
}

impl<'a> Predictor<'a> {
    fn new(stream: &'a Stream, model: &'a Model, x: &'a Matrix) -> Result<Self> {
        let gpu = stream.gpu();
        let kernel = gpu.module(&predict_program())?.kernel("predict")?;
        let room = gpu.free_bytes()? / 4;
        if !model.resident.is_loaded() && model.bytes() <= room {
            // If another thread gets there first, its copy serves.
            drop(model.resident.0.set(Loaded::new(&gpu.stream()?, &model.trees)?));
        }
        let turn = (TURN_BYTES.min(room) / (4 * x.features() + 8 * model.width()))
            .min(TURN_WALKS / model.trees())
            .min(x.rows())
            .max(1);
        let viewer = Viewer::new(stream, x, turn * x.features())?;
        Ok(Self { stream, model, kernel, viewer, rows: x.rows(), turn, room })
    }

    /// Predicts one turn's rows into `sums`, and waits for that.
    fn predict(&self, first_row: usize, sums: Ptr<f64>, watch: &Watch) -> Result<()> {
        let (model, rows) = (self.model, self.turn.min(self.rows - first_row));
        let shared = THREADS * model.features() * size_of::<f32>();
        let args = PredictArgs {
            matrix: self.viewer.view(first_row..first_row + rows, 0..model.features())?,
            trees: Ptr::NULL,
            sums,
            first_infinity: self.viewer.first_infinity(),
            first_row: first_row as u64,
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
            let largest = model.trees.iter().map(|tree| tree.bytes()).fold(1, usize::max);
            let mut groups = model.trees.chunks((self.room / largest).max(1)).peekable();
            while let Some(trees) = groups.next() {
                add(&Loaded::new(self.stream, trees)?, groups.peek().is_none())?;
            }
        }
        watch.advance(rows);
        Ok(())
    }
}
