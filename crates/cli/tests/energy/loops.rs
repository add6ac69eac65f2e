//! The test program's loops, whose kernels are in `loop.cu`, and the memory that they work on.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use woodlot_emulator::nvml::Machine;

use crate::cuda::{Gpu, call, output};

pub const KERNELS: &str = "loop.cubin";
const BYTES: usize = 8 << 12;

/// Each name's address, and whether the host can read it there.
static MEMORY: Mutex<BTreeMap<String, (usize, bool)>> = Mutex::new(BTreeMap::new());

#[repr(C)]
struct Load {
    draw: extern "C" fn(i32, i32) -> u64,
    watts: i32,
    microseconds: i32,
}

extern "C" fn draw(watts: i32, microseconds: i32) -> u64 {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let machine = Machine::inherited();
    machine.set(0, "watts", watts);
    std::thread::sleep(Duration::from_micros(microseconds as u64));
    machine.set(0, "watts", 100);
    CALLS.fetch_add(1, Relaxed)
}

/// Does a step such as `stir=pinned,300`: a kernel, its memory, and its watts for 3 ms.
pub fn launch(gpu: Gpu, name: &str, value: &str) {
    static MODULE: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    let module = *MODULE.get_or_init(|| {
        let cubin = std::fs::read(KERNELS).unwrap();
        output(|out| call!(c"cuModuleLoadData"(out, cubin.as_ptr())))
    });
    let (memory, watts) = value.split_once(',').unwrap_or((value, "200"));
    let load = Load { draw, watts: watts.parse().unwrap(), microseconds: 3000 };
    let address = match name {
        "hide" => !address(gpu, memory),
        "follow" => table(memory, address(gpu, memory)),
        _ => address(gpu, memory),
    };
    let (text, stream) = (CString::new(name).unwrap(), gpu.stream);
    let kernel = output(|out| call!(c"cuModuleGetFunction"(out, module, text.as_ptr())));
    // Only `wrap` reads the second word.
    let array = [address, 1];
    let arguments = [&raw const load as usize, &raw const array as usize];
    let arguments = arguments.as_ptr();
    // A `CUlaunchConfig` of one thread.
    let config = [1 << 32 | 1, 1 << 32 | 1, 1 << 32 | 1, 0, stream, 0, 0];
    match name {
        "append" => call!(c"cuLaunchKernelEx"(config.as_ptr(), kernel, arguments, 0)),
        "roll" => {
            call!(c"cuLaunchCooperativeKernel"(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments))
        }
        _ => call!(c"cuLaunchKernel"(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0)),
    }
}

/// The memory of that name, which starts as zeros. The name says what kind it is.
fn address(gpu: Gpu, name: &str) -> usize {
    if let Some(&(address, _)) = MEMORY.lock().unwrap().get(name) {
        return address;
    }
    let address = output(|out| match name {
        "pinned" => call!(c"cuMemHostAlloc"(out, BYTES, 0)),
        // SAFETY: the word is ours.
        "pageable" => unsafe { *out = vec![0u64; BYTES / 8].leak().as_mut_ptr() as usize },
        "pool" => call!(c"cuMemAllocFromPoolAsync"(out, BYTES, 0, gpu.stream)),
        "managed" => call!(c"cuMemAllocManaged"(out, BYTES, 1)),
        "peer" => {
            Gpu::open(1);
            call!(c"cuMemAlloc_v2"(out, BYTES));
            gpu.enter();
        }
        "large" => call!(c"cuMemAlloc_v2"(out, 3 << 20)),
        _ => call!(c"cuMemAlloc_v2"(out, BYTES)),
    });
    let is_on_host = ["pinned", "pageable"].contains(&name);
    if is_on_host {
        // SAFETY: it was just allocated.
        unsafe { std::ptr::write_bytes(address as *mut u8, 0, BYTES) };
    } else {
        call!(c"cuMemcpyHtoD_v2"(address, [0u8; BYTES].as_ptr(), BYTES));
    }
    if name == "shared" {
        call!(c"cuIpcGetMemHandle"([0u8; 64].as_mut_ptr(), address));
    }
    MEMORY.lock().unwrap().insert(name.into(), (address, is_on_host));
    address
}

/// Device memory that holds `address`.
fn table(name: &str, address: usize) -> usize {
    static TABLES: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());
    *TABLES.lock().unwrap().entry(name.into()).or_insert_with(|| {
        let table = output(|out| call!(c"cuMemAlloc_v2"(out, 8)));
        call!(c"cuMemcpyHtoD_v2"(table, &raw const address, 8));
        table
    })
}

/// Takes all of the GPU's free memory but `kibibytes`, and gives it back unless it is to be `kept`.
pub fn fill(kibibytes: usize, is_kept: bool) {
    let free = output(|free| _ = output(|total| call!(c"cuMemGetInfo_v2"(free, total))));
    let address = output(|out| call!(c"cuMemAlloc_v2"(out, free - (kibibytes << 10))));
    if !is_kept {
        call!(c"cuMemFree_v2"(address));
    }
}

/// A hash of all the named memory.
pub fn results() -> u64 {
    let mut hasher = DefaultHasher::new();
    for &(address, is_on_host) in MEMORY.lock().unwrap().values() {
        let mut bytes = [0u8; BYTES];
        if is_on_host {
            // SAFETY: it has that size, and is never freed.
            bytes = unsafe { *(address as *const _) };
        } else {
            call!(c"cuMemcpyDtoH_v2"(bytes.as_mut_ptr(), address, BYTES));
        }
        bytes.hash(&mut hasher);
    }
    hasher.finish()
}
