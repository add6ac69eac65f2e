//! Host memory in huge pages. Ranks are read at random, and with small pages much of the time goes to
//! translating addresses.

use memmap2::MmapMut;

use crate::error::{Error, Result};

pub(crate) fn huge_pages(bytes: usize) -> Result<MmapMut> {
    let pages = MmapMut::map_anon(bytes).map_err(|cause| Error::Memory { bytes, cause })?;
    // A refusal only costs time.
    #[cfg(target_os = "linux")]
    drop(pages.advise(memmap2::Advice::HugePage));
    Ok(pages)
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
pub(crate) fn reserve<T>(items: &mut Vec<T>, more: usize) {
    items.reserve(more);
    woodlot_gpu::ask_for_huge_pages(items.as_mut_ptr().cast(), items.capacity() * size_of::<T>());
}

/// Zeros, in huge pages as far as they fill any.
pub(crate) fn large_zeros<T: bytemuck::Zeroable>(length: usize) -> Result<Vec<T>> {
    let mut items = woodlot_memory::zeros(length)?;
    reserve(&mut items, 0);
    Ok(items)
}
