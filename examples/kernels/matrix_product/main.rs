//! Multiplies two n x n matrices, tile by tile.

#[path = "../harness.rs"]
mod harness;

use woodlot_gpu::{Argument, Gpu, Grid, Program};

const TILE: usize = 16; // As in the kernel.

fn run(n: usize) -> harness::Result {
    let gpu = Gpu::open(0)?;
    let module = gpu.module(&Program::new("kernel.cu", include_str!("kernel.cu")))?;
    let (multiply, stream) = (module.kernel("multiply")?, gpu.stream()?);
    let (a, b) = (harness::uniform(n * n, 1), harness::uniform(n * n, 2));
    let (gpu_a, gpu_b) = (stream.to_device(&a)?, stream.to_device(&b)?);
    let gpu_c = stream.alloc::<f32>(n * n)?;

    let tiles = n.div_ceil(TILE);
    let grid = Grid::xyz([tiles, tiles, 1], [TILE, TILE, 1]);
    let ([a_ptr, b_ptr, c_ptr], side) = ([gpu_a.ptr(), gpu_b.ptr(), gpu_c.ptr()], n as i32);
    let args =
        [Argument::new(&a_ptr), Argument::new(&b_ptr), Argument::new(&c_ptr), Argument::new(&side)];
    // SAFETY: the arguments match the parameters, and each buffer has n x n items.
    let launch = || unsafe { stream.launch_with(&multiply, grid, &args) };
    launch()?;
    let c = gpu_c.to_vec()?;

    // The whole product would take the host too long, so it checks up to 32 rows.
    let is_close = |row: usize, column: usize| {
        let terms = (0..n).map(|k| f64::from(a[row * n + k]) * f64::from(b[k * n + column]));
        let expected: f64 = terms.sum();
        (f64::from(c[row * n + column]) - expected).abs() <= 1e-4 * expected
    };
    let rows = || (0..n).step_by(n.div_ceil(32));
    if !(0..n).all(|column| rows().all(|row| is_close(row, column))) {
        return Err("the product differs from the host's".into());
    }
    harness::report(&c, launch, &stream)
}

fn main() -> std::process::ExitCode {
    harness::main(run, 1, 500, 16_384)
}
