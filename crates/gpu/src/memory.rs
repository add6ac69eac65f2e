//! Buffers in device memory, and how much of it there is.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use crate::driver::{ERROR_OUT_OF_MEMORY, call};
use crate::{Error, Gpu, Ptr, Result, Stream};

const POOL_RESERVED_BYTES: c_int = 5;
const POOL_USED_BYTES: c_int = 7;

impl Gpu {
    /// The bytes that we could still allocate: the device's free ones, and what we keep for reuse.
    pub fn free_bytes(&self) -> Result<usize> {
        let cuda = self.context.enter()?;
        let (mut free, mut total, mut reserved, mut used) = (0, 0, 0, 0);
        // SAFETY: the calls write only these integers; both attributes are 64 bits wide.
        unsafe {
            call!(cuda, cuMemGetInfo_v2(&mut free, &mut total))?;
            if let Some(pool) = self.memory.pool {
                call!(cuda, cuMemPoolGetAttribute(pool, POOL_RESERVED_BYTES, &mut reserved))?;
                call!(cuda, cuMemPoolGetAttribute(pool, POOL_USED_BYTES, &mut used))?;
            }
        }
        Ok(free + reserved.saturating_sub(used) as usize)
    }

    /// Hands freed memory back to the device, until we have at most `keep_bytes` or all that we
    /// have is in use. A buffer counts as freed once its stream has been synchronised or dropped.
    pub fn trim(&self, keep_bytes: usize) -> Result<()> {
        let cuda = self.context.enter()?;
        let Some(pool) = self.memory.pool else { return Ok(()) };
        // SAFETY: the pool is never destroyed.
        unsafe { call!(cuda, cuMemPoolTrimTo(pool, keep_bytes)) }
    }

    /// The bytes in live buffers.
    pub fn held_bytes(&self) -> usize {
        self.memory.held.load(Relaxed)
    }

    /// The most that [`held_bytes`](Self::held_bytes) has been since the last reset.
    #[doc(hidden)]
    pub fn peak_bytes(&self) -> usize {
        self.memory.peak.load(Relaxed)
    }

    /// Starts [`peak_bytes`](Self::peak_bytes) again from what is held now.
    #[doc(hidden)]
    pub fn reset_peak_bytes(&self) {
        self.memory.peak.store(self.held_bytes(), Relaxed);
    }
}

/// Items in device memory, aligned to 256 bytes.
///
/// It may be dropped while work on the stream that allocated it still uses it. Another stream may
/// use it only after that one has been synchronised, and must finish before the drop.
#[derive(Debug)]
pub struct Buffer<T> {
    ptr: Ptr<T>,
    len: usize,
    stream: Stream,
}

impl<T> Buffer<T> {
    /// The address of the first item; null if there are none.
    pub fn ptr(&self) -> Ptr<T> {
        self.ptr
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Waits for the earlier work of the stream that allocated it, and returns a copy of the items.
    pub fn to_vec(&self) -> Result<Vec<T>>
    where
        T: Pod + Send,
    {
        // SAFETY: the buffer has `len` items, and any bytes are a `T`.
        unsafe { self.stream.download_vec(self.ptr, self.len) }
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if !self.ptr.is_null()
            && let Ok(cuda) = self.stream.enter()
        {
            let (memory, bytes) = (&self.stream.gpu().memory, self.len * size_of::<T>());
            // SAFETY: the buffer owns the allocation.
            let _ = unsafe { memory.free(&cuda, self.stream.raw(), self.ptr.address(), bytes) };
        }
    }
}

impl Stream {
    /// Allocates `len` items, which hold arbitrary bytes.
    pub fn alloc<T>(&self, len: usize) -> Result<Buffer<T>> {
        let (gpu, needed) = (self.gpu(), len.saturating_mul(size_of::<T>()));
        let out_of_memory =
            || gpu.free_bytes().and_then(|free| Err(Error::OutOfMemory { needed, free }));
        let address = match needed {
            0 => 0,
            _ if needed > gpu.limits().total_bytes => out_of_memory()?,
            _ => match gpu.memory.allocate(&self.enter()?, self.raw(), needed) {
                Err(Error::Driver { code: ERROR_OUT_OF_MEMORY, .. }) => out_of_memory()?,
                allocated => allocated?,
            },
        };
        Ok(Buffer { ptr: Ptr::from_address(address), len, stream: self.clone() })
    }

    /// Allocates `len` items, with every byte zero.
    pub fn zeros<T>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.alloc(len)?;
        // SAFETY: the buffer has `len` items.
        unsafe { self.fill(buffer.ptr(), 0, len) }?;
        Ok(buffer)
    }

    /// Allocates a copy of `items`.
    pub fn to_device<T: Copy + Sync>(&self, items: &[T]) -> Result<Buffer<T>> {
        let buffer = self.alloc(items.len())?;
        // SAFETY: the buffer has room for the items.
        unsafe { self.upload(items, buffer.ptr()) }?;
        Ok(buffer)
    }

    /// Sets every byte of `len` items to `byte`.
    ///
    /// # Safety
    /// `to` points at `len` items that this stream may write.
    pub unsafe fn fill<T>(&self, to: Ptr<T>, byte: u8, len: usize) -> Result<()> {
        let (cuda, bytes) = (self.enter()?, len * size_of::<T>());
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the range.
        unsafe { call!(cuda, cuMemsetD8Async(to.address(), byte, bytes, self.raw())) }
    }
}
