//! Where a GPU's buffers come from: a stream-ordered pool of our own, which keeps what is freed until
//! it is trimmed. A device without pools gets plain allocations.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Result;
use crate::context::Current;
use crate::driver::{Handle, PoolProperties, call};

const ALLOCATION_PINNED: c_int = 1;
const LOCATION_DEVICE: c_int = 1;
const POOL_RELEASE_THRESHOLD: c_int = 4;

/// Where one GPU's buffers come from, and how much they hold.
#[derive(Default)]
pub(crate) struct Memory {
    pub pool: Option<Handle>,
    pub held: AtomicUsize,
    pub peak: AtomicUsize,
}

impl Memory {
    pub fn pooled(cuda: &Current, device: c_int) -> Result<Self> {
        let properties = PoolProperties {
            allocation_type: ALLOCATION_PINNED,
            handle_types: 0,
            location_type: LOCATION_DEVICE,
            device,
            zeros: [0; 9],
        };
        let (mut pool, mut keep_all) = (Handle::NULL, u64::MAX);
        // SAFETY: the calls write only the handle, and the threshold is 64 bits wide.
        unsafe {
            call!(cuda, cuMemPoolCreate(&mut pool, &properties))?;
            call!(cuda, cuMemPoolSetAttribute(pool, POOL_RELEASE_THRESHOLD, &mut keep_all))?;
        }
        Ok(Self { pool: Some(pool), ..Self::default() })
    }

    pub fn allocate(&self, cuda: &Current, stream: Handle, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the pool and the stream are alive, and the calls write only the address.
        unsafe {
            match self.pool {
                Some(pool) => {
                    call!(cuda, cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream))
                }
                None => call!(cuda, cuMemAlloc_v2(&mut address, bytes)),
            }
        }?;
        self.peak.fetch_max(self.held.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        Ok(address)
    }

    /// Frees an allocation once the work now queued on `stream` is done.
    ///
    /// # Safety
    /// `address` came from `allocate`, and no later work uses it.
    pub unsafe fn free(
        &self,
        cuda: &Current,
        stream: Handle,
        address: u64,
        bytes: usize,
    ) -> Result<()> {
        self.held.fetch_sub(bytes, Relaxed);
        // SAFETY: both ways let the stream's earlier work finish first.
        unsafe {
            match self.pool {
                Some(_) => call!(cuda, cuMemFreeAsync(address, stream)),
                None => call!(cuda, cuStreamSynchronize(stream))
                    .and_then(|()| call!(cuda, cuMemFree_v2(address))),
            }
        }
    }
}
