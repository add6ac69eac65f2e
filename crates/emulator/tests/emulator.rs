//! The emulated device gives a real one's answers, and catches mistakes that a real one may not.

use woodlot_emulator::{install, isolated, isolated_output, launches, require};
use woodlot_gpu::{Gpu, Grid, Program, Ptr, Result, device_struct};

device_struct! {
    struct Args {
        out: Ptr<Row>,
    }
}

type Row = [u64; 8];

fn program() -> Program {
    Program::new("kernels.cu", include_str!("kernels.cu")).check::<Args>()
}

/// Runs a kernel with 16 bytes of dynamic shared memory, and returns each thread's row.
fn run(name: &str, blocks: usize, threads: u32) -> Result<Vec<Row>> {
    install();
    let gpu = Gpu::open(0)?;
    let (stream, kernel) = (gpu.stream()?, gpu.module(&program())?.kernel(name)?);
    let out = stream.zeros(blocks * threads as usize)?;
    // SAFETY: there is a row for each thread. The faulty kernels run only on the emulated device.
    unsafe {
        stream.launch(&kernel, Grid::new(blocks, threads).shared(16), &Args { out: out.ptr() })?;
        stream.download_vec(out.ptr(), out.len())
    }
}

/// Checks the start of each row against `expected(block, thread)`.
fn check<const N: usize>(name: &str, threads: u32, expected: impl Fn(u64, u64) -> [u64; N]) {
    for (row, at) in run(name, 2, threads).unwrap().iter().zip(0..) {
        let (block, thread) = (at / u64::from(threads), at % u64::from(threads));
        assert_eq!(row[..N], expected(block, thread), "block {block}, thread {thread}");
    }
}

/// Checks that a launch fails with these words, on the emulated device.
fn check_fails(name: &str, threads: u32, words: &str) {
    require();
    let message = run(name, 1, threads).unwrap_err().to_string();
    assert!(message.contains(words) && message.contains(name), "{message}");
}

/// Checks that a launch ends the process with these words, on the emulated device.
fn check_dies(name: &str, words: &str) {
    let output = isolated_output(&[], || drop(run(name, 1, 1)));
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && log.contains(words), "{log}");
}

#[test]
fn shuffles_keep_to_their_width() {
    check("shuffles", 1024, |_, t| {
        let (up, down) = (if t % 16 >= 3 { t - 3 } else { t }, if t % 4 < 2 { t + 2 } else { t });
        [t / 32 * 32 + 3, (t / 8 * 8 + 1) << 40, up, down, t ^ 5, t & !8]
    });
}

#[test]
fn groups_of_lanes_go_their_own_ways() {
    check("groups", 64, |_, t| {
        let (sum, has_nine) = ((t / 8 + 1) * (t ^ 1), u64::from(t / 8 == 1));
        [sum, 0xaa << (t & 24), 0x1111_1111 << (t % 4), has_nine, 1 - has_nine]
    });
}

#[test]
fn barriers_count_votes_and_order_shared_memory() {
    check("barriers", 100, |block, _| [34, 1, 0, 4950, 99 + block]);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn threads_that_have_ended_are_not_waited_for() {
    require();
    check("early_exit", 96, |_, t| if t % 2 == 0 && t < 64 { [0x5555_5555, 32] } else { [0, 0] });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn fresh_memory_is_poisoned() {
    require();
    check("read_fresh_shared", 1, |_, _| [0xcdcd_cdcd, 0xcd]);
    let stream = Gpu::open(0).unwrap().stream().unwrap();
    let fresh = stream.alloc::<u8>(2).unwrap();
    // SAFETY: the buffer has two bytes.
    assert_eq!(unsafe { stream.download_vec(fresh.ptr(), 2) }.unwrap(), [0xcd; 2]);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_deadlock_is_described() {
    check_fails("divergent", 32, "deadlock: thread 16 waits in a shuffle");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_write_past_dynamic_shared_memory_is_caught() {
    check_fails("overrun_shared", 17, "past its 16 bytes");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn launch_bounds_are_enforced() {
    check("bounded", 64, |_, _| [1]);
    check_fails("bounded", 65, "launch bounds");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_write_past_a_buffer_is_caught() {
    check_dies("overrun_buffer", "outside an allocation of 64 bytes, at offset 64");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_wild_write_names_its_kernel() {
    check_dies("wild_write", "bad memory access in block (0, 0) of wild_write");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn copies_are_bounded_and_streams_do_not_wait_for_each_other() {
    isolated(&[], || {
        let gpu = Gpu::open(0).unwrap();
        let (first, second) = (gpu.stream().unwrap(), gpu.stream().unwrap());
        let buffer = first.zeros::<u8>(1).unwrap();
        // SAFETY: the emulated device checks the range.
        let read = |len| unsafe { second.download_vec(buffer.ptr(), len) };
        assert!(read(2).unwrap_err().to_string().contains("outside a device allocation"));
        assert_eq!(read(1).unwrap(), [0xcd]);
        first.synchronize().unwrap();
        assert_eq!(read(1).unwrap(), [0]);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn launches_are_counted() {
    isolated(&[], || {
        for count in 1..=2 {
            run("bounded", 3, 1).unwrap();
            assert_eq!(launches(), count);
        }
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_command_prints_the_environment() {
    require();
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_woodlot-emulator")).output();
    let printed: serde_json::Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    for (name, value) in woodlot_emulator::environment() {
        assert_eq!(printed[name].as_str(), value.to_str());
    }
}

#[test]
#[ignore = "needs WOODLOT_TEST_NVRTC"]
fn the_same_kernels_compile_with_the_real_nvrtc() {
    install();
    woodlot_emulator::compile_with_real_nvrtc(&[program()]);
}
