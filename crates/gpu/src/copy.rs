//! Copies between the host and the device.
//!
//! A copy is cut into stretches, one for each thread of the caller's rayon pool, and a stretch
//! passes through a staging lane chunk by chunk. A thread that holds a lane waits only for the GPU,
//! so any number of copies can run at once.

use std::ops::Range;

use bytemuck::Pod;
use rayon::prelude::*;

use crate::driver::call;
use crate::staging::MAX_LANES;
use crate::{Ptr, Result, Stream};

/// The least that is worth a thread of its own.
const STRETCH_BYTES: usize = 2 << 20;

/// The largest item that a copy handles: a chunk must hold at least one.
const MAX_ITEM_BYTES: usize = 32 << 10;

impl Stream {
    /// Copies `items` to the device, in the stream's order. They may be changed on return.
    ///
    /// # Safety
    /// `to` points at room for the items, which this stream may write.
    pub unsafe fn upload<T: Copy + Sync>(&self, items: &[T], to: Ptr<T>) -> Result<()> {
        // SAFETY: `chunk` has room for the range. The caller vouches for `to`.
        unsafe {
            self.send(to, items.len(), |range, chunk| {
                chunk.copy_from_nonoverlapping(items[range.clone()].as_ptr(), range.len());
            })
        }
    }

    /// Copies `len` items to the device as `fill(offset, chunk)` makes them, on several threads at
    /// once. It must write all of `chunk`, whose first item is number `offset`, and must not itself
    /// copy or start rayon work.
    ///
    /// # Safety
    /// `to` points at `len` items that this stream may write.
    #[doc(hidden)]
    pub unsafe fn upload_with<T: Pod>(
        &self,
        to: Ptr<T>,
        len: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<()> {
        // SAFETY: `chunk` is ours alone, and any bytes are a `T`. The caller vouches for `to`.
        unsafe {
            self.send(to, len, |range, chunk| {
                fill(range.start, std::slice::from_raw_parts_mut(chunk, range.len()));
            })
        }
    }

    /// Waits for the stream's earlier work, and fills `items` from the device.
    ///
    /// # Safety
    /// `from` points at that many valid values of `T`, which this stream may read.
    pub unsafe fn download<T: Copy + Send>(&self, from: Ptr<T>, items: &mut [T]) -> Result<()> {
        // SAFETY: the slice has room. The caller vouches for `from`.
        unsafe { self.receive(from, Destination(items.as_mut_ptr()), items.len()) }
    }

    /// Waits for the stream's earlier work, and returns `len` items from the device.
    ///
    /// # Safety
    /// `from` points at `len` valid values of `T`, which this stream may read.
    pub unsafe fn download_vec<T: Copy + Send>(&self, from: Ptr<T>, len: usize) -> Result<Vec<T>> {
        let mut items = Vec::<T>::with_capacity(len);
        ask_for_huge_pages(items.as_mut_ptr().cast(), len * size_of::<T>());
        // SAFETY: the vector has room, and the copy fills it. The caller vouches for `from`.
        unsafe {
            self.receive(from, Destination(items.as_mut_ptr()), len)?;
            items.set_len(len);
        }
        Ok(items)
    }

    /// Uploads `len` items, which `fill` writes range by range into staging memory.
    ///
    /// # Safety
    /// `to` points at `len` items that this stream may write.
    unsafe fn send<T>(
        &self,
        to: Ptr<T>,
        len: usize,
        fill: impl Fn(Range<usize>, *mut T) + Sync,
    ) -> Result<()> {
        in_stretches(len, item_bytes::<T>(), &|stretch| {
            let cuda = self.enter()?;
            let mut lane = self.gpu().staging.borrow(&cuda, stretch.len() * size_of::<T>())?;
            for chunk in pieces(stretch, lane.half_bytes / size_of::<T>()) {
                let (address, bytes) =
                    (to.add(chunk.start).address(), chunk.len() * size_of::<T>());
                let staged = lane.front.ready(&cuda)?;
                fill(chunk, staged.cast());
                // SAFETY: nothing touches the half until the transfer ends.
                unsafe { call!(cuda, cuMemcpyHtoDAsync_v2(address, staged, bytes, self.raw())) }?;
                lane.front.in_use_by(&cuda, self.raw())?;
                lane.turn();
            }
            Ok(())
        })
    }

    /// # Safety
    /// `from` points at `len` items that this stream may read, and `to` at room for them.
    unsafe fn receive<T: Send>(&self, from: Ptr<T>, to: Destination<T>, len: usize) -> Result<()> {
        in_stretches(len, item_bytes::<T>(), &|stretch| {
            let cuda = self.enter()?;
            let mut lane = self.gpu().staging.borrow(&cuda, stretch.len() * size_of::<T>())?;
            let mut chunks = pieces(stretch, lane.half_bytes / size_of::<T>());
            // Each turn asks for one chunk, and takes in the one asked for the turn before.
            let mut arriving: Option<Range<usize>> = None;
            loop {
                let next = chunks.next();
                if let Some(chunk) = &next {
                    let address = from.add(chunk.start).address();
                    let (staged, bytes) = (lane.front.ready(&cuda)?, chunk.len() * size_of::<T>());
                    // SAFETY: nothing touches the half until the transfer ends.
                    unsafe {
                        call!(cuda, cuMemcpyDtoHAsync_v2(staged, address, bytes, self.raw()))
                    }?;
                    lane.front.in_use_by(&cuda, self.raw())?;
                }
                if let Some(chunk) = arriving {
                    let staged = lane.back.ready(&cuda)?.cast();
                    // SAFETY: the half holds the chunk, and no other thread has this range.
                    unsafe { to.at(chunk.start).copy_from_nonoverlapping(staged, chunk.len()) };
                }
                lane.turn();
                arriving = next;
                if arriving.is_none() {
                    return Ok(());
                }
            }
        })
    }
}

fn item_bytes<T>() -> usize {
    const { assert!(size_of::<T>() <= MAX_ITEM_BYTES && align_of::<T>() <= 256) };
    size_of::<T>()
}

/// Runs `copy` on stretches that cover `len` items.
fn in_stretches(
    len: usize,
    item_bytes: usize,
    copy: &(dyn Fn(Range<usize>) -> Result<()> + Sync),
) -> Result<()> {
    // Outside a pool rayon would start its global one, whose threads a forked child lacks.
    let threads = rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads());
    match (len * item_bytes / STRETCH_BYTES).min(threads).min(MAX_LANES) {
        _ if len * item_bytes == 0 => Ok(()),
        0 | 1 => copy(0..len),
        count => {
            let stretches: Vec<_> = pieces(0..len, len.div_ceil(count)).collect();
            stretches.into_par_iter().with_max_len(1).try_for_each(copy)
        }
    }
}

/// Cuts `range` into pieces of `size`, and a shorter last one.
fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start + size))
}

/// Host memory, perhaps uninitialised, that several threads fill.
struct Destination<T>(*mut T);

// SAFETY: each thread writes its own stretch.
unsafe impl<T: Send> Sync for Destination<T> {}

impl<T> Destination<T> {
    fn at(&self, index: usize) -> *mut T {
        self.0.wrapping_add(index)
    }
}

/// The first touch of fresh memory costs more than the copy, and a third as much in huge pages.
#[cfg(target_os = "linux")]
pub fn ask_for_huge_pages(start: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let whole = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        // SAFETY: this advice changes no contents, and a refusal only costs time.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

/// Only Linux takes such advice.
#[cfg(not(target_os = "linux"))]
pub fn ask_for_huge_pages(_: *mut u8, _: usize) {}
