//! NVTX ranges, which name our phases to `woodlot energy` and to Nsight.
//!
//! NVTX has no library of its own. A tool names one in a variable, and that library's entry point
//! writes its functions into the tables that we show it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::{library, setting};

/// A named phase of this thread's work, which lasts until this is dropped. With no tool attached
/// it does nothing.
#[must_use = "the range ends when this is dropped"]
pub struct Range {
    tool: Option<Tool>,
    /// It must end on the thread where it began.
    thread: PhantomData<*const ()>,
}

impl Range {
    /// Opens a range inside those that this thread has open.
    pub fn new(name: &CStr) -> Self {
        static TOOL: LazyLock<Option<Tool>> = LazyLock::new(Tool::attach);
        if let Some(tool) = *TOOL {
            (tool.push)(name.as_ptr());
        }
        Self { tool: *TOOL, thread: PhantomData }
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        self.tool.map(|tool| (tool.pop)());
    }
}

#[derive(Clone, Copy)]
struct Tool {
    push: Push,
    pop: Pop,
}

type Push = extern "C" fn(*const c_char) -> c_int;
type Pop = extern "C" fn() -> c_int;
type Slot = AtomicPtr<c_void>;

/// The lengths of the tables of modules 1 to 6. The first is the core.
const MODULES: [usize; 6] = [16, 9, 15, 7, 16, 7];
const PUSH: usize = 9;
const POP: usize = 11;

/// A tool may write to every table, though we read only two slots.
static SLOTS: [[Slot; 16]; MODULES.len()] =
    [const { [const { Slot::new(std::ptr::null_mut()) }; _] }; _];

impl Tool {
    fn attach() -> Option<Self> {
        type Initialize = extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
        let library = library::open(&setting("NVTX_INJECTION64_PATH")?).ok()?;
        // SAFETY: the types are NVTX's own, and the library stays loaded.
        unsafe {
            let initialize = library.get::<Initialize>(b"InitializeInjectionNvtx2").ok()?;
            (initialize(export_table) != 0).then_some(())?;
            let [push, pop] = [PUSH, POP].map(|slot| SLOTS[0][slot].load(Ordering::SeqCst));
            let push = std::mem::transmute::<*mut c_void, Option<Push>>(push)?;
            Some(Self { push, pop: std::mem::transmute::<*mut c_void, Option<Pop>>(pop)? })
        }
    }
}

/// `NvtxExportTableCallbacks`: its own size, and a function.
#[repr(C)]
struct Callbacks(usize, extern "C" fn(c_int, Option<&mut usize>, Option<&mut u32>) -> c_int);

/// `NvtxExportTableVersionInfo`: its own size, our version, 0, and a function that takes the tool's.
#[repr(C)]
struct Versions(usize, u32, u32, extern "C" fn(u32));

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn ignore(_: u32) {}
    static CALLBACKS: Callbacks = Callbacks(size_of::<Callbacks>(), module_table);
    static VERSIONS: Versions = Versions(size_of::<Versions>(), 3, 0, ignore);
    match id {
        1 => (&raw const CALLBACKS).cast(),
        3 => (&raw const VERSIONS).cast(),
        _ => std::ptr::null(),
    }
}

/// Gives the places of a module's functions, as a list that starts and ends with a null.
extern "C" fn module_table(id: c_int, table: Option<&mut usize>, len: Option<&mut u32>) -> c_int {
    static TABLES: LazyLock<[[Option<&Slot>; 17]; MODULES.len()]> = LazyLock::new(|| {
        let place = |module: usize, slot| SLOTS[module][..MODULES[module]].get(slot);
        std::array::from_fn(|module| {
            std::array::from_fn(|slot| place(module, slot).filter(|_| slot > 0))
        })
    });
    let module = (id as usize).wrapping_sub(1);
    let Some(places) = TABLES.get(module) else { return 0 };
    if let Some(table) = table {
        *table = places.as_ptr() as usize;
    }
    if let Some(len) = len {
        *len = MODULES[module] as u32;
    }
    1
}
