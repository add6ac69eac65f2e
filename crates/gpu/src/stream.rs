//! Streams.

use std::ffi::{c_uint, c_void};
use std::sync::Arc;

use crate::context::Current;
use crate::driver::{Handle, call};
use crate::{Gpu, Result};

const STREAM_NON_BLOCKING: c_uint = 1;

/// A queue of work that the GPU does in order, apart from every other stream.
///
/// Clones share the queue. When the last clone and the last of its buffers are gone, it waits for
/// its work to finish.
#[derive(Clone, Debug)]
pub struct Stream(Arc<Queue>);

#[derive(Debug)]
struct Queue {
    gpu: &'static Gpu,
    handle: Handle,
}

impl Gpu {
    /// Makes a stream, which does not wait for CUDA's default stream.
    pub fn stream(&'static self) -> Result<Stream> {
        let (cuda, mut handle) = (self.context.enter()?, Handle::NULL);
        // SAFETY: the call writes only the handle.
        unsafe { call!(cuda, cuStreamCreate(&mut handle, STREAM_NON_BLOCKING)) }?;
        Ok(Stream(Arc::new(Queue { gpu: self, handle })))
    }
}

impl Stream {
    /// The GPU that does the work.
    pub fn gpu(&self) -> &'static Gpu {
        self.0.gpu
    }

    /// The driver's `CUstream`, for other libraries. It is valid while this stream lives.
    pub fn handle(&self) -> *mut c_void {
        self.0.handle.0
    }

    pub(crate) fn raw(&self) -> Handle {
        self.0.handle
    }

    pub(crate) fn enter(&self) -> Result<Current> {
        self.0.gpu.context.enter()
    }

    /// Waits until all the work queued so far is done.
    pub fn synchronize(&self) -> Result<()> {
        let cuda = self.enter()?;
        // SAFETY: the stream is alive.
        unsafe { call!(cuda, cuStreamSynchronize(self.raw())) }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Ok(cuda) = self.gpu.context.enter() {
            // Waiting lets the pool reuse or release the stream's freed memory at once.
            // SAFETY: these are the handle's last uses.
            unsafe {
                let _ = call!(cuda, cuStreamSynchronize(self.handle));
                let _ = call!(cuda, cuStreamDestroy_v2(self.handle));
            }
        }
    }
}
