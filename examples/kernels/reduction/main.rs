//! Adds up n items, in two launches.

#[path = "../harness.rs"]
mod harness;

use woodlot_gpu::{Argument, Buffer, Gpu, Grid, Program};

const THREADS: usize = 256; // As in the kernel.
const MOST_BLOCKS: usize = 1024;

fn run(n: usize) -> harness::Result {
    let gpu = Gpu::open(0)?;
    let module = gpu.module(&Program::new("kernel.cu", include_str!("kernel.cu")))?;
    let (kernel, stream) = (module.kernel("add_up")?, gpu.stream()?);
    let items = harness::uniform(n, 1);
    let gpu_items = stream.to_device(&items)?;
    let gpu_sums = stream.alloc(n.div_ceil(THREADS).min(MOST_BLOCKS))?;
    let gpu_total = stream.alloc(1)?;

    let add_up = |items: &Buffer<f32>, sums: &Buffer<f32>| {
        let (from, to, len) = (items.ptr(), sums.ptr(), items.len() as i32);
        let args = [Argument::new(&from), Argument::new(&to), Argument::new(&len)];
        // SAFETY: the arguments match the parameters, and there is a sum for each block.
        unsafe { stream.launch_with(&kernel, Grid::new(sums.len(), THREADS), &args) }
    };
    let launch = || {
        add_up(&gpu_items, &gpu_sums)?;
        add_up(&gpu_sums, &gpu_total)
    };
    launch()?;
    let total = gpu_total.to_vec()?;

    let expected: f64 = items.iter().copied().map(f64::from).sum();
    let close = (f64::from(total[0]) - expected).abs() <= 1e-5 * expected;
    if !close {
        return Err("the total differs from the host's".into());
    }
    println!("total {:.2}", total[0]);
    harness::report(&total, launch, &stream)
}

fn main() -> std::process::ExitCode {
    harness::main(run, 1, 1_000_000, 1_000_000_000)
}
