//! Compiled programs on the device, and their kernels.

use std::collections::HashMap;
use std::ffi::{CString, c_int};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::context::{Context, Current};
use crate::driver::{ERROR_NOT_FOUND, Handle, call};
use crate::{Error, Program, Result, lock};

const FUNCTION_STATIC_SHARED_BYTES: c_int = 1;
const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: c_int = 8;

/// The shared memory that a block may use without asking for more.
const DEFAULT_SHARED_BYTES: usize = 48 << 10;

/// The modules that a GPU has loaded. They stay for the life of the process.
pub(crate) type Modules = Mutex<HashMap<Program, Arc<Slot>>>;

/// The place of one program's module.
#[derive(Default)]
pub(crate) struct Slot {
    pub module: OnceLock<Module>,
    /// Held while compiling, so that threads that want the same program compile it once.
    pub filling: Mutex<()>,
}

/// A compiled program, loaded on one GPU.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    context: Context,
    handle: Handle,
    name: String,
    kernels: Mutex<HashMap<String, Kernel>>,
    /// The driver may put off loading a kernel until its first use.
    _cubin: Vec<u8>,
}

impl Module {
    pub(crate) fn new(context: Context, handle: Handle, program: &Program, cubin: Vec<u8>) -> Self {
        let (name, kernels) = (program.name().to_owned(), Mutex::default());
        Self(Arc::new(Loaded { context, handle, name, kernels, _cubin: cubin }))
    }

    /// The kernel declared as `extern "C" __global__ void name(Args args)`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let cuda = self.0.context.enter()?;
        if let Some(kernel) = lock(&self.0.kernels).get(name) {
            return Ok(kernel.clone());
        }

        // No lock is held here: the driver may load the kernel now, and wait for running ones first.
        let missing = || Error::NoKernel { program: self.0.name.clone(), name: name.to_owned() };
        let symbol = CString::new(name).map_err(|_| missing())?;
        let (mut handle, mut shared) = (Handle::NULL, 0);
        // SAFETY: the module is never unloaded, and the calls write only the handle and the size.
        unsafe {
            match call!(cuda, cuModuleGetFunction(&mut handle, self.0.handle, symbol.as_ptr())) {
                Err(Error::Driver { code: ERROR_NOT_FOUND, .. }) => return Err(missing()),
                found => found.map_err(|cause| Error::refused(&self.0.name, &cause))?,
            }
            call!(cuda, cuFuncGetAttribute(&mut shared, FUNCTION_STATIC_SHARED_BYTES, handle))?;
        }
        let kernel = Kernel(Arc::new(Function {
            handle,
            name: name.to_owned(),
            static_shared_bytes: shared as usize,
            limit_raised: AtomicBool::new(false),
        }));
        Ok(lock(&self.0.kernels).entry(name.to_owned()).or_insert(kernel).clone())
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({})", self.0.name)
    }
}

/// A function that a [`Stream`](crate::Stream) can launch.
#[derive(Clone, Debug)]
pub struct Kernel(Arc<Function>);

#[derive(Debug)]
struct Function {
    handle: Handle,
    name: String,
    static_shared_bytes: usize,
    limit_raised: AtomicBool,
}

impl Kernel {
    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn raw(&self) -> Handle {
        self.0.handle
    }

    pub(crate) fn refusal(&self, reason: String) -> Error {
        Error::Launch { kernel: self.0.name.clone(), reason }
    }

    /// Lets a launch have `bytes` of dynamic shared memory, on a GPU that gives a block `limit`.
    pub(crate) fn allow_shared(&self, cuda: &Current, bytes: usize, limit: usize) -> Result<()> {
        let Function { handle, static_shared_bytes, limit_raised, .. } = &*self.0;
        let total = bytes.saturating_add(*static_shared_bytes);
        if total > limit {
            return Err(self.refusal(format!(
                "it needs {total} bytes of shared memory, and this GPU gives a block {limit}"
            )));
        }
        if total > DEFAULT_SHARED_BYTES && !limit_raised.load(Ordering::Acquire) {
            // Always to the most there is, so that no thread lowers it under another's launch.
            let most = (limit - static_shared_bytes) as c_int;
            // SAFETY: the function's module is never unloaded.
            unsafe {
                call!(cuda, cuFuncSetAttribute(*handle, FUNCTION_MAX_DYNAMIC_SHARED_BYTES, most))
            }?;
            limit_raised.store(true, Ordering::Release);
        }
        Ok(())
    }
}
