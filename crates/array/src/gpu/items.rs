//! The program `items.cu`, and its copies and extremes. `select.rs` launches its other kernels.

use woodlot_gpu::{Program, Ptr, device_struct};

use super::launch::{Cuda, blocks, new_program, threads, with_order, with_spans};
use crate::array::Items;
use crate::engine::SUM_STEPS;
use crate::order::Order;
use crate::view::MAX_AXES;
use crate::{Dtype, Result, Scan, View};

/// The bits of a code that one pass of the radix select counts by.
pub(super) const SELECT_BITS: u32 = 11;

device_struct! {
    struct PackArgs {
        from: Ptr<u8>,
        to: Ptr<u8>,
        len: usize,
        axes: usize,
        lens: [usize; MAX_AXES],
        strides: [isize; MAX_AXES],
    }

    struct WidenArgs {
        from: Ptr<u8>,
        to: Ptr<i64>,
        len: usize,
    }

    struct ExtremeArgs {
        order: Order,
        items: Ptr<u8>,
        bests: Ptr<[u64; 2]>,
        value: Ptr<u8>,
        index: Ptr<i64>,
        len: usize,
        blocks: usize,
    }

    pub(super) struct SelectArgs {
        pub order: Order,
        pub items: Ptr<u8>,
        pub mask: Ptr<u8>,
        pub flags: Ptr<u16>,
        pub counts: Ptr<u64>,
        pub kept: Ptr<u8>,
        pub indices: Ptr<i64>,
        pub len: usize,
        pub limit: usize,
        pub low: u64,
        pub high: u64,
        pub shift: u64,
    }
}

pub(super) fn program(dtype: Dtype) -> Program {
    let program = new_program("items.cu", include_str!("../../kernels/items.cu"));
    Scan::<u64>::configure(with_spans(with_order(program, dtype)))
        .define("MAX_AXES", MAX_AXES)
        .define("SELECT_BITS", SELECT_BITS)
        .check::<PackArgs>()
        .check::<WidenArgs>()
        .check::<ExtremeArgs>()
        .check::<SelectArgs>()
}

pub(super) fn pack(cuda: Cuda, view: &View) -> Result<Items> {
    let (packed, runs) = (cuda.alloc(view.dtype, view.len())?, view.runs());
    let run = |axis: usize| runs.get(axis).copied().unwrap_or_default();
    let args = PackArgs {
        from: Ptr::from_address(view.address),
        to: packed.ptr(),
        len: packed.len,
        axes: runs.len(),
        lens: std::array::from_fn(|axis| run(axis).0),
        strides: std::array::from_fn(|axis| run(axis).1),
    };
    // SAFETY: the kernel reads the view's items, and writes as many.
    unsafe { cuda.load(&program(view.dtype))?.launch("pack", threads(packed.len), &args) }?;
    Ok(packed)
}

/// Unsigned indices as `i64`.
pub(super) fn widen(cuda: Cuda, mut indices: Items) -> Result<Items> {
    if indices.dtype.size() == 8 {
        indices.dtype = Dtype::I64;
        return Ok(indices);
    }
    let wide = cuda.alloc(Dtype::I64, indices.len)?;
    let args = WidenArgs { from: indices.ptr(), to: wide.ptr(), len: wide.len };
    let grid = threads(wide.len.div_ceil(SUM_STEPS));
    // SAFETY: both have `len` items.
    unsafe { cuda.load(&program(indices.dtype))?.launch("widen", grid, &args) }?;
    Ok(wide)
}

pub(super) fn extreme(cuda: Cuda, items: &Items, greatest: bool) -> Result<[Items; 2]> {
    let kernels = cuda.load(&program(items.dtype))?;
    let bests = cuda.0.alloc(cuda.grid_stride_blocks(items))?;
    let (value, index) = (cuda.alloc(items.dtype, 1)?, cuda.alloc(Dtype::I64, 1)?);
    let args = ExtremeArgs {
        order: Order::new(items.dtype, greatest),
        items: items.ptr(),
        bests: bests.ptr(),
        value: value.ptr(),
        index: index.ptr(),
        len: items.len,
        blocks: bests.len(),
    };
    // SAFETY: each block has a place for its best, which is one of the items.
    unsafe {
        kernels.launch("best_of_spans", blocks(args.blocks), &args)?;
        kernels.launch("best_of_blocks", blocks(1), &args)?;
    }
    Ok([value, index])
}
