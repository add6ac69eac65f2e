//! Launching kernels: with one struct or a list of arguments, on our streams or another library's.

use std::ffi::{c_uint, c_void};
use std::io::{self, Write};
use std::marker::PhantomData;

use crate::driver::{Handle, call};
use crate::{Error, Gpu, Kernel, Layout, Result, Stream};

const MAX_BLOCKS: usize = i32::MAX as usize;
const MAX_ROWS: usize = 65_535;
const MAX_THREADS: usize = 1024;
const MAX_THREADS_DEEP: usize = 64;

/// The shape of a launch. Lengths are of any integer type, and the launch checks them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    blocks: usize,
    rows: usize,
    layers: usize,
    threads: [usize; 3],
    shared_bytes: usize,
}

/// A length that does not convert becomes one that every launch refuses.
fn length(count: impl TryInto<usize>) -> usize {
    count.try_into().unwrap_or(usize::MAX)
}

impl Grid {
    /// One row of `blocks` blocks, each of `threads` threads.
    pub fn new(blocks: impl TryInto<usize>, threads: impl TryInto<usize>) -> Self {
        Self::xyz([length(blocks), 1, 1], [length(threads), 1, 1])
    }

    /// A grid with this `gridDim` and this `blockDim`.
    pub fn xyz(blocks: [impl TryInto<usize>; 3], threads: [impl TryInto<usize>; 3]) -> Self {
        let [blocks, rows, layers] = blocks.map(length);
        Self { blocks, rows, layers, threads: threads.map(length), shared_bytes: 0 }
    }

    /// Sets the number of rows of blocks, `gridDim.y`.
    #[must_use]
    pub fn rows(self, rows: impl TryInto<usize>) -> Self {
        Self { rows: length(rows), ..self }
    }

    /// Gives each block dynamic shared memory.
    #[must_use]
    pub fn shared(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    fn is_empty(&self) -> bool {
        self.blocks == 0 || self.rows == 0 || self.layers == 0
    }

    fn check(&self) -> Result<(), String> {
        let Self { blocks, rows, layers, threads: [x, y, z], .. } = *self;
        let threads = x.saturating_mul(y).saturating_mul(z);
        let grid_fits = blocks <= MAX_BLOCKS && rows.max(layers) <= MAX_ROWS;
        if grid_fits && (1..=MAX_THREADS).contains(&threads) && z <= MAX_THREADS_DEEP {
            return Ok(());
        }
        Err(format!(
            "{blocks} x {rows} x {layers} blocks of {x} x {y} x {z} threads is outside CUDA's \
             limits, {MAX_BLOCKS} x {MAX_ROWS} x {MAX_ROWS} blocks of 1 to {MAX_THREADS} threads, \
             at most {MAX_THREADS_DEEP} deep"
        ))
    }
}

/// What one of a kernel's parameters gets.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Argument<'a>(*const c_void, PhantomData<&'a [u8]>);

impl<'a> Argument<'a> {
    /// A number, a [`Ptr`](crate::Ptr), a struct, or a slice that holds the bytes of one.
    pub fn new<T: ?Sized>(value: &'a T) -> Self {
        Self(std::ptr::from_ref(value).cast(), PhantomData)
    }
}

impl Stream {
    /// Queues a kernel. A grid with no blocks does nothing.
    ///
    /// # Safety
    /// The kernel's one parameter is the twin of `A`. With these arguments and this grid, it
    /// touches only memory that stays allocated until it ends and that no other stream is changing.
    pub unsafe fn launch<A: Layout>(&self, kernel: &Kernel, grid: Grid, args: &A) -> Result<()> {
        // SAFETY: the caller vouches for the one parameter, and for the memory.
        unsafe { self.launch_with(kernel, grid, &[Argument::new(args)]) }
    }

    /// Queues a kernel that has any number of parameters.
    ///
    /// # Safety
    /// There is an argument of the right type for each parameter. Otherwise as for
    /// [`launch`](Self::launch).
    pub unsafe fn launch_with(&self, kernel: &Kernel, grid: Grid, args: &[Argument]) -> Result<()> {
        // SAFETY: the stream is alive. The caller vouches for the rest.
        let launch = || unsafe { self.gpu().launch_on(self.handle(), kernel, grid, args) };
        match &self.gpu().profile {
            Some(profile) if !grid.is_empty() => {
                profile.time(&self.enter()?, self.raw(), kernel, launch)
            }
            _ => launch(),
        }
    }
}

impl Gpu {
    /// Queues a kernel on another library's `CUstream`.
    ///
    /// # Safety
    /// The stream is alive, and belongs to this GPU's primary context. Otherwise as for
    /// [`Stream::launch_with`].
    pub unsafe fn launch_on(
        &self,
        stream: *mut c_void,
        kernel: &Kernel,
        grid: Grid,
        args: &[Argument],
    ) -> Result<()> {
        if grid.is_empty() {
            return Ok(());
        }
        let cuda = self.context.enter()?;
        grid.check().map_err(|reason| kernel.refusal(reason))?;
        kernel.allow_shared(&cuda, grid.shared_bytes, self.limits().shared_bytes)?;

        let [blocks, rows, layers] = [grid.blocks, grid.rows, grid.layers].map(|n| n as c_uint);
        let [x, y, z] = grid.threads.map(|n| n as c_uint);
        // SAFETY: an argument is a pointer to its value, which the driver copies before it returns
        // and never writes. The caller vouches for the rest.
        let launched = unsafe {
            call!(
                cuda,
                cuLaunchKernel(
                    kernel.raw(),
                    blocks,
                    rows,
                    layers,
                    x,
                    y,
                    z,
                    grid.shared_bytes as c_uint,
                    Handle(stream),
                    args.as_ptr().cast_mut().cast(),
                    std::ptr::null_mut()
                )
            )
        };
        launched.map_err(|error| match error {
            Error::Driver { message, .. } => kernel.refusal(message),
            other => other,
        })
    }

    /// Lets other kernels launch `kernel` with `bytes` of dynamic shared memory. The host's own
    /// launches need no such call.
    #[doc(hidden)]
    pub fn reserve_shared(&self, kernel: &Kernel, bytes: usize) -> Result<()> {
        kernel.allow_shared(&self.context.enter()?, bytes, self.limits().shared_bytes)
    }

    /// With `WOODLOT_PROFILE=1`, prints each kernel's calls and total time since the last report to
    /// standard error, slowest first. Otherwise it does nothing.
    #[doc(hidden)]
    pub fn report_profile(&self) {
        let Some(profile) = &self.profile else { return };
        let table = self.context.enter().and_then(|cuda| profile.table(&cuda));
        let text = table.unwrap_or_else(|error| format!("no kernel profile: {error}\n"));
        let _ = io::stderr().write_all(text.as_bytes());
    }

    /// Waits for the work on every stream of the GPU's primary context, other libraries' included.
    pub fn synchronize(&self) -> Result<()> {
        let cuda = self.context.enter()?;
        // SAFETY: the call takes nothing, and the context is current.
        unsafe { call!(cuda, cuCtxSynchronize()) }
    }
}
