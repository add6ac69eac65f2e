//! The memory in which a round's trees grow, the launches of a step, and reading the trees back.

use std::any::Any;

use bytemuck::{cast_slice, from_bytes};
use woodlot_gpu::{Buffer, Grid, Ptr, Stream};

use super::args::{GrowArgs, RowArgs, Status, TreeState};
use super::kernels::{Counting, Kernels};
use super::plan::Plan;
use super::table::Table;
use crate::error::Result;
use crate::numeric::lanes::LANES;
use crate::train::boost::histogram::interactions::Interactions;
use crate::train::boost::histogram::split::{BINS, GrowingNode, Rules, Units};
use crate::train::boost::sample::RoundKey;

/// The same as in kernels/boost/.
const TILE_ROWS: usize = 2048;
const FLUSH_ROWS: usize = 1024;
const SEARCH_THREADS: usize = 64;

/// Reading this much takes no longer than reading nothing.
const SMALL_READ_BYTES: usize = 64 << 10;

/// The status, the trees' states and their nodes, which lie together so that one copy reads them.
pub(super) struct Report {
    words: Buffer<u64>,
    width: usize,
}

/// A copy of the start of a [`Report`].
pub(super) struct Copied {
    words: Vec<u64>,
    width: usize,
}

impl Report {
    pub fn new(stream: &Stream, width: usize, nodes: usize) -> Result<Self> {
        Ok(Self { words: stream.zeros(Self::bytes(width, nodes) / 8)?, width })
    }

    fn bytes(width: usize, nodes: usize) -> usize {
        size_of::<Status>() + width * (size_of::<TreeState>() + nodes * size_of::<GrowingNode>())
    }

    pub fn status(&self) -> Ptr<Status> {
        self.words.ptr().cast()
    }

    pub fn nodes(&self) -> Ptr<GrowingNode> {
        self.words.ptr().add(Self::bytes(self.width, 0) / 8).cast()
    }

    /// Waits for the stream. If the trees are done, the copy has all their nodes.
    pub fn read(&self, stream: &Stream) -> Result<Copied> {
        // SAFETY: no more than the buffer is read.
        let read = |bytes: usize| unsafe {
            let words = stream.download_vec(self.words.ptr(), self.words.len().min(bytes / 8))?;
            Result::Ok(Copied { words, width: self.width })
        };
        let start = read(SMALL_READ_BYTES)?;
        let used = Self::bytes(self.width, start.status().nodes as usize);
        if used > SMALL_READ_BYTES && start.status().unfinished == 0 {
            read(used)
        } else {
            Ok(start)
        }
    }
}

impl Copied {
    pub fn status(&self) -> &Status {
        from_bytes(&cast_slice(&self.words)[..size_of::<Status>()])
    }

    pub fn tree(&self, tree: usize) -> (Vec<GrowingNode>, Units) {
        let (head, nodes) = cast_slice::<_, u8>(&self.words).split_at(Report::bytes(self.width, 0));
        let state: &TreeState = &cast_slice(&head[size_of::<Status>()..])[tree];
        let nodes = nodes.chunks_exact(size_of::<GrowingNode>()).skip(tree).step_by(self.width);
        (nodes.take(state.nodes as usize).map(|own| *from_bytes(own)).collect(), state.units)
    }
}

pub(super) struct Grower {
    pub args: GrowArgs,
    counting: Counting,
    multiprocessors: usize,
    _buffers: Vec<Box<dyn Any + Send>>,
}

impl Grower {
    pub fn new(
        stream: &Stream,
        (rules, interactions): (Rules, &Interactions),
        (plan, counting): (&Plan, Counting),
        (table, by_group): (&Table, Buffer<u8>),
        (rows, report): (&RowArgs, &Report),
    ) -> Result<Self> {
        let (width, features) = (rows.width as usize, table.bins.len());
        let (sides, histogram) = (2 * width * plan.tasks, features * 3 * BINS);
        let mut buffers: Vec<Box<dyn Any + Send>> = Vec::new();
        macro_rules! keep {
            ($buffer:expr) => {{
                let buffer = $buffer;
                let ptr = buffer.ptr();
                buffers.push(Box::new(buffer));
                ptr
            }};
        }
        let args = GrowArgs {
            rules,
            features: table.features.ptr(),
            by_column: rows.by_column,
            by_group: keep!(by_group),
            slopes: rows.slopes,
            partial_sums: rows.partial_sums,
            group_starts: keep!(stream.to_device(&interactions.starts)?),
            groups: keep!(stream.to_device(&interactions.groups)?),
            status: report.status(),
            trees: report.status().add(1).cast(),
            nodes: report.nodes(),
            tasks: keep!(stream.alloc(width * plan.tasks)?),
            chosen: keep!(stream.alloc(width * plan.tasks)?),
            waiting: keep!(stream.alloc(width * plan.waiting)?),
            lists: keep!(stream.alloc(2 * width * rows.rows as usize)?),
            counts: keep!(stream.zeros(sides * histogram)?),
            slots: keep!(stream.alloc(width * plan.slots * histogram)?),
            splits: keep!(stream.zeros(sides * features)?),
            round_key: 0,
            rows: rows.rows,
            feature_count: features as u32,
            width: rows.width,
            most_tasks: plan.tasks as u32,
            most_slots: plan.slots as u32,
            most_waiting: plan.waiting as u32,
        };
        let multiprocessors = stream.gpu().limits().multiprocessors as usize;
        Ok(Self { args, counting, multiprocessors, _buffers: buffers })
    }

    /// Queues the start of a round.
    ///
    /// # Safety
    /// The table, the rows and the report that it was made with are still there.
    pub unsafe fn start(
        &mut self,
        stream: &Stream,
        kernels: &Kernels,
        key: RoundKey,
    ) -> Result<()> {
        self.args.round_key = key.0.0;
        // SAFETY: the caller's promise.
        Ok(unsafe {
            stream.launch(&kernels.start_trees, Grid::new(self.args.width, LANES), &self.args)
        }?)
    }

    /// Queues step `number` of a round. The host does not know how much work it has, so each grid
    /// is for the most that it can have, and any grid would give the same result.
    ///
    /// # Safety
    /// As for [`Grower::start`], which has been called.
    pub unsafe fn step(&self, stream: &Stream, kernels: &Kernels, number: usize) -> Result<()> {
        let args = &self.args;
        let [rows, features, width] =
            [args.rows, args.feature_count, args.width].map(|n| n as usize);
        let tasks = (1 << number.saturating_sub(1).min(16)).min(args.most_tasks as usize);
        let to_fill = |each: usize| (each * self.multiprocessors).div_ceil(width);
        let tiles = (rows.div_ceil(TILE_ROWS) + tasks - 1).min(to_fill(8));
        // One block of counting fills a multiprocessor. Several trees differ in their work, and
        // smaller stretches even that out.
        let groups = features.div_ceil(self.counting.group);
        let stretches = (to_fill(if width > 1 { 3 } else { 1 }) / groups)
            .clamp(1, rows / FLUSH_ROWS + 2 * tasks);
        let counters = rows.next_multiple_of(32).clamp(128, 1024);
        let counting = Grid::new(stretches * groups, counters).shared(self.counting.shared_bytes());
        let searches = Grid::new((tasks * features).min(to_fill(16)), SEARCH_THREADS);
        // SAFETY: the buffers have the room that `args` tells of. The caller vouches for the rest.
        unsafe {
            if number > 0 {
                stream.launch(
                    &kernels.partition_rows,
                    Grid::new(tiles, LANES).rows(width),
                    args,
                )?;
            }
            stream.launch(&kernels.count_rows, counting.rows(width), args)?;
            stream.launch(&kernels.search_bins, searches.rows(width), args)?;
            stream.launch(&kernels.select_splits, Grid::new(width, (64 * tasks).min(512)), args)?;
        }
        Ok(())
    }
}
