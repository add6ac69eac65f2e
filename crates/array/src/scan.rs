//! The device-wide scan. `kernels/scan.cu` has the method.

use woodlot_gpu::{Buffer, Grid, Kernel, Module, Program, Ptr, Result, Stream, device_struct};

use crate::{HEADERS, Word};

const SOURCE: &str = include_str!("../kernels/scan.cu");

const THREADS: u32 = 256;
const ITEMS_A_THREAD: usize = 11;
const STEP: usize = THREADS as usize * ITEMS_A_THREAD;

/// Enough spans to fill a multiprocessor.
const SPANS_A_MULTIPROCESSOR: usize = 8;

device_struct! {
    struct ScanArgs {
        items: Ptr<u8>,
        totals: Ptr<u8>,
        len: u64,
        span: u64,
    }
}

/// An exclusive sum scan, with its scratch memory.
#[derive(Debug)]
pub struct Scan<T> {
    sum_spans: Kernel,
    scan_spans: Kernel,
    pub(crate) totals: Buffer<T>,
}

impl<T: Word> Scan<T> {
    /// Prepares for scans of up to `max_len` items. Longer ones are right too, but slower.
    pub fn new(stream: &Stream, max_len: usize) -> Result<Self> {
        Self::in_module(&stream.gpu().module(&Self::program())?, stream, max_len)
    }

    /// What [`new`](Self::new) loads, for compiling it ahead beside other programs.
    pub fn program() -> Program {
        Self::configure(Program::new("scan.cu", SOURCE).headers(HEADERS))
    }

    /// Gives a program that includes `scan.cu` what that needs.
    pub(crate) fn configure(program: Program) -> Program {
        program
            .define("SCAN_ITEM", T::NAME)
            .define("SCAN_THREADS", THREADS)
            .define("SCAN_ITEMS", ITEMS_A_THREAD)
            .check::<ScanArgs>()
    }

    pub(crate) fn in_module(module: &Module, stream: &Stream, max_len: usize) -> Result<Self> {
        let to_fill_gpu = stream.gpu().limits().multiprocessors as usize * SPANS_A_MULTIPROCESSOR;
        Ok(Self {
            sum_spans: module.kernel("sum_spans")?,
            scan_spans: module.kernel("scan_spans")?,
            totals: stream.alloc(max_len.div_ceil(STEP).min(to_fill_gpu))?,
        })
    }

    /// Queues the replacement of each item by the sum of those before it. Sums wrap round.
    ///
    /// # Safety
    /// `items` points at `len` items that `stream` may write, and `stream` is the one given to
    /// [`new`](Self::new).
    pub unsafe fn exclusive(&self, stream: &Stream, items: Ptr<T>, len: usize) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        let span = len.div_ceil(self.totals.len().max(1)).next_multiple_of(STEP);
        let spans = len.div_ceil(span);
        let (items, totals) = (items.cast(), self.totals.ptr().cast());
        let args = ScanArgs { items, totals, len: len as u64, span: span as u64 };
        // SAFETY: every span but the last is full, and has a total. The caller vouches for `items`.
        unsafe {
            stream.launch(&self.sum_spans, Grid::new(spans - 1, THREADS), &args)?;
            stream.launch(&self.scan_spans, Grid::new(spans, THREADS), &args)
        }
    }
}
