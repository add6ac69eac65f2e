//! Every operation on the CPU and the GPU, against plain loops and std's sort.

mod errors;
mod radix_sort;
mod reduce;
mod scan;
mod select;
mod sort;
mod sort_limits;
mod support;

use woodlot_array::{RadixSort, Scan};
use woodlot_gpu::{Gpu, Stream};

fn stream() -> Stream {
    woodlot_emulator::install();
    Gpu::open(0).unwrap().stream().unwrap()
}

/// A repeatable stream of random numbers (xorshift64*).
fn random(seed: u64) -> impl FnMut() -> u64 {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    move || {
        state ^= state >> 12;
        state ^= state << 25;
        state ^= state >> 27;
        state.wrapping_mul(0x2545_f491_4f6c_dd1d).rotate_left(32)
    }
}

#[test]
#[ignore = "needs WOODLOT_TEST_NVRTC"]
fn every_variant_compiles_with_the_real_nvrtc() {
    woodlot_emulator::install();
    woodlot_emulator::compile_with_real_nvrtc(&[
        Scan::<u32>::program(),
        Scan::<u64>::program(),
        RadixSort::<u32>::program(false),
        RadixSort::<u32>::program(true),
        RadixSort::<u64>::program(false),
        RadixSort::<u64>::program(true),
    ]);
    woodlot_emulator::compile_with_real_nvrtc(&woodlot_array::programs());
}
