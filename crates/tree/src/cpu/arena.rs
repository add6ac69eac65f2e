//! Memory in huge pages, and one block of it for all dense columns' ranks.
//!
//! Searches read ranks at random, and with small pages much of their time goes to finding pages.

use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use memmap2::MmapMut;
use woodlot_memory::check_room;

use crate::error::{Error, Result};
use crate::matrix::Matrix;

/// Room for the widest ranks that `x` could need. What is never written takes no memory.
pub(super) fn room_for(x: &Matrix) -> Result<MmapMut> {
    let bytes = (x.rows() * x.narrow_size()).next_multiple_of(size_of::<u32>()) * x.features();
    // A rank takes at least a byte.
    check_room(bytes.min(x.rows() * x.features()))?;
    huge_pages(bytes)
}

pub(super) fn huge_pages(bytes: usize) -> Result<MmapMut> {
    let room = MmapMut::map_anon(bytes).map_err(|cause| Error::Memory { bytes, cause })?;
    // A refusal only costs time.
    #[cfg(target_os = "linux")]
    drop(room.advise(memmap2::Advice::HugePage));
    Ok(room)
}

/// Hands out the room from its front.
pub(super) struct Arena<'a>(Mutex<&'a mut [u8]>);

impl<'a> Arena<'a> {
    pub fn new(room: &'a mut MmapMut) -> Self {
        Self(Mutex::new(room))
    }

    pub fn take<T: Pod>(&self, items: usize) -> &'a mut [T] {
        let bytes = items * size_of::<T>();
        let mut rest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let taken;
        (taken, *rest) =
            std::mem::take(&mut *rest).split_at_mut(bytes.next_multiple_of(size_of::<u32>()));
        bytemuck::cast_slice_mut(&mut taken[..bytes])
    }
}

/// Asks for memory that will soon be read.
#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    // SAFETY: a prefetch changes nothing, and never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
}

/// As `Vec::reserve`. Fresh memory costs less to touch, and to read at random, in huge pages.
pub(super) fn reserve<T>(items: &mut Vec<T>, more: usize) {
    items.reserve(more);
    woodlot_gpu::ask_for_huge_pages(items.as_mut_ptr().cast(), items.capacity() * size_of::<T>());
}
