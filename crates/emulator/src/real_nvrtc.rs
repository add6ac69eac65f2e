//! Checks kernels against NVIDIA's own compiler, which needs no GPU.

use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

use woodlot_gpu::{Compiler, Program, Version};

/// The oldest architecture that we support, and the one that we tune for.
const CAPABILITIES: [Version; 2] = [(7, 5), (9, 0)];

/// Compiles each program for sm_75 and sm_90, with the NVRTC that `WOODLOT_TEST_NVRTC` names.
/// Mark the calling test `#[ignore]`, so that plain `cargo test` needs no NVRTC.
///
/// # Panics
/// With the compiler's log if a program fails, or if the variable is not set.
pub fn compile_with_real_nvrtc(programs: &[Program]) {
    let path = std::env::var_os("WOODLOT_TEST_NVRTC")
        .expect("set WOODLOT_TEST_NVRTC to the full path of NVIDIA's libnvrtc.so");
    let compiler = Compiler::at(path).unwrap_or_else(|error| panic!("{error}"));
    let jobs = Mutex::new(programs.iter().flat_map(|program| CAPABILITIES.map(|c| (program, c))));
    let next = || jobs.lock().expect("taking a job cannot panic").next();
    let work = || {
        while let Some((program, capability)) = next() {
            match compiler.compile(program, capability) {
                Ok(cubin) => assert!(cubin.starts_with(b"\x7fELF"), "{program:?} gave no cubin"),
                Err(error) => panic!("for compute capability {capability:?}, {error}"),
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(work);
        }
    });
}
