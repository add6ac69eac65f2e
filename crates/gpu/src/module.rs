//! Compiled programs on the device, and their kernels.

use std::collections::HashMap;
use std::ffi::{CString, c_int};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use crate::context::{Context, Current};
use crate::driver::{ERROR_NOT_FOUND, Handle, call};
use crate::link::link;
use crate::{Error, Gpu, Program, Result, lock, search};

const FUNCTION_STATIC_SHARED_BYTES: c_int = 1;
const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: c_int = 8;

/// The shared memory that a block may use without asking for more.
const DEFAULT_SHARED_BYTES: usize = 48 << 10;

/// The modules that a GPU has loaded. They stay for the life of the process.
pub(crate) type Modules = Mutex<HashMap<Program, Arc<Slot>>>;

/// The place of one program's module.
#[derive(Default)]
pub(crate) struct Slot {
    module: OnceLock<Module>,
    /// Held while compiling, so that threads that want the same program compile it once.
    filling: Mutex<()>,
}

impl Gpu {
    /// Loads a module for each program, from memory, from the disk cache, or by compiling it.
    /// Those not yet in memory are fetched side by side.
    pub fn load(&self, programs: &[Program]) -> Result<Vec<Module>> {
        let _cuda = self.context.enter()?;
        let slots: Vec<_> = programs.iter().map(|program| (program, self.slot(program))).collect();
        let missing: Vec<_> =
            slots.iter().filter(|(_, slot)| slot.module.get().is_none()).collect();
        side_by_side(&missing, |(program, slot)| self.fill(program, slot).map(drop))?;
        slots.iter().map(|(program, slot)| self.fill(program, slot)).collect()
    }

    /// Loads one program's module.
    pub fn module(&self, program: &Program) -> Result<Module> {
        let _cuda = self.context.enter()?;
        self.fill(program, &self.slot(program))
    }

    fn slot(&self, program: &Program) -> Arc<Slot> {
        let mut modules = lock(&self.modules);
        match modules.get(program) {
            Some(slot) => slot.clone(),
            None => modules.entry(program.clone()).or_default().clone(),
        }
    }

    fn fill(&self, program: &Program, slot: &Slot) -> Result<Module> {
        let _alone = lock(&slot.filling);
        if let Some(module) = slot.module.get() {
            return Ok(module.clone());
        }
        let parts: Vec<_> = [program].into_iter().chain(&program.linked).collect();
        let capability = self.limits().capability;
        let mut cubins = side_by_side(&parts, |part| self.compiler.cubin(part, capability))?;
        let (cuda, mut handle) = (self.context.enter()?, Handle::NULL);
        let cubin = if program.launches_kernels {
            link(&cuda, program, &cubins, &search::device_runtime(&self.compiler)?)?
        } else {
            cubins.remove(0)
        };
        // SAFETY: the cubin is NVIDIA's output, whole, and the module keeps it alive.
        unsafe { call!(cuda, cuModuleLoadData(&mut handle, cubin.as_ptr())) }?;
        let (context, name) = (self.context, program.name().to_owned());
        let loaded = Loaded { context, handle, name, kernels: Mutex::default(), _cubin: cubin };
        Ok(slot.module.get_or_init(|| Module(Arc::new(loaded))).clone())
    }
}

/// Does `work` on each item, on as many threads as there are cores. The caller's is one of them.
fn side_by_side<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.iter().zip(&mut results));
    let next = || lock(&queue).next();
    let work_through = || {
        while let Some((item, result)) = next() {
            *result = Some(work(item));
        }
    };
    let cores = || thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 1..if items.len() > 1 { cores().min(items.len()) } else { 1 } {
            let _ = thread::Builder::new().spawn_scoped(scope, work_through);
        }
        work_through();
    });
    results.into_iter().flatten().collect()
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
    /// The kernel declared as `extern "C" __global__ void name(Args args)`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let cuda = self.0.context.enter()?;
        let mut kernels = lock(&self.0.kernels);
        if let Some(kernel) = kernels.get(name) {
            return Ok(kernel.clone());
        }

        let missing = || Error::NoKernel { program: self.0.name.clone(), name: name.to_owned() };
        let symbol = CString::new(name).map_err(|_| missing())?;
        let (mut handle, mut shared) = (Handle::NULL, 0);
        // SAFETY: the module is never unloaded, and the calls write only the handle and the size.
        unsafe {
            match call!(cuda, cuModuleGetFunction(&mut handle, self.0.handle, symbol.as_ptr())) {
                Err(Error::Driver { code: ERROR_NOT_FOUND, .. }) => return Err(missing()),
                found => found?,
            }
            call!(cuda, cuFuncGetAttribute(&mut shared, FUNCTION_STATIC_SHARED_BYTES, handle))?;
        }
        let kernel = Kernel(Arc::new(Function {
            handle,
            name: name.to_owned(),
            static_shared_bytes: shared as usize,
            limit_raised: AtomicBool::new(false),
        }));
        kernels.insert(name.to_owned(), kernel.clone());
        Ok(kernel)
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

    /// Lets other kernels launch it with `bytes` of dynamic shared memory. The host's own launches
    /// need no such call.
    #[doc(hidden)]
    pub fn reserve_shared(&self, gpu: &Gpu, bytes: usize) -> Result<()> {
        self.allow_shared(&gpu.context.enter()?, bytes, gpu.limits().shared_bytes)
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
