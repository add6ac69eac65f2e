//! The operations on a GPU, which queue the kernels in `kernels/`.

mod items;
mod low_first;
mod moved;
mod numbers;
mod pairs;
mod select;
mod sort;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use woodlot_gpu::{Gpu, Grid, Layout, Module, Program, Range, Stream};

use self::moved::Moved;
use crate::array::Items;
use crate::engine::{Engine, SUM_STEPS, SUM_THREADS, Segments, Sort};
use crate::order::Order;
use crate::{Algorithm, Dtype, HEADERS, OWN_HEADERS, RADIX_HEADERS, Result, View};

/// The blocks for each multiprocessor, in a kernel whose blocks take every so many spans.
const BLOCKS_A_MULTIPROCESSOR: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Cuda<'a>(pub &'a Stream);

/// The stream of the operations that are given none. Making one costs more than a small operation.
pub(crate) fn default_stream(gpu: &'static Gpu) -> Result<Stream> {
    static STREAMS: Mutex<BTreeMap<usize, Stream>> = Mutex::new(BTreeMap::new());
    let mut streams = STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(stream) = streams.get(&gpu.ordinal()) {
        return Ok(stream.clone());
    }
    Ok(streams.entry(gpu.ordinal()).or_insert(gpu.stream()?).clone())
}

/// Programs that between them take every branch that the compiler chooses.
pub fn programs() -> Vec<Program> {
    use Dtype::{F32, F64, I8, I16, U8, U32, U64};
    vec![
        items::program(U8),
        items::program(F64),
        numbers::program(I8),
        numbers::program(F32),
        sort::program::<u32>(Moved { key: U32, value: None }),
        sort::program::<u32>(Moved { key: F64, value: Some(U32) }),
        sort::program::<u64>(Moved { key: I16, value: Some(U64) }),
        low_first::program(Moved { key: U32, value: None }),
        low_first::program(Moved { key: F64, value: Some(U32) }),
        pairs::bitonic(F32, Some(U32)),
        pairs::quick(U8, None),
        pairs::quick(F64, Some(U64)),
    ]
}

fn new_program(name: &'static str, source: &'static str) -> Program {
    Program::new(name, source).headers(HEADERS).headers(RADIX_HEADERS).headers(OWN_HEADERS)
}

/// Gives a program what `order.cuh` needs.
fn with_order(program: Program, key: Dtype) -> Program {
    program
        .define("KEY", key.unsigned().in_cuda())
        .define("CODE", if key.size() == 8 { "u64" } else { "u32" })
        .define("FLOAT", key.is_float())
        .check::<Order>()
}

/// Gives a program what `pair.cuh` needs.
fn with_pairs(program: Program, key: Dtype, index: Option<Dtype>) -> Program {
    with_order(program, key)
        .define("WITH_VALUES", index.is_some())
        .define("INDEX", index.unwrap_or(Dtype::U32).in_cuda())
}

/// Gives a program what `span.cuh` needs.
fn with_spans(program: Program) -> Program {
    program.define("SUM_THREADS", SUM_THREADS).define("SUM_STEPS", SUM_STEPS)
}

/// The spans that this many bytes fill.
fn spans(bytes: usize) -> usize {
    bytes.div_ceil(16 * SUM_THREADS * SUM_STEPS)
}

fn blocks(count: usize) -> Grid {
    Grid::new(count, SUM_THREADS)
}

/// A thread for each of `count` things.
fn threads(count: usize) -> Grid {
    blocks(count.div_ceil(SUM_THREADS))
}

/// The narrowest integer that the kernels use for a place among `len` items.
fn index_type(len: usize) -> Dtype {
    if u32::try_from(len).is_ok() { Dtype::U32 } else { Dtype::U64 }
}

/// A module, and the stream that its kernels go on.
struct Kernels<'a> {
    stream: &'a Stream,
    module: Module,
}

impl Kernels<'_> {
    /// # Safety
    /// As for [`Stream::launch`].
    unsafe fn launch(&self, name: &str, grid: Grid, args: &impl Layout) -> Result<()> {
        // SAFETY: the caller vouches for the launch.
        Ok(unsafe { self.stream.launch(&self.module.kernel(name)?, grid, args) }?)
    }
}

impl<'a> Cuda<'a> {
    fn load(self, program: &Program) -> Result<Kernels<'a>> {
        Ok(Kernels { stream: self.0, module: self.0.gpu().module(program)? })
    }

    fn alloc(self, dtype: Dtype, len: usize) -> Result<Items> {
        Items::on_gpu(self.0, dtype, len)
    }

    /// Where sorted items go: in place if we own them. Borrowed ones outlive this.
    fn output_for(self, items: Items) -> Result<Items> {
        if items.is_owned() { Ok(items) } else { self.alloc(items.dtype, items.len) }
    }

    fn blocks_to_fill(self) -> usize {
        self.0.gpu().limits().multiprocessors as usize * BLOCKS_A_MULTIPROCESSOR
    }

    /// The blocks for a kernel that loops over spans. None counts as many as 2^32 items.
    fn striding(self, items: &Items) -> usize {
        spans(items.bytes()).min(self.blocks_to_fill().max(items.len >> 31))
    }
}

impl Engine for Cuda<'_> {
    fn pack(&self, view: &View) -> Result<Items> {
        items::pack(*self, view)
    }

    fn sort(&self, job: Sort) -> Result<Vec<Items>> {
        let _range = Range::new(c"woodlot: sort");
        let longest = if let Segments::Rows(row) = job.segments { row } else { job.keys.len };
        match job.algorithm {
            // Every algorithm finishes short rows with the same network.
            Algorithm::Quick | Algorithm::Bitonic if longest > sort::SHORT => {
                pairs::sort(*self, job, longest)
            }
            _ if index_type(longest) == Dtype::U32 => sort::sort::<u32>(*self, job, longest),
            _ => sort::sort::<u64>(*self, job, longest),
        }
    }

    fn topk(&self, items: &Items, k: usize) -> Result<[Items; 2]> {
        select::topk(*self, items, k)
    }

    fn compress(&self, mask: &Items, items: &Items) -> Result<Items> {
        select::compress(*self, mask, items)
    }

    fn sum(&self, items: &Items) -> Result<Items> {
        numbers::sum(*self, items)
    }

    fn cumsum(&self, items: &Items) -> Result<Items> {
        numbers::cumsum(*self, items)
    }

    fn extreme(&self, items: &Items, greatest: bool) -> Result<[Items; 2]> {
        items::extreme(*self, items, greatest)
    }

    fn histogram(&self, items: &Items, edges: &[f64]) -> Result<Items> {
        numbers::histogram(*self, items, edges)
    }
}
