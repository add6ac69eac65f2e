//! The system's allocator, with two ways out where it refuses.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::OnceLock;

use crate::reserve;

/// The system's allocator may take this much more than it was asked for.
const SLACK: usize = 1 << 20;

static EXIT: OnceLock<fn() -> !> = OnceLock::new();

/// Has the [`Allocator`] call `exit` when the system refuses it. `exit` must not allocate.
pub fn exit_when_short(exit: fn() -> !) {
    EXIT.get_or_init(|| exit);
}

/// A program's `#[global_allocator]`. See [`exit_when_short`] and [`keep_reserves`](crate::keep_reserves).
pub struct Allocator;

/// Repeats `attempt`, which needs `bytes` more, for as long as the reserves can make room.
#[cold]
fn retry(bytes: usize, attempt: impl Fn() -> *mut u8) -> *mut u8 {
    if let Some(exit) = EXIT.get() {
        exit();
    }
    // What no reserve covers is a result, whose owner is ready for a refusal.
    while bytes <= reserve::held() && reserve::draw(bytes + SLACK) {
        let address = attempt();
        if !address.is_null() {
            return address;
        }
    }
    std::ptr::null_mut()
}

#[inline]
fn allocate(bytes: usize, attempt: impl Fn() -> *mut u8) -> *mut u8 {
    let address = attempt();
    if address.is_null() { retry(bytes, attempt) } else { address }
}

// SAFETY: every block comes from the system's allocator, and goes back to it. An attempt that fails
// changes nothing, so it can be repeated.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        allocate(layout.size(), || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        allocate(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, address: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        let more = bytes.saturating_sub(layout.size());
        // SAFETY: the caller's promise.
        allocate(more, || unsafe { System.realloc(address, layout, bytes) })
    }

    #[inline]
    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}
