//! Launches the kernels for one chunk of rows after another.

use std::ops::RangeInclusive;

use woodlot_gpu::{Buffer, Grid, Kernel, Ptr, Range, Stream};

use super::args::{
    DrawArgs, PredictArgs, RowsView, SwapArgs, TreeView, predict_program, swap_program,
};
use super::trees::{Loaded, is_resident, make_resident, resident};
use crate::data::gpu::matrix::{Viewer, Wholes};
use crate::data::matrix::Matrix;
use crate::error::Result;
use crate::model::{Model, Node};
use crate::numeric::random::Key;
use crate::predict::request::Request;
use crate::runtime::budget::Budget;
use crate::runtime::control::Control;

const THREADS: usize = 256;
/// Rows are kept in shared memory if a block's fit in this much.
const STAGED_BYTES: usize = 48 << 10;
/// The threads that a multiprocessor can run at once.
const RESIDENT_THREADS: usize = 2048;
/// Rows that leave most of those idle each get a team of such a size, which shares out the trees.
const TEAM_SIZES: RangeInclusive<usize> = 4..=128;
/// The cells that a block checks, where rows are not kept.
const CHECKED_CELLS: usize = 64 * THREADS;
/// The most memory for the rows and results of one chunk, and the most walks in it.
const CHUNK_BYTES: usize = 256 << 20;
const CHUNK_WALKS: usize = 1 << 30;

pub(super) struct Predictor<'a> {
    stream: &'a Stream,
    model: &'a Model,
    request: Request<'a>,
    kernel: Kernel,
    row_threads: usize,
    check_cells: Kernel,
    mark_drawn: Kernel,
    /// The matrix, and the other one of a swap.
    matrices: Vec<(Viewer<'a>, Wholes<'a>)>,
    baseline: Buffer<f64>,
    /// Out of bag: each tree's key, the bootstrap's totals, and room for a chunk's bits.
    draws: (Buffer<u64>, Buffer<u64>, Buffer<u32>),
    /// For a swap, each feature's group.
    groups: Buffer<u32>,
    rows: usize,
    /// The rows that are predicted at once.
    pub chunk: usize,
    /// The trees that are on the device at once, if the model does not stay there.
    at_once: usize,
}

impl<'a> Predictor<'a> {
    /// The rows and the trees each get a quarter of the budget, or what one of them needs.
    pub fn new(
        stream: &'a Stream,
        model: &'a Model,
        (x, request): (&'a Matrix, Request<'a>),
        limit: Option<usize>,
    ) -> Result<Self> {
        let (gpu, wide) = (stream.gpu(), model.exact_features());
        let module = gpu.module(&predict_program())?;
        let (mut matrices, mut keys, mut totals, mut groups) = (vec![x], vec![], &[][..], &[][..]);
        match request {
            Request::OutOfBag(bootstrap) => {
                keys.extend(model.trees.iter().map(|tree| Key::bootstrap(tree.seed).0));
                totals = &bootstrap.totals;
            }
            Request::Swapped(swaps) => (matrices, groups) = (vec![x, &swaps.other], swaps.groups),
            Request::Values | Request::Leaves => {}
        }
        let spare = gpu.limits().multiprocessors as usize * RESIDENT_THREADS / x.rows().max(1);
        let team = 1 << spare.min(model.trees()).clamp(1, *TEAM_SIZES.end()).ilog2();
        let has_teams = matches!(request, Request::Values) && TEAM_SIZES.contains(&team);
        let row_threads = if has_teams { team } else { 1 };
        let kernel = match request {
            Request::Swapped(_) => gpu.module(&swap_program())?.kernel("predict_swapped"),
            Request::Leaves => module.kernel("find_leaves"),
            _ if has_teams => module.kernel("predict_few"),
            _ if wide.is_empty() && !model.has_subsets() => module.kernel("predict"),
            _ => module.kernel("predict_special"),
        }?;
        let sent = |x: &Matrix| {
            Vec::from_iter(wide.iter().copied().filter(|&feature| Wholes::are_needed(x, feature)))
        };

        let budget = Budget::new(gpu, limit, 0)?;
        let room = budget.bytes / 4;
        let trees = model.trees.iter().map(|tree| tree.bytes() + size_of::<TreeView>());
        let largest = trees.clone().fold(1, usize::max);
        let cells =
            matrices.iter().map(|x| Viewer::bytes(x, x.features()) + Wholes::bytes(&sent(x)));
        let row = cells.sum::<usize>() + request.row_bytes(model) + keys.len().div_ceil(8);
        let once = 8 * (model.baseline().len() + 2 * keys.len() + totals.len()) + 4 * groups.len();
        let needed = ((largest + row + once).div_ceil(3) * 4).max(2 * once);
        if needed > budget.bytes {
            return Err(budget.refusal(needed));
        }
        if !is_resident(model) && trees.sum::<usize>() <= room {
            make_resident(gpu, model)?;
        }
        let most_rows = CHUNK_WALKS / (model.trees() * request.versions().isqrt());
        let chunk = (CHUNK_BYTES.min(room) / row).min(most_rows).min(x.rows()).max(1);
        let show = |x: &'a Matrix| {
            Ok((
                Viewer::new(stream, x, chunk * x.features())?,
                Wholes::new(stream, x, sent(x), chunk)?,
            ))
        };
        let bits = stream.alloc(keys.len() * chunk.div_ceil(32))?;
        Ok(Self {
            stream,
            model,
            request,
            kernel,
            row_threads,
            check_cells: module.kernel("check_cells")?,
            mark_drawn: module.kernel("mark_drawn")?,
            matrices: matrices.into_iter().map(show).collect::<Result<_>>()?,
            baseline: stream.to_device(model.baseline())?,
            draws: (stream.to_device(&keys)?, stream.to_device(totals)?, bits),
            groups: stream.to_device(groups)?,
            rows: x.rows(),
            chunk,
            at_once: (room / largest).max(1),
        })
    }

    /// Writes the `results` of the chunk from `first_row` on, and waits for that.
    ///
    /// # Safety
    /// `results` has room for them.
    pub unsafe fn predict(
        &self,
        first_row: usize,
        results: Ptr<u8>,
        control: &Control,
    ) -> Result<()> {
        let _range = Range::new(c"woodlot: predict");
        let (model, rows) = (self.model, self.chunk.min(self.rows - first_row));
        let (threads, shared) = (THREADS / self.matrices.len(), THREADS * model.features() * 4);
        let is_staged = shared <= STAGED_BYTES && self.row_threads == 1;
        let view = |own| self.view(own, first_row..first_row + rows, is_staged);
        let views: Vec<RowsView> = self.matrices.iter().map(view).collect::<Result<_>>()?;
        let args = PredictArgs {
            x: views[0],
            trees: Ptr::NULL,
            results,
            baseline: self.baseline.ptr(),
            drawn: self.draws.2.ptr(),
            tree_count: 0,
            width: model.width() as u32,
            classifies: model.schema.classifies().into(),
            first_tree: 0,
            all_trees: model.trees() as u32,
            scores: model.baseline().len() as u32,
            link: model.sum.as_ref().map_or(0, |sum| sum.link as u32),
            row_threads: self.row_threads as u32,
        };
        let shared = match self.row_threads {
            1 => shared * usize::from(is_staged),
            _ => THREADS * size_of::<Node>(),
        };
        let grid = Grid::new((rows * self.row_threads).div_ceil(threads), threads).shared(shared);
        // SAFETY: the caller has room.
        unsafe { self.stream.fill(results, 0, rows * self.request.row_bytes(model)) }?;
        self.mark_drawn(args)?;
        let add = |trees: &Loaded, first_tree: usize| {
            control.check()?;
            let (trees, tree_count) = (trees.views.ptr(), trees.views.len() as u32);
            let own = PredictArgs { trees, tree_count, first_tree: first_tree as u32, ..args };
            // SAFETY: the trees are valid for rows of these features, and stay until the check
            // below has waited for the kernel.
            unsafe {
                if let Request::Swapped(swaps) = self.request {
                    let (groups, group_count) = (self.groups.ptr(), swaps.count as u32);
                    let args = SwapArgs { own, other: views[1], groups, group_count };
                    self.stream.launch(&self.kernel, grid.rows(swaps.count.div_ceil(64)), &args)
                } else {
                    self.stream.launch(&self.kernel, grid, &own)
                }
            }?;
            self.matrices.iter().try_for_each(|(viewer, _)| viewer.check_finite())
        };
        let here = |loaded: &&Loaded| loaded.gpu.ordinal() == self.stream.gpu().ordinal();
        if let Some(resident) = resident(model).filter(here) {
            add(resident, 0)?;
        } else {
            for (number, trees) in model.trees.chunks(self.at_once).enumerate() {
                add(&Loaded::new(self.stream, trees)?, number * self.at_once)?;
            }
        }
        control.advance(rows);
        Ok(())
    }

    /// Uploads some rows. Those that will not be staged are checked here.
    fn view(
        &self,
        (viewer, wholes): &(Viewer, Wholes),
        rows: std::ops::Range<usize>,
        is_staged: bool,
    ) -> Result<RowsView> {
        let features = self.model.features();
        let view = RowsView {
            matrix: viewer.view(rows.clone(), 0..features)?,
            first_infinity: viewer.first_infinity(),
            wide_features: wholes.features.ptr(),
            wholes: wholes.upload(rows.clone())?,
            first_row: rows.start as u64,
            wide_count: wholes.features.len() as u32,
            rows: rows.len() as u32,
            features: features as u32,
            staged: is_staged.into(),
        };
        if !is_staged {
            let grid = Grid::new((rows.len() * features).div_ceil(CHECKED_CELLS), THREADS);
            // SAFETY: the kernel reads only the view.
            unsafe { self.stream.launch(&self.check_cells, grid, &view) }?;
        }
        Ok(view)
    }

    fn mark_drawn(&self, own: PredictArgs) -> Result<()> {
        let Request::OutOfBag(bootstrap) = self.request else { return Ok(()) };
        let ((keys, totals, bits), draws) = (&self.draws, bootstrap.draws as u32);
        let (keys, totals, all_rows) = (keys.ptr(), totals.ptr(), self.rows as u32);
        let grid = Grid::new(bootstrap.draws.div_ceil(THREADS), THREADS);
        let grid = grid.rows(self.model.trees().min(1 << 15));
        // SAFETY: there is a key and a chunk's bits for each tree, and any totals are of these rows.
        unsafe {
            self.stream.fill(bits.ptr(), 0, bits.len())?;
            let args = DrawArgs { own, keys, totals, all_rows, draws };
            Ok(self.stream.launch(&self.mark_drawn, grid, &args)?)
        }
    }
}
