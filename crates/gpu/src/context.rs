//! A device's primary context, which we share with any other CUDA library in the process.

use std::ffi::{c_int, c_uint};
use std::marker::PhantomData;
use std::ops::Deref;

use crate::driver::{self, Driver, Handle, call};
use crate::{Error, Result};

const EVENT_DISABLE_TIMING: c_uint = 2;

/// A primary context, retained for the life of the process.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    driver: &'static Driver,
    handle: Handle,
}

impl Context {
    pub fn retain(driver: &'static Driver, device: c_int) -> Result<Self> {
        let mut handle = Handle::NULL;
        // SAFETY: the call writes only the handle.
        unsafe { call!(driver, cuDevicePrimaryCtxRetain(&mut handle, device)) }?;
        Ok(Self { driver, handle })
    }

    pub fn is(&self, handle: Handle) -> bool {
        self.handle.0 == handle.0
    }

    /// Makes this the thread's context until the guard drops. It fails in a forked child, so it
    /// comes before every driver call and before taking any lock.
    pub fn enter(&self) -> Result<Current> {
        if driver::is_forked() {
            return Err(Error::Forked);
        }
        // SAFETY: the context is never released.
        unsafe { call!(self.driver, cuCtxPushCurrent_v2(self.handle)) }?;
        Ok(Current { context: *self, on_this_thread: PhantomData })
    }
}

/// The driver, with our context current on this thread.
pub(crate) struct Current {
    context: Context,
    on_this_thread: PhantomData<*const ()>,
}

impl Deref for Current {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        self.context.driver
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        let mut popped = Handle::NULL;
        // SAFETY: this undoes the push that `enter` made on this thread.
        let _ = unsafe { call!(self, cuCtxPopCurrent_v2(&mut popped)) };
    }
}

/// A mark in a stream that the host can wait for.
pub(crate) struct Event {
    context: Context,
    handle: Handle,
}

impl Event {
    pub fn untimed(cuda: &Current) -> Result<Self> {
        Self::new(cuda, EVENT_DISABLE_TIMING)
    }

    pub fn timed(cuda: &Current) -> Result<Self> {
        Self::new(cuda, 0)
    }

    fn new(cuda: &Current, flags: c_uint) -> Result<Self> {
        let mut handle = Handle::NULL;
        // SAFETY: the call writes only the handle.
        unsafe { call!(cuda, cuEventCreate(&mut handle, flags)) }?;
        Ok(Self { context: cuda.context, handle })
    }

    /// Moves the mark to the present end of `stream`.
    pub fn record(&self, cuda: &Current, stream: Handle) -> Result<()> {
        // SAFETY: both handles are alive.
        unsafe { call!(cuda, cuEventRecord(self.handle, stream)) }
    }

    /// Waits until the work before the mark is done.
    pub fn wait(&self, cuda: &Current) -> Result<()> {
        // SAFETY: the handle is alive.
        unsafe { call!(cuda, cuEventSynchronize(self.handle)) }
    }

    /// Waits for this mark, and gives the device's time in milliseconds from `start`.
    pub fn milliseconds_since(&self, cuda: &Current, start: &Self) -> Result<f32> {
        self.wait(cuda)?;
        let mut elapsed = 0.0;
        // SAFETY: both handles are alive, and the call writes only `elapsed`.
        unsafe { call!(cuda, cuEventElapsedTime(&mut elapsed, start.handle, self.handle)) }?;
        Ok(elapsed)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Ok(cuda) = self.context.enter() {
            // SAFETY: this is the handle's last use.
            let _ = unsafe { call!(cuda, cuEventDestroy_v2(self.handle)) };
        }
    }
}
