//! Checks kernels against NVIDIA's own compiler, which needs no GPU.

use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

use woodlot_gpu::{Compiler, Program};

/// Compiles each program with the NVRTC that `WOODLOT_TEST_NVRTC` names: for the oldest architecture
/// that we support with release 12, and for the one that we tune for with a later one.
/// Mark the calling test `#[ignore]`, so that plain `cargo test` needs no NVRTC.
///
/// # Panics
/// With the compiler's log if a program fails, or if the variable is not set.
pub fn compile_with_real_nvrtc(programs: &[Program]) {
    let path = std::env::var_os("WOODLOT_TEST_NVRTC")
        .expect("set WOODLOT_TEST_NVRTC to the full path of NVIDIA's libnvrtc.so");
    let compiler = Compiler::at(path).unwrap_or_else(|error| panic!("{error}"));
    let capability = if compiler.version().0 == 12 { (7, 5) } else { (9, 0) };
    let jobs = Mutex::new(programs.iter());
    let next = || jobs.lock().expect("taking a job cannot panic").next();
    let work = || {
        while let Some(program) = next() {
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
