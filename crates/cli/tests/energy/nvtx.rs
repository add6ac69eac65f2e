//! The test program's side of NVTX, written apart from the product's.

use std::ffi::CString;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, Once};

static SLOTS: [[AtomicUsize; 16]; 7] = [const { [const { AtomicUsize::new(0) }; _] }; _];

/// Calls a function of module 1, the core, or 5, which has domains.
fn call(module: usize, slot: usize, first: usize, second: usize) -> usize {
    extern "C" fn table(module: u32, table: &mut usize, count: &mut u32) -> i32 {
        *table = Vec::from_iter(&SLOTS[module as usize]).leak().as_ptr() as usize;
        *count = 16;
        1
    }
    extern "C" fn export(id: u32) -> Option<&'static [usize; 2]> {
        static CALLBACKS: LazyLock<[usize; 2]> =
            LazyLock::new(|| [16, table as *const () as usize]);
        (id == 1).then_some(&CALLBACKS)
    }
    // SAFETY: none of NVTX's functions takes more than two words.
    let function = |address| unsafe {
        std::mem::transmute::<usize, extern "C" fn(usize, usize) -> usize>(address)
    };
    static ATTACH: Once = Once::new();
    ATTACH.call_once(|| {
        let tool = std::env::var_os("NVTX_INJECTION64_PATH").unwrap();
        let initialize = crate::cuda::function(tool, c"InitializeInjectionNvtx2");
        assert_eq!(function(initialize as usize)(export as *const () as usize, 0) as i32, 1);
    });
    function(SLOTS[module][slot].load(SeqCst))(first, second)
}

fn ascii(text: &str) -> usize {
    CString::new(text).unwrap().into_raw() as usize
}

/// A name with a colon is pushed in a domain, as a registered string.
pub fn push(name: &str) {
    let Some((domain, name)) = name.split_once(':') else {
        call(1, 9, CString::new(name).unwrap().as_ptr() as usize, 0);
        return;
    };
    let domain = call(5, 12, ascii(domain), 0);
    let attributes = [3 | 48 << 16, 0, 0, 0, 3, call(5, 10, domain, ascii(name))];
    call(5, 4, domain, attributes.as_ptr() as usize);
}

pub fn pop(domain: &str) {
    match domain {
        "" => call(1, 11, 0, 0),
        _ => call(5, 5, call(5, 12, ascii(domain), 0), 0),
    };
}

/// Starts a range, whose name is given in wide characters.
pub fn start(name: &str) -> usize {
    call(1, 6, Vec::from_iter(name.chars().chain(['\0'])).as_ptr() as usize, 0)
}

pub fn end(range: usize) {
    call(1, 7, range, 0);
}
