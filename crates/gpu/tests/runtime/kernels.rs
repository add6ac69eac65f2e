//! Compiling and launching.

use woodlot_emulator::isolated;
use woodlot_gpu::{Argument, Compiler, Error, Grid, Program, Ptr, device_struct};

use crate::{AddArgs, adder, assert_says, gpu, run_adder, stream};

#[test]
fn programs_loaded_together_each_get_their_own_module() {
    let stream = stream();
    let modules = gpu().load(&[adder(1), adder(20), adder(1), adder(300)]).unwrap();
    let items = stream.to_device(&Vec::from_iter(0..1500)).unwrap();
    let args = AddArgs { len: 1499, items: items.ptr(), times: 2 };
    for module in modules {
        let (kernel, grid) = (module.kernel("add").unwrap(), Grid::new(2, 256).rows(3));
        // SAFETY: the kernel stays below `len`.
        unsafe { stream.launch(&kernel, grid, &args) }.unwrap();
    }
    // SAFETY: the buffer has these items.
    let found = unsafe { stream.download_vec(items.ptr(), 1500) }.unwrap();
    assert_eq!(found, Vec::from_iter((644..644 + 1499).chain([1499])));
}

#[test]
fn threads_load_and_launch_at_once() {
    std::thread::scope(|scope| {
        for amount in [1, 20, 1, 20, 1, 20] {
            scope
                .spawn(move || (0..50).for_each(|_| assert_eq!(run_adder(&adder(amount)), amount)));
        }
    });
}

#[test]
fn a_compile_error_carries_the_log() {
    let broken = Program::new("broken.cu", "\n__device__ int f() { return no_such_thing; }");
    let error = gpu().load(&[adder(1), broken.define("WIDE", 1)]).unwrap_err();
    assert!(matches!(error, Error::Compile { .. }));
    assert_says(error, &["broken.cu -DWIDE=1", "no_such_thing"]);
    assert_says(gpu().module(&Program::new("nul.cu", "\0")).unwrap_err(), &["NUL"]);
}

/// CUDA structs that differ from `AddArgs`, and what the error says of each.
fn mismatches() -> impl Iterator<Item = (Program, &'static str)> {
    let cases = [
        (
            "unsigned short times; unsigned* items; unsigned len;",
            "AddArgs.len is 4 bytes at offset 0",
        ),
        ("unsigned len; unsigned* items; unsigned times;", "AddArgs.times is 2 bytes at offset 16"),
        (
            "unsigned len; unsigned* items; unsigned short times; double more;",
            "AddArgs is 24 bytes",
        ),
    ];
    cases.into_iter().map(|(fields, complaint)| {
        let source = format!("struct AddArgs {{ {fields} }};");
        (Program::new("layout.cu", source).check::<AddArgs>(), complaint)
    })
}

#[test]
fn a_struct_that_differs_from_its_twin_does_not_compile() {
    for (program, complaint) in mismatches() {
        assert_says(gpu().module(&program).unwrap_err(), &[complaint]);
    }
}

#[test]
#[ignore = "needs WOODLOT_TEST_NVRTC"]
fn the_real_nvrtc_checks_layouts_too() {
    woodlot_emulator::install();
    woodlot_emulator::compile_with_real_nvrtc(&[adder(1), reverser()]);
    let compiler = Compiler::at(std::env::var_os("WOODLOT_TEST_NVRTC").unwrap()).unwrap();
    for (program, complaint) in mismatches() {
        assert_says(compiler.compile(&program, (9, 0)).unwrap_err(), &[complaint]);
    }
}

#[test]
fn a_missing_kernel_is_named() {
    let error = gpu().module(&adder(1)).unwrap().kernel("subtract").unwrap_err();
    assert_eq!(error, Error::NoKernel { program: "add.cu".into(), name: "subtract".into() });
}

#[test]
fn an_empty_grid_does_nothing_and_an_oversized_one_is_refused() {
    let (stream, kernel) = (stream(), gpu().module(&adder(1)).unwrap().kernel("add").unwrap());
    let items = stream.to_device(&[7]).unwrap();
    let args = AddArgs { len: 1, items: items.ptr(), times: 1 };
    // SAFETY: the kernel stays below `len`.
    let launch = |grid| unsafe { stream.launch(&kernel, grid, &args) };
    launch(Grid::new(0, 32)).unwrap();
    launch(Grid::new(1, 32).rows(0)).unwrap();
    let too_long = [Grid::new((1u64 << 32) + 1, 32), Grid::new(1, (1u64 << 32) + 1)];
    let others = [Grid::new(1, 32).rows(65_536), Grid::new(1, 0), Grid::new(-1, 32)];
    for grid in too_long.into_iter().chain(others) {
        assert_says(launch(grid).unwrap_err(), &["add", "outside CUDA's limits"]);
    }
    // SAFETY: there is one item.
    assert_eq!(items.to_vec().unwrap(), [7]);
}

device_struct! {
    struct ReverseArgs {
        bytes: Ptr<u8>,
        len: u32,
    }
}

/// Reverses bytes through dynamic shared memory, and adds one through 1 KiB of static.
fn reverser() -> Program {
    let source = r#"
        struct ReverseArgs { unsigned char* bytes; unsigned len; };
        extern "C" __global__ void reverse(ReverseArgs args) {
          extern __shared__ __align__(16) unsigned char shared_bytes[];
          __shared__ unsigned ones[256];
          ones[threadIdx.x] = 1;
          for (unsigned i = threadIdx.x; i < args.len; i += 256) shared_bytes[i] = args.bytes[i];
          __syncthreads();
          for (unsigned i = threadIdx.x; i < args.len; i += 256) {
            args.bytes[i] = shared_bytes[args.len - 1 - i] + ones[255 - threadIdx.x];
          }
        }"#;
    Program::new("reverse.cu", source).check::<ReverseArgs>()
}

#[test]
fn a_block_gets_all_the_shared_memory_and_no_more() {
    let stream = stream();
    let kernel = gpu().module(&reverser()).unwrap().kernel("reverse").unwrap();
    let reverse = |len: usize| {
        let bytes = stream.to_device(&Vec::from_iter((0..len).map(|i| (i % 251) as u8)))?;
        let args = ReverseArgs { bytes: bytes.ptr(), len: len as u32 };
        // SAFETY: the kernel and the copy stay below `len`.
        unsafe {
            stream.launch(&kernel, Grid::new(1, 256).shared(len), &args)?;
            stream.download_vec(bytes.ptr(), len)
        }
    };
    let most = gpu().limits().shared_bytes - 1024;
    for len in [100, 47 << 10, (47 << 10) + 1, most, 100] {
        assert!(reverse(len).unwrap().into_iter().eq((0..len).rev().map(|i| (i % 251) as u8 + 1)));
    }
    assert_says(reverse(most + 1).unwrap_err(), &["reverse", "shared memory"]);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_profile_counts_each_kernels_launches_once() {
    let log = isolated(&[("WOODLOT_PROFILE", "1")], || {
        (0..3).for_each(|_| assert_eq!(run_adder(&adder(1)), 1));
        gpu().report_profile();
        gpu().report_profile();
    });
    let calls: Vec<Vec<_>> =
        log.lines().map(|line| line.split_whitespace().take(2).collect()).collect();
    let head = ["kernel", "calls"];
    assert_eq!(calls, [head, ["add", "3"], ["all", "3"], head, ["all", "0"]]);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn nothing_is_printed_without_the_profile() {
    let log = isolated(&[("WOODLOT_PROFILE", "0")], || {
        run_adder(&adder(1));
        gpu().report_profile();
    });
    assert_eq!(log, "");
}

#[test]
fn a_kernel_takes_a_list_of_arguments_and_three_dimensions_on_any_stream() {
    let source = r#"
        extern "C" __global__ void mark(char low, int* out, double high) {
          out[blockIdx.z * blockDim.z + threadIdx.z] = low + high * blockIdx.z + threadIdx.z;
        }"#;
    let kernel = gpu().module(&Program::new("mark.cu", source)).unwrap().kernel("mark").unwrap();
    let (stream, other) = (stream(), stream());
    let out = stream.zeros::<i32>(4).unwrap();
    stream.synchronize().unwrap();
    let (ptr, grid) = (out.ptr(), Grid::xyz([1, 1, 2], [1, 1, 2]));
    let args = [Argument::new(&3i8), Argument::new(&ptr), Argument::new(&10f64)];
    // SAFETY: the arguments match, and each of the four threads writes one item.
    let marks = unsafe {
        gpu().launch_on(other.handle(), &kernel, grid, &args).unwrap();
        other.synchronize().unwrap();
        stream.download_vec(ptr, 4).unwrap()
    };
    assert_eq!(marks, [3, 4, 13, 14]);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_emulated_compiler_refuses_bounds_past_a_t4s_multiprocessor() {
    let source = r#"extern "C" __global__ void __launch_bounds__(256, BLOCKS) k(int) {}"#;
    let load = |blocks| gpu().module(&Program::new("bounds.cu", source).define("BLOCKS", blocks));
    load(4).unwrap();
    assert_says(load(5).unwrap_err(), &["k asks for more threads than a multiprocessor has"]);
}
