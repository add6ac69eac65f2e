//! Prediction on the GPU, for rows and models of any size.

use std::sync::Arc;

use woodlot_gpu::{Buffer, Gpu, Grid, Kernel, Program, Ptr, Range, Stream, device_struct};

use crate::data::gpu::args::DeviceMatrix;
use crate::data::gpu::matrix::{Viewer, Wholes};
use crate::data::matrix::Matrix;
use crate::error::{Result, try_table};
use crate::model::{Model, Node, Tree};
use crate::runtime::budget::{Budget, trim};
use crate::runtime::control::Control;
use crate::runtime::kernels::program;
use crate::runtime::threads::try_each;

const THREADS: usize = 256;
/// Rows are kept in shared memory if a block's fit in this much.
const STAGED_BYTES: usize = 48 << 10;
/// The cells that a block checks, where rows are not kept.
const CHECKED_CELLS: usize = 64 * THREADS;
/// The sums among which one host thread chooses classes at a time.
const CHOSEN_SUMS: usize = 1 << 17;
/// The most memory for the rows and sums of one chunk, and the most walks in it.
const CHUNK_BYTES: usize = 256 << 20;
const CHUNK_WALKS: usize = 1 << 30;

// Their twins in kernels/predict/predict.cu say what each field means.
device_struct! {
    struct TreeView {
        pub nodes: Ptr<Node>,
        pub details: Ptr<f64>,
    }

    struct PredictArgs {
        pub matrix: DeviceMatrix,
        pub trees: Ptr<TreeView>,
        pub sums: Ptr<f64>,
        pub first_infinity: Ptr<u64>,
        pub wide_features: Ptr<u32>,
        pub wholes: Ptr<u64>,
        pub baseline: Ptr<f64>,
        pub first_row: u64,
        pub wide_count: u32,
        pub rows: u32,
        pub features: u32,
        pub tree_count: u32,
        pub width: u32,
        pub classifies: u32,
        pub staged: u32,
        pub first_tree: u32,
        pub all_trees: u32,
        pub scores: u32,
        pub link: u32,
    }
}

fn predict_program() -> Program {
    program!("predict/predict.cu").check::<PredictArgs>().check::<TreeView>()
}

/// A model's trees, which stay on the first GPU that predicts with them until the model is dropped.
/// They stay only if they take at most a quarter of that prediction's budget.
struct Resident(Option<Loaded>);

impl Drop for Resident {
    fn drop(&mut self) {
        if let Some(gpu) = self.0.take().map(|loaded| loaded.gpu) {
            // There is no one to tell of a failure, and the memory stays ours to reuse.
            drop(trim(gpu));
        }
    }
}

fn resident(model: &Model) -> Option<&Loaded> {
    model.cache.get()?.downcast_ref::<Resident>()?.0.as_ref()
}

pub(super) fn is_resident(model: &Model) -> bool {
    resident(model).is_some()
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
        try_each(trees.iter().zip(&views), |(tree, view)| unsafe {
            stream.upload(&tree.nodes, view.nodes)?;
            Ok(stream.upload(&tree.details, view.details)?)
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
    control: &Control,
) -> Result<Vec<f64>> {
    let stream = gpu.stream()?;
    // SAFETY: the sums of this chunk's rows have just been written.
    let take = |sums, values: &mut [f64]| Ok(unsafe { stream.download(sums, values) }?);
    Predictor::new(&stream, model, x, limit)?.to_host(model.width(), control, take)
}

pub(crate) fn classes_to_host(
    gpu: &'static Gpu,
    model: &Model,
    x: &Matrix,
    limit: Option<usize>,
    control: &Control,
) -> Result<Vec<u32>> {
    let (stream, outputs, width) = (gpu.stream()?, model.outputs(), model.width());
    let step = (CHOSEN_SUMS / width).max(1);
    Predictor::new(&stream, model, x, limit)?.to_host(outputs, control, |sums, classes| {
        try_each(classes.chunks_mut(step * outputs).enumerate(), |(number, classes)| {
            let (first, count) = (sums.add(number * step * width), classes.len() / outputs * width);
            // SAFETY: the sums of this chunk's rows have just been written.
            let sums = unsafe { stream.download_vec(first, count) }?;
            classes.copy_from_slice(&model.most_likely(&sums));
            Ok(())
        })
        .map(drop)
    })
}

pub(crate) fn predict_in_place(
    gpu: &'static Gpu,
    model: &Model,
    x: &Matrix,
    limit: Option<usize>,
    control: &Control,
) -> Result<Buffer<f64>> {
    let stream = gpu.stream()?;
    let values = stream.alloc(x.rows() * model.width())?;
    let predictor = Predictor::new(&stream, model, x, limit)?;
    for first in (0..x.rows()).step_by(predictor.chunk) {
        predictor.predict(first, values.ptr().add(first * model.width()), control)?;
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
    baseline: Buffer<f64>,
    rows: usize,
    /// The rows that are predicted at once.
    chunk: usize,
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
        let mut wide = model.exact_features();
        let is_plain = wide.is_empty() && !model.has_subsets();
        let kernel = module.kernel(if is_plain { "predict" } else { "predict_special" })?;
        let check_cells = module.kernel("check_cells")?;
        wide.retain(|&feature| Wholes::are_needed(x, feature));
        let budget = Budget::new(gpu, limit, 0)?;
        let room = budget.bytes / 4;
        let trees = model.trees.iter().map(|tree| tree.bytes() + size_of::<TreeView>());
        let largest = trees.clone().fold(1, usize::max);
        let row = Viewer::bytes(x, x.features())
            + model.width() * size_of::<f64>()
            + Wholes::bytes(&wide);
        let needed = (largest + row + size_of_val(model.baseline())).div_ceil(3) * 4;
        if needed > budget.bytes {
            return Err(budget.refusal(needed));
        }
        if !is_resident(model) && trees.sum::<usize>() <= room {
            // If another thread gets there first, its copy serves.
            let loaded = Loaded::new(&gpu.stream()?, &model.trees)?;
            drop(model.cache.set(Box::new(Resident(Some(loaded)))));
        }
        let chunk =
            (CHUNK_BYTES.min(room) / row).min(CHUNK_WALKS / model.trees()).min(x.rows()).max(1);
        let viewer = Viewer::new(stream, x, chunk * x.features())?;
        let wholes = Wholes::new(stream, x, wide, chunk)?;
        let group = (room / largest).max(1);
        Ok(Self {
            stream,
            model,
            kernel,
            check_cells,
            viewer,
            wholes,
            baseline: stream.to_device(model.baseline())?,
            rows: x.rows(),
            chunk,
            group,
        })
    }

    /// `take` makes `items` for each row of a chunk from its sums.
    fn to_host<T: Clone + Default>(
        &self,
        items: usize,
        control: &Control,
        take: impl Fn(Ptr<f64>, &mut [T]) -> Result<()>,
    ) -> Result<Vec<T>> {
        let mut result = try_table(self.rows, items)?;
        let sums = self.stream.alloc(self.chunk * self.model.width())?;
        for (number, part) in result.chunks_mut(self.chunk * items).enumerate() {
            self.predict(number * self.chunk, sums.ptr(), control)?;
            take(sums.ptr(), part)?;
        }
        Ok(result)
    }

    /// Predicts one chunk's rows into `sums`, and waits for that.
    fn predict(&self, first_row: usize, sums: Ptr<f64>, control: &Control) -> Result<()> {
        let _range = Range::new(c"woodlot: predict");
        let (model, rows) = (self.model, self.chunk.min(self.rows - first_row));
        let shared = THREADS * model.features() * size_of::<f32>();
        let args = PredictArgs {
            matrix: self.viewer.view(first_row..first_row + rows, 0..model.features())?,
            trees: Ptr::NULL,
            sums,
            first_infinity: self.viewer.first_infinity(),
            wide_features: self.wholes.features.ptr(),
            wholes: self.wholes.upload(first_row..first_row + rows)?,
            baseline: self.baseline.ptr(),
            first_row: first_row as u64,
            wide_count: self.wholes.features.len() as u32,
            rows: rows as u32,
            features: model.features() as u32,
            tree_count: 0,
            width: model.width() as u32,
            classifies: model.schema.classifies().into(),
            staged: (shared <= STAGED_BYTES).into(),
            first_tree: 0,
            all_trees: model.trees() as u32,
            scores: model.baseline().len() as u32,
            link: model.sum.as_ref().map_or(0, |sum| sum.link as u32),
        };
        let grid =
            Grid::new(rows.div_ceil(THREADS), THREADS as u32).shared(shared * args.staged as usize);
        // SAFETY: the callers have room for the sums of a chunk.
        unsafe { self.stream.fill(sums, 0, rows * model.width()) }?;
        if args.staged == 0 {
            let grid = Grid::new((rows * model.features()).div_ceil(CHECKED_CELLS), THREADS as u32);
            // SAFETY: the kernel reads only the view.
            unsafe { self.stream.launch(&self.check_cells, grid, &args) }?;
        }
        let add = |trees: &Loaded, first_tree: usize| {
            control.check()?;
            let (trees, tree_count) = (trees.views.ptr(), trees.views.len() as u32);
            let args = PredictArgs { trees, tree_count, first_tree: first_tree as u32, ..args };
            // SAFETY: the trees are valid for rows of these features, and stay until the check
            // below has waited for the kernel.
            unsafe { self.stream.launch(&self.kernel, grid, &args) }?;
            self.viewer.check_finite()
        };
        let here = |loaded: &&Loaded| loaded.gpu.ordinal() == self.stream.gpu().ordinal();
        if let Some(resident) = resident(model).filter(here) {
            add(resident, 0)?;
        } else {
            for (number, trees) in model.trees.chunks(self.group).enumerate() {
                add(&Loaded::new(self.stream, trees)?, number * self.group)?;
            }
        }
        control.advance(rows);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs a real NVRTC"]
    fn the_kernels_compile() {
        woodlot_emulator::compile_with_real_nvrtc(&[super::predict_program()]);
    }
}
