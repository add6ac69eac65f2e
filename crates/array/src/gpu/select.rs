//! The items under a mask, and the largest items by radix select.

use woodlot_gpu::{Buffer, Ptr};

use super::items::{SELECT_BITS, SelectArgs, program};
use super::launch::{Cuda, Kernels, blocks};
use crate::array::Items;
use crate::engine::SUM_THREADS;
use crate::order::Order;
use crate::{Dtype, Result, Scan};

const SELECT_TILE: usize = 16 * SUM_THREADS;

/// Sorting one item in this many costs less than counting them all again.
const SURPLUS: usize = 256;

/// The kernels and the scratch memory for selecting from one array.
struct Selector<'a> {
    kernels: Kernels<'a>,
    args: SelectArgs,
    tiles: usize,
    scan: Scan<u64>,
    _buffers: (Buffer<u16>, Buffer<u64>),
}

impl<'a> Selector<'a> {
    fn new(cuda: Cuda<'a>, items: &Items) -> Result<Self> {
        let (kernels, tiles) = (cuda.load(&program(items.dtype))?, items.len.div_ceil(SELECT_TILE));
        let flags = cuda.0.alloc(tiles * SUM_THREADS)?;
        let counts = cuda.0.alloc((tiles + 1).max(1 << SELECT_BITS))?;
        let order = Order::new(items.dtype, true);
        let args = SelectArgs {
            order,
            items: items.ptr(),
            mask: Ptr::NULL,
            flags: flags.ptr(),
            counts: counts.ptr(),
            kept: Ptr::NULL,
            indices: Ptr::NULL,
            len: items.len,
            limit: 0,
            low: 0,
            high: order.ones,
            shift: 0,
        };
        let scan = Scan::in_module(&kernels.module, cuda.0, tiles + 1)?;
        Ok(Self { kernels, args, tiles, scan, _buffers: (flags, counts) })
    }

    /// Flags items with `kernel`, and finds how many come before each tile.
    fn flag(&self, kernel: &str) -> Result<()> {
        // SAFETY: each tile has its flags and its count, and a mask is as long as the items.
        unsafe {
            self.kernels.launch(kernel, blocks(self.tiles), &self.args)?;
            Ok(self.scan.exclusive(self.kernels.stream, self.args.counts, self.tiles + 1)?)
        }
    }

    /// Writes flagged items to the `places` of `kept`, and of `indices`, until those are full.
    fn gather(
        &self,
        kept: &Items,
        indices: Option<&Items>,
        places: std::ops::Range<usize>,
    ) -> Result<()> {
        let args = SelectArgs {
            kept: kept.ptr().add(places.start * kept.dtype.size()),
            indices: indices.map_or(Ptr::NULL, |indices| indices.ptr().add(places.start)),
            limit: places.len(),
            ..self.args
        };
        // SAFETY: the kernel writes at most `limit` items.
        unsafe { self.kernels.launch("gather_flagged", blocks(self.tiles), &args) }
    }

    /// How many of the codes in the range have each digit.
    fn count_codes(&self, count: usize) -> Result<Vec<u64>> {
        let (stream, counts) = (self.kernels.stream, self.args.counts);
        // SAFETY: the range spans no more digits than there are counts.
        unsafe {
            stream.fill(counts, 0, 1 << SELECT_BITS)?;
            self.kernels.launch("count_codes", blocks(count), &self.args)?;
            Ok(stream.download_vec(counts, 1 << SELECT_BITS)?)
        }
    }
}

pub(super) fn compress(cuda: Cuda, mask: &Items, items: &Items) -> Result<Items> {
    if items.len == 0 {
        return cuda.alloc(items.dtype, 0);
    }
    let mut selector = Selector::new(cuda, items)?;
    selector.args.mask = mask.ptr();
    selector.flag("flag_mask")?;
    // SAFETY: the count after the last tile's is the total.
    let total = unsafe { cuda.0.download_vec(selector.args.counts.add(selector.tiles), 1) }?[0];
    let kept = cuda.alloc(items.dtype, total as usize)?;
    selector.gather(&kept, None, 0..kept.len)?;
    Ok(kept)
}

/// At least the `k` largest items, and few others, with their indices. Equal ones stay in order.
pub(super) fn candidates(cuda: Cuda, items: &Items, k: usize) -> Result<[Items; 2]> {
    let mut selector = Selector::new(cuda, items)?;
    // Narrow the range of codes that holds the k-th item, with `before` items ahead of it.
    let (mut before, mut within, mut bits) = (0, items.len, items.dtype.bits());
    let most = k + (items.len / SURPLUS).max(SELECT_TILE);
    while before + within > most && bits > 0 {
        bits = bits.saturating_sub(SELECT_BITS);
        selector.args.shift = bits.into();
        for count in selector.count_codes(cuda.grid_stride_blocks(items))? {
            within = count as usize;
            if before + within >= k {
                break;
            }
            before += within;
            selector.args.low += 1 << bits;
        }
        selector.args.high = selector.args.low + ((1 << bits) - 1);
    }

    // Of many equal items, only the first are needed.
    let SelectArgs { low, high, .. } = selector.args;
    let ranges = match before + within {
        len if len <= most => vec![(0, high, 0..len)],
        _ => vec![(0, low.saturating_sub(1), 0..before), (low, high, before..k)],
    };
    let len = ranges[ranges.len() - 1].2.end;
    let (kept, indices) = (cuda.alloc(items.dtype, len)?, cuda.alloc(Dtype::I64, len)?);
    for (low, high, places) in ranges.into_iter().filter(|range| !range.2.is_empty()) {
        (selector.args.low, selector.args.high) = (low, high);
        selector.flag("flag_codes")?;
        selector.gather(&kept, Some(&indices), places)?;
    }
    Ok([kept, indices])
}
