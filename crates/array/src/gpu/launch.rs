//! What every operation needs to launch kernels: a stream, a loaded program and a grid.

use woodlot_gpu::{Grid, Layout, Module, Program, Stream};

use crate::array::Items;
use crate::engine::{SUM_STEPS, SUM_THREADS};
use crate::order::Order;
use crate::{Dtype, HEADERS, OWN_HEADERS, RADIX_HEADERS, Result};

/// The blocks for each multiprocessor, in a kernel whose blocks take every so many spans.
const BLOCKS_A_MULTIPROCESSOR: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Cuda<'a>(pub &'a Stream);

pub fn new_program(name: &'static str, source: &'static str) -> Program {
    Program::new(name, source).headers(HEADERS).headers(RADIX_HEADERS).headers(OWN_HEADERS)
}

/// Gives a program what `order.cuh` needs.
pub fn with_order(program: Program, key: Dtype) -> Program {
    program
        .define("KEY", key.unsigned().in_cuda())
        .define("CODE", if key.size() == 8 { "u64" } else { "u32" })
        .define("FLOAT", key.is_float())
        .check::<Order>()
}

/// Gives a program what `pair.cuh` needs.
pub fn with_pairs(program: Program, key: Dtype, index: Option<Dtype>) -> Program {
    with_order(program, key)
        .define("WITH_VALUES", index.is_some())
        .define("INDEX", index.unwrap_or(Dtype::U32).in_cuda())
}

/// Gives a program what `span.cuh` needs.
pub fn with_spans(program: Program) -> Program {
    program.define("SUM_THREADS", SUM_THREADS).define("SUM_STEPS", SUM_STEPS)
}

/// The spans that this many bytes fill.
pub fn spans(bytes: usize) -> usize {
    bytes.div_ceil(16 * SUM_THREADS * SUM_STEPS)
}

pub fn blocks(count: usize) -> Grid {
    Grid::new(count, SUM_THREADS)
}

/// A thread for each of `count` things.
pub fn threads(count: usize) -> Grid {
    blocks(count.div_ceil(SUM_THREADS))
}

/// The narrowest integer that the kernels use for a place among `len` items.
pub fn index_type(len: usize) -> Dtype {
    if u32::try_from(len).is_ok() { Dtype::U32 } else { Dtype::U64 }
}

/// A module, and the stream that its kernels go on.
pub struct Kernels<'a> {
    pub stream: &'a Stream,
    pub module: Module,
}

impl Kernels<'_> {
    /// # Safety
    /// As for [`Stream::launch`].
    pub unsafe fn launch(&self, name: &str, grid: Grid, args: &impl Layout) -> Result<()> {
        // SAFETY: the caller vouches for the launch.
        Ok(unsafe { self.stream.launch(&self.module.kernel(name)?, grid, args) }?)
    }
}

impl<'a> Cuda<'a> {
    pub fn load(self, program: &Program) -> Result<Kernels<'a>> {
        Ok(Kernels { stream: self.0, module: self.0.gpu().module(program)? })
    }

    pub fn alloc(self, dtype: Dtype, len: usize) -> Result<Items> {
        Items::on_gpu(self.0, dtype, len)
    }

    /// Where sorted items go: in place if we own them. Borrowed ones outlive this.
    pub fn output_for(self, items: Items) -> Result<Items> {
        if items.is_owned() { Ok(items) } else { self.alloc(items.dtype, items.len) }
    }

    pub fn blocks_to_fill(self) -> usize {
        self.0.gpu().limits().multiprocessors as usize * BLOCKS_A_MULTIPROCESSOR
    }

    /// The blocks for a kernel that loops over spans. None counts as many as 2^32 items.
    pub fn grid_stride_blocks(self, items: &Items) -> usize {
        spans(items.bytes()).min(self.blocks_to_fill().max(items.len >> 31))
    }
}
