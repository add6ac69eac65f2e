//! The runtime's behaviour, on the emulated device or a real one.

mod cache;
mod copies;
mod finding;
#[cfg(target_os = "linux")]
mod fork;
mod kernels;
#[cfg(target_os = "linux")]
mod linking;
mod memory;

use woodlot_gpu::{Gpu, Grid, Program, Ptr, Stream, device_struct};

device_struct! {
    /// Has padding both inside and at the end.
    struct AddArgs {
        len: u32,
        items: Ptr<u32>,
        times: u16,
    }
}

const ADD: &str = r#"
    #include "amount.cuh"
    struct AddArgs { unsigned len; unsigned* items; unsigned short times; };
    extern "C" __global__ void __launch_bounds__(256) add(AddArgs args) {
      unsigned at = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
      if (at < args.len) args.items[at] += args.times * amount;
    }"#;

/// A program whose kernel `add` adds `amount`.
fn adder(amount: u32) -> Program {
    Program::new("add.cu", ADD)
        .headers(&[("amount.cuh", "constexpr unsigned amount = T;")])
        // NVRTC's own header uses this name too.
        .define("T", amount)
        .check::<AddArgs>()
}

fn gpu() -> &'static Gpu {
    woodlot_emulator::install();
    Gpu::open(0).unwrap()
}

fn stream() -> Stream {
    gpu().stream().unwrap()
}

/// What `program`'s kernel `add` makes of a zero.
fn run_adder(program: &Program) -> u32 {
    let (stream, kernel) = (stream(), gpu().module(program).unwrap().kernel("add").unwrap());
    let items = stream.zeros(1).unwrap();
    let args = AddArgs { len: 1, items: items.ptr(), times: 1 };
    // SAFETY: there is one item.
    unsafe {
        stream.launch(&kernel, Grid::new(1, 32), &args).unwrap();
        stream.download_vec(items.ptr(), 1).unwrap()[0]
    }
}

/// The path in one of the emulator's variables.
fn emulator_path(variable: &str) -> std::path::PathBuf {
    woodlot_emulator::environment()
        .into_iter()
        .find(|(name, _)| *name == variable)
        .unwrap()
        .1
        .into()
}

fn assert_says(message: impl std::fmt::Display, words: &[&str]) {
    let message = message.to_string();
    for word in words {
        assert!(message.contains(word), "{word:?} is not in: {message}");
    }
}
