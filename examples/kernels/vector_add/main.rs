//! Adds two vectors of n items.

#[path = "../harness.rs"]
mod harness;

use woodlot_gpu::{Argument, Gpu, Grid, Program};

const THREADS: usize = 256;

fn run(n: usize) -> harness::Result {
    let gpu = Gpu::open(0)?;
    let add = gpu.module(&Program::new("kernel.cu", include_str!("kernel.cu")))?.kernel("add")?;
    let stream = gpu.stream()?;
    let (a, b) = (harness::uniform(n, 1), harness::uniform(n, 2));
    let (gpu_a, gpu_b) = (stream.to_device(&a)?, stream.to_device(&b)?);
    let gpu_c = stream.alloc::<f32>(n)?;

    let grid = Grid::new(n.div_ceil(THREADS), THREADS);
    let ([a_ptr, b_ptr, c_ptr], len) = ([gpu_a.ptr(), gpu_b.ptr(), gpu_c.ptr()], n as i32);
    let args =
        [Argument::new(&a_ptr), Argument::new(&b_ptr), Argument::new(&c_ptr), Argument::new(&len)];
    // SAFETY: the arguments match the parameters, and each buffer has n items.
    let launch = || unsafe { stream.launch_with(&add, grid, &args) };
    launch()?;
    let c = gpu_c.to_vec()?;

    if (0..n).any(|i| c[i] != a[i] + b[i]) {
        return Err("the sums differ from the host's".into());
    }
    harness::report(&c, launch, &stream)
}

fn main() -> std::process::ExitCode {
    harness::main(run, 1, 1_000_000, 1_000_000_000)
}
