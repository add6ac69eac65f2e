//! Implements NVTX's callbacks. Ranges come straight from the program, and not through CUPTI, so
//! they work before CUDA has started and never bring a second CUPTI into the process.
//!
//! The handle of a domain or of a registered string is the address of its text.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::process::enter;
use crate::ranges::Closer;
use crate::threads::lock;
use crate::{session, system};

/// Longer names are cut.
const MAX_NAME_BYTES: usize = 512;

/// `NvtxExportTableCallbacks`.
#[repr(C)]
pub struct Callbacks {
    size: usize,
    get_table: extern "C" fn(c_int, &mut *const *mut *const (), &mut u32) -> c_int,
}

/// Each copy of NVTX in the process calls this at its first use, to have its table filled in.
#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjectionNvtx2(
    export: extern "C" fn(u32) -> Option<&'static Callbacks>,
) -> c_int {
    const CALLBACKS: u32 = 1;
    const CORE: c_int = 1;
    const DOMAINS: c_int = 5;
    let functions: [(c_int, u32, *const ()); 16] = [
        (CORE, 4, start::<Attributes> as _),
        (CORE, 5, start::<c_char> as _),
        (CORE, 6, start::<u32> as _),
        (CORE, 7, end as _),
        (CORE, 8, push::<Attributes> as _),
        (CORE, 9, push::<c_char> as _),
        (CORE, 10, push::<u32> as _),
        (CORE, 11, pop as _),
        (DOMAINS, 2, start_in::<Attributes> as _),
        (DOMAINS, 3, end_in as _),
        (DOMAINS, 4, push_in::<Attributes> as _),
        (DOMAINS, 5, pop_in as _),
        (DOMAINS, 10, register_in::<c_char> as _),
        (DOMAINS, 11, register_in::<u32> as _),
        (DOMAINS, 12, register::<c_char> as _),
        (DOMAINS, 13, register::<u32> as _),
    ];
    let Some(callbacks) = export(CALLBACKS) else { return 0 };
    for (module, index, function) in functions {
        let (mut table, mut count) = (std::ptr::null(), 0);
        if (callbacks.get_table)(module, &mut table, &mut count) != 0 && index < count {
            // SAFETY: the table has `count` entries, each null or the place of a function.
            if let Some(place) = unsafe { (*table.add(index as usize)).as_mut() } {
                *place = function;
            }
        }
    }
    1
}

/// What a program can give a name as.
trait Text {
    /// # Safety
    /// `text` is what NVTX says it is.
    unsafe fn read(text: *const Self) -> Vec<u8>;
}

/// A null name is an empty one.
fn read<T: Text>(text: *const T) -> Vec<u8> {
    // SAFETY: every name comes from a program's call to NVTX.
    let mut bytes = if text.is_null() { Vec::new() } else { unsafe { T::read(text) } };
    bytes.truncate(MAX_NAME_BYTES);
    bytes
}

impl Text for c_char {
    unsafe fn read(text: *const Self) -> Vec<u8> {
        // SAFETY: it is a C string.
        unsafe { CStr::from_ptr(text) }.to_bytes().into()
    }
}

/// `wchar_t`.
impl Text for u32 {
    unsafe fn read(text: *const Self) -> Vec<u8> {
        // SAFETY: it ends with a zero.
        let codes = unsafe { std::slice::from_raw_parts(text, system::wcslen(text)) };
        let letter = |&code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        codes.iter().map(letter).collect::<String>().into()
    }
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    unused: [u64; 4],
    encoding: i32,
    message: *const c_void,
}

impl Text for Attributes {
    unsafe fn read(attributes: *const Self) -> Vec<u8> {
        const ASCII: i32 = 1;
        const WIDE: i32 = 2;
        const REGISTERED: i32 = 3;
        // SAFETY: every version of the struct starts with these fields.
        match unsafe { attributes.read() } {
            Self { encoding: ASCII | REGISTERED, message, .. } => read(message.cast::<c_char>()),
            Self { encoding: WIDE, message, .. } => read(message.cast::<u32>()),
            _ => Vec::new(),
        }
    }
}

/// A domain's handle, which is null for the default one.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
struct Domain(*const c_char);

impl Domain {
    fn name(self) -> &'static CStr {
        // SAFETY: `register` made the handle.
        if self.0.is_null() { c"" } else { unsafe { CStr::from_ptr(self.0) } }
    }

    /// Opens a range, and returns how many like it were open before.
    fn open<T: Text>(self, name: *const T, closer: Closer) -> c_int {
        enter(|process| {
            session::expect_ranges(process);
            let name = match (self.name().to_bytes(), read(name)) {
                (b"", name) if name.is_empty() => b"(unnamed)".into(),
                (b"", name) => name,
                (domain, name) => [domain, b":", &name].concat(),
            };
            let mut ranges = lock(&process.ranges);
            let level = ranges.closed_by(closer).count();
            ranges.open(name, closer);
            level as c_int
        })
    }
}

extern "C" fn push_in<T: Text>(domain: Domain, name: *const T) -> c_int {
    domain.open(name, Closer::Pop(domain.name()))
}

/// Returns the level of the range that it closed, or -1.
extern "C" fn pop_in(domain: Domain) -> c_int {
    enter(|process| {
        let (mut ranges, closer) = (lock(&process.ranges), Closer::Pop(domain.name()));
        if ranges.close(closer) { ranges.closed_by(closer).count() as c_int } else { -1 }
    })
}

extern "C" fn start_in<T: Text>(domain: Domain, name: *const T) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let number = NEXT.fetch_add(1, Relaxed);
    domain.open(name, Closer::End(number));
    number
}

extern "C" fn end(number: u64) {
    enter(|process| lock(&process.ranges).close(Closer::End(number)));
}

extern "C" fn register<T: Text>(text: *const T) -> *const c_char {
    enter(|process| {
        lock(&process.ranges).keep(CString::new(read(text)).unwrap_or_default()).as_ptr()
    })
}

extern "C" fn push<T: Text>(name: *const T) -> c_int {
    push_in(Domain::default(), name)
}

extern "C" fn pop() -> c_int {
    pop_in(Domain::default())
}

extern "C" fn start<T: Text>(name: *const T) -> u64 {
    start_in(Domain::default(), name)
}

extern "C" fn end_in(_: Domain, number: u64) {
    end(number);
}

extern "C" fn register_in<T: Text>(_: Domain, text: *const T) -> *const c_char {
    register(text)
}
