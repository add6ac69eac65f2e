//! One block of memory for the ranks of all dense columns.

use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use memmap2::MmapMut;
use woodlot_memory::check_room;

use crate::data::matrix::Matrix;
use crate::error::Result;
use crate::runtime::pages::huge_pages;

/// Room for the widest ranks that `x` could need. What is never written takes no memory.
pub(super) fn block_for(x: &Matrix) -> Result<MmapMut> {
    let bytes = (x.rows() * x.narrow_size()).next_multiple_of(size_of::<u32>()) * x.features();
    // A rank takes at least a byte.
    check_room(bytes.min(x.rows() * x.features()))?;
    huge_pages(bytes)
}

/// Hands out the block from its front. It keeps the bytes handed out so far, and the rest.
pub(super) struct Arena<'a>(Mutex<(usize, &'a mut [u8])>);

impl<'a> Arena<'a> {
    pub fn new(block: &'a mut MmapMut) -> Self {
        Self(Mutex::new((0, block)))
    }

    /// Where the items start in the block, and the items.
    pub fn take<T: Pod>(&self, items: usize) -> (usize, &'a mut [T]) {
        let bytes = items * size_of::<T>();
        let (used, rest) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let taken;
        (taken, *rest) =
            std::mem::take(rest).split_at_mut(bytes.next_multiple_of(size_of::<u32>()));
        *used += taken.len();
        (*used - taken.len(), bytemuck::cast_slice_mut(&mut taken[..bytes]))
    }
}
