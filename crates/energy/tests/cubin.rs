//! Replay's kernels, and its reading of cubins, against NVIDIA's own compiler.

#[path = "../tracer/replay/cubin.rs"]
mod cubin;

use std::collections::{BTreeMap, BTreeSet};

use woodlot_gpu::{Compiler, Program};

const SOURCE: &str = r#"
__device__ int counter, table[4] = {1, 2, 3, 4};
__constant__ int* where;
__device__ __noinline__ void say(int number) { printf("%d\n", number); }
extern "C" __global__ void prints(int* numbers) { say(*numbers); }
extern "C" __global__ void allocates(void** out) { *out = malloc(4); }
extern "C" __global__ void plain(int* numbers) {
  static int calls;
  __shared__ int tile[32];
  tile[threadIdx.x] = *numbers;
  __syncthreads();
  counter += table[tile[3]] + *where + calls++;
}"#;

#[test]
#[ignore = "needs WOODLOT_TEST_NVRTC"]
fn replays_kernels_compile_with_the_real_nvrtc() {
    let program = Program::new("replay.cu", include_str!("../kernels/replay.cu"));
    woodlot_emulator::compile_with_real_nvrtc(&[program]);
}

#[test]
#[ignore = "needs WOODLOT_TEST_NVRTC"]
fn a_cubin_shows_its_variables_and_what_each_kernel_calls() {
    let compiler = Compiler::at(std::env::var_os("WOODLOT_TEST_NVRTC").unwrap()).unwrap();
    let newest = if compiler.version().0 == 12 { (9, 0) } else { (12, 0) };
    for capability in [(7, 5), newest] {
        let file = compiler.compile(&Program::new("source.cu", SOURCE), capability).unwrap();
        let found = cubin::read(&file).unwrap();
        let names = found.variables.iter().map(|name| name.to_str().unwrap());
        // NVRTC 12.0 adds constants of its own.
        let names = BTreeSet::from_iter(names.filter(|name| !name.contains("_INTERNAL_")));
        assert_eq!(names, ["_ZZ5plainE5calls", "counter", "table", "where"].into());
        let text = |bytes| str::from_utf8(bytes).unwrap();
        let calls = found.kernels.iter().map(|(kernel, calls)| {
            (text(kernel), Vec::from_iter(calls.iter().map(|call| text(call))))
        });
        let expected =
            [("allocates", vec!["malloc"]), ("plain", vec![]), ("prints", vec!["vprintf"])];
        assert_eq!(BTreeMap::from_iter(calls), expected.into());
        assert!((0..64).all(|length| cubin::read(&file[..length]).is_none()));
    }
}
