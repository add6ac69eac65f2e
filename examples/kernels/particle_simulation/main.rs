//! Melts a cubic lattice of edge x edge x edge soft spheres, and checks that energy is conserved.

#[path = "../harness.rs"]
mod harness;

use woodlot_gpu::{Argument, Gpu, Grid, Program, Result};

const THREADS: usize = 128;
const SPACING: f64 = 1.1;
const REACH: f64 = 1.123; // Just over 2^(1/6).
const DT: f64 = 0.002;
const STEPS: usize = 200;

/// Particle i's half of its pairs' energy, with no cells: it looks at every other.
fn potential_of(i: usize, positions: &[f64], side: f64) -> f64 {
    let r6 = |j: usize| {
        let ways = (0..3).map(|axis| positions[3 * j + axis] - positions[3 * i + axis]);
        ways.map(|way| (way - side * (way / side).round()).powi(2)).sum::<f64>().powi(3)
    };
    let near = (0..positions.len() / 3).filter(|&j| j != i).map(r6).filter(|&r6| r6 < 2.0);
    near.map(|r6| 4.0 * (1.0 / r6 - 1.0) / r6 + 1.0).sum::<f64>() / 2.0
}

fn run(edge: usize) -> harness::Result {
    let gpu = Gpu::open(0)?;
    let module = gpu.module(&Program::new("kernel.cu", include_str!("kernel.cu")))?;
    let (kick, drift) = (module.kernel("kick")?, module.kernel("drift")?);
    let (clear_cells, fill_cells) = (module.kernel("clear_cells")?, module.kernel("fill_cells")?);
    let (sort_cells, find_forces) = (module.kernel("sort_cells")?, module.kernel("find_forces")?);
    let stream = gpu.stream()?;

    let (n, side) = (edge.pow(3), SPACING * edge as f64);
    let cells = (side / REACH) as i32;
    let lattice = (0..n).flat_map(|i| [i / edge / edge, i / edge % edge, i % edge]);
    let speeds = harness::uniform(3 * n, 1).into_iter().map(|u| 4.0 * f64::from(u) - 2.0);
    let positions = stream.to_device(&Vec::from_iter(lattice.map(|k| SPACING * k as f64)))?;
    let velocities = stream.to_device(&Vec::from_iter(speeds))?;
    let (forces, potentials) = (stream.alloc::<f64>(3 * n)?, stream.alloc::<f64>(n)?);
    let (first, next) = (stream.alloc::<i32>(cells.pow(3) as usize)?, stream.alloc::<i32>(n)?);

    /// Queues a kernel with at least this many threads.
    macro_rules! launch {
        ($kernel:ident, $threads:expr, $($argument:expr),+) => {{
            let grid = Grid::new($threads.div_ceil(THREADS), THREADS);
            // SAFETY: each use below matches its kernel's parameters and its arrays' lengths.
            unsafe { stream.launch_with(&$kernel, grid, &[$(Argument::new(&$argument)),+]) }
        }};
    }
    let (x, v, f, count) = (positions.ptr(), velocities.ptr(), forces.ptr(), n as i32);
    let update_forces = || {
        launch!(clear_cells, first.len(), first.ptr(), cells)?;
        launch!(fill_cells, n, x, first.ptr(), next.ptr(), count, side, cells)?;
        launch!(sort_cells, first.len(), first.ptr(), next.ptr(), cells)?;
        launch!(find_forces, n, x, first.ptr(), next.ptr(), f, potentials.ptr(), count, side, cells)
    };
    let step = || {
        launch!(kick, 3 * n, v, f, count, DT / 2.0)?;
        launch!(drift, 3 * n, x, v, count, side, DT)?;
        update_forces()?;
        launch!(kick, 3 * n, v, f, count, DT / 2.0)
    };
    let energy = || -> Result<f64> {
        let kinetic: f64 = velocities.to_vec()?.iter().map(|v| v * v / 2.0).sum();
        Ok(kinetic + potentials.to_vec()?.iter().sum::<f64>())
    };

    update_forces()?;
    let before = energy()? / n as f64;
    for _ in 0..STEPS {
        step()?;
    }
    let after = energy()? / n as f64;

    let conserved = (after - before).abs() <= 1e-3 * before;
    if !conserved {
        return Err("energy was not conserved".into());
    }
    let answer = positions.to_vec()?;
    let found = potentials.to_vec()?;
    let is_close = |i: usize| (found[i] - potential_of(i, &answer, side)).abs() <= 1e-9;
    if !(0..n).step_by(n.div_ceil(16)).all(is_close) {
        return Err("a potential differs from the host's".into());
    }
    println!("energy a particle {before:.5}, and {after:.5} after {STEPS} steps");
    harness::report(&answer, step, &stream)
}

fn main() -> std::process::ExitCode {
    harness::main(run, 4, 20, 500)
}
