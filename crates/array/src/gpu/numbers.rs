//! Sums and histograms.

use woodlot_gpu::{Program, Ptr, device_struct};

use super::launch::{Cuda, blocks, new_program, spans, with_spans};
use crate::array::Items;
use crate::engine::{CUMSUM_GROUP, SUM_THREADS, cumsum_run};
use crate::{Dtype, Result};

device_struct! {
    struct SumArgs {
        items: Ptr<u8>,
        totals: Ptr<u8>,
        len: usize,
    }

    struct CumsumArgs {
        items: Ptr<u8>,
        sums: Ptr<u8>,
        tiles: Ptr<[u64; 2]>,
        groups: Ptr<[u64; 2]>,
        next_tile: Ptr<u32>,
        len: usize,
    }

    struct HistogramArgs {
        items: Ptr<u8>,
        edges: Ptr<f64>,
        counts: Ptr<u64>,
        len: usize,
        bins: u32,
    }
}

/// The type that items are added in. Unsigned sums wrap round as signed ones should.
fn accumulator(dtype: Dtype) -> Dtype {
    if dtype.is_float() { Dtype::F64 } else { Dtype::U64 }
}

pub(super) fn program(dtype: Dtype) -> Program {
    with_spans(new_program("numbers.cu", include_str!("../../kernels/numbers.cu")))
        .define("ITEM", dtype.in_cuda())
        .define("SUM", accumulator(dtype).in_cuda())
        .define("RESULT", dtype.of_sum().in_cuda())
        .define("CUMSUM_RUN", cumsum_run(dtype.of_sum().size()))
        .check::<SumArgs>()
        .check::<CumsumArgs>()
        .check::<HistogramArgs>()
}

pub(super) fn sum(cuda: Cuda, items: &Items) -> Result<Items> {
    let kernels = cuda.load(&program(items.dtype))?;
    let add_spans = |kernel, from: &Items| {
        let totals = match spans(from.bytes()) {
            0 | 1 => cuda.alloc(items.dtype.of_sum(), 1)?,
            spans => cuda.alloc(accumulator(items.dtype), spans)?,
        };
        let args = SumArgs { items: from.ptr(), totals: totals.ptr(), len: from.len };
        // SAFETY: each block has a place for its total.
        unsafe { kernels.launch(kernel, blocks(totals.len), &args) }.map(|()| totals)
    };
    let mut totals = add_spans("sum_items", items)?;
    while totals.len > 1 {
        totals = add_spans("sum_totals", &totals)?;
    }
    Ok(totals)
}

pub(super) fn cumsum(cuda: Cuda, items: &Items) -> Result<Items> {
    let sums = cuda.alloc(items.dtype.of_sum(), items.len)?;
    let tiles = items.len.div_ceil(SUM_THREADS * cumsum_run(sums.dtype.size()));
    let partial_sums = cuda.0.zeros(1 + tiles + tiles / CUMSUM_GROUP)?;
    let args = CumsumArgs {
        items: items.ptr(),
        sums: sums.ptr(),
        tiles: partial_sums.ptr().add(1),
        groups: partial_sums.ptr().add(1 + tiles),
        next_tile: partial_sums.ptr().cast(),
        len: items.len,
    };
    // SAFETY: there is a sum for each item, and a partial sum for each tile and each whole group.
    unsafe { cuda.load(&program(items.dtype))?.launch("cumsum", blocks(tiles), &args) }?;
    Ok(sums)
}

pub(super) fn histogram(cuda: Cuda, items: &Items, edges: &[f64]) -> Result<Items> {
    let (counts, edges) = (cuda.alloc(Dtype::I64, edges.len() - 1)?, cuda.0.to_device(edges)?);
    let args = HistogramArgs {
        items: items.ptr(),
        edges: edges.ptr(),
        counts: counts.ptr(),
        len: items.len,
        bins: counts.len as u32,
    };
    // SAFETY: each bin has a count and two edges.
    unsafe {
        cuda.0.fill(args.counts, 0, counts.len)?;
        cuda.load(&program(items.dtype))?.launch(
            "histogram",
            blocks(cuda.grid_stride_blocks(items)),
            &args,
        )?;
    }
    Ok(counts)
}
