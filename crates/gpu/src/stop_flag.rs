//! A signal from the host to kernels that are already running.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::driver::call;
use crate::{Gpu, Ptr, Result, lock};

/// A word of pinned host memory, which kernels read in place. It is 0 until it is set.
///
/// Setting it calls no driver. A copy would, and could wait behind another thread's call that in
/// turn waits for those very kernels to end, as loading a module may.
pub struct StopFlag {
    gpu: &'static Gpu,
    word: &'static AtomicU32,
}

impl StopFlag {
    /// A cleared flag for kernels on `gpu`.
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let idle = lock(&gpu.idle_flags).pop();
        let word = idle.map_or_else(|| pin_word(gpu), Ok)?;
        word.store(0, Relaxed);
        Ok(Self { gpu, word })
    }

    /// Where kernels find it: pinned memory has the same address on the device.
    pub fn ptr(&self) -> Ptr<u32> {
        Ptr::from_address(self.word.as_ptr() as u64)
    }

    /// Sets it to 1.
    pub fn set(&self) {
        self.word.store(1, Relaxed);
    }
}

impl Drop for StopFlag {
    fn drop(&mut self) {
        lock(&self.gpu.idle_flags).push(self.word);
    }
}

fn pin_word(gpu: &Gpu) -> Result<&'static AtomicU32> {
    let (cuda, mut memory) = (gpu.context.enter()?, std::ptr::null_mut());
    // SAFETY: the call writes only the pointer, to aligned memory that is never freed.
    unsafe {
        call!(cuda, cuMemHostAlloc(&mut memory, size_of::<u32>(), 0))?;
        memory.write_bytes(0, size_of::<u32>());
        Ok(AtomicU32::from_ptr(memory.cast()))
    }
}
