//! The device memory that one fit or prediction may take.

use woodlot_gpu::Gpu;

use crate::error::{Error, Result};

/// More than a scan's scratch takes on any GPU.
pub(crate) const SCAN_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub bytes: usize,
    free: usize,
    limit: Option<usize>,
}

impl Budget {
    /// A tenth of what is free is left for the driver, which rounds allocations up.
    ///
    /// The job already holds `held` bytes, which count against the budget.
    pub fn new(gpu: &Gpu, limit: Option<usize>, held: usize) -> Result<Self> {
        let free = gpu.free_bytes()? + held;
        Ok(Self { bytes: (free / 10 * 9).min(limit.unwrap_or(usize::MAX)), free, limit })
    }

    /// The error for a job that takes at least `bytes`. It names a figure that is enough.
    pub fn refusal(&self, bytes: usize) -> Error {
        let with_margin = bytes.div_ceil(9).saturating_mul(10);
        match self.limit.filter(|_| with_margin <= self.free) {
            Some(limit) => Error::GpuMemory { needed: bytes, available: limit, limited: true },
            None => Error::GpuMemory { needed: with_margin, available: self.free, limited: false },
        }
    }
}

/// The share of the device's memory that is kept for the next job once this one has freed it.
const KEPT_SHARE: usize = 64;

/// Hands back what a job has freed, but for that share.
pub(crate) fn trim(gpu: &Gpu) -> Result<()> {
    Ok(gpu.trim(gpu.held_bytes() + gpu.limits().total_bytes / KEPT_SHARE)?)
}
