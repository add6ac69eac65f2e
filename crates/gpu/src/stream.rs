//! Streams, and launching kernels on them.

use std::ffi::{c_uint, c_void};
use std::sync::Arc;

use crate::context::Current;
use crate::driver::{Handle, call};
use crate::{Error, Gpu, Kernel, Layout, Result};

const STREAM_NON_BLOCKING: c_uint = 1;

const MAX_BLOCKS: usize = i32::MAX as usize;
const MAX_ROWS: u32 = 65_535;
const MAX_THREADS: u32 = 1024;

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    blocks: usize,
    rows: u32,
    threads: u32,
    shared_bytes: usize,
}

impl Grid {
    /// One row of `blocks` blocks, each of `threads` threads.
    pub fn new(blocks: usize, threads: u32) -> Self {
        Self { blocks, rows: 1, threads, shared_bytes: 0 }
    }

    /// Sets the number of rows of blocks, `gridDim.y`.
    #[must_use]
    pub fn rows(self, rows: u32) -> Self {
        Self { rows, ..self }
    }

    /// Gives each block dynamic shared memory.
    #[must_use]
    pub fn shared(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    fn check(&self) -> Result<(), String> {
        let Self { blocks, rows, threads, .. } = *self;
        if blocks <= MAX_BLOCKS && rows <= MAX_ROWS && (1..=MAX_THREADS).contains(&threads) {
            return Ok(());
        }
        Err(format!(
            "{blocks} x {rows} blocks of {threads} threads is outside CUDA's limits, \
             {MAX_BLOCKS} x {MAX_ROWS} blocks of 1 to {MAX_THREADS} threads"
        ))
    }
}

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

    /// Queues a kernel. A grid with no blocks does nothing.
    ///
    /// # Safety
    /// The kernel's one parameter is the twin of `A`. With these arguments and this grid, it
    /// touches only memory that stays allocated until it ends and that no other stream is changing.
    pub unsafe fn launch<A: Layout>(&self, kernel: &Kernel, grid: Grid, args: &A) -> Result<()> {
        if grid.blocks == 0 || grid.rows == 0 {
            return Ok(());
        }
        let cuda = self.enter()?;
        grid.check().map_err(|reason| kernel.refusal(reason))?;
        kernel.allow_shared(&cuda, grid.shared_bytes, self.gpu().limits().shared_bytes)?;

        let launch = || {
            let (blocks, shared) = (grid.blocks as c_uint, grid.shared_bytes as c_uint);
            let mut parameters = [std::ptr::from_ref(args).cast_mut().cast()];
            // SAFETY: the driver copies `args` before it returns. The caller vouches for the rest.
            unsafe {
                call!(
                    cuda,
                    cuLaunchKernel(
                        kernel.raw(),
                        blocks,
                        grid.rows,
                        1,
                        grid.threads,
                        1,
                        1,
                        shared,
                        self.raw(),
                        parameters.as_mut_ptr(),
                        std::ptr::null_mut()
                    )
                )
            }
        };
        let launched = match &self.gpu().profile {
            None => launch(),
            Some(profile) => profile.time(&cuda, self, kernel, launch),
        };
        launched.map_err(|error| match error {
            Error::Driver { message, .. } => kernel.refusal(message),
            other => other,
        })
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
