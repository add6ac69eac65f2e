"""Melts a cubic lattice of edge x edge x edge soft spheres, and checks that energy is conserved."""

import math
from pathlib import Path

import harness
import numpy as np
from numpy.typing import NDArray

import woodlot

SOURCE = Path(__file__).with_name("kernel.cu").read_text()
THREADS = 128
SPACING = 1.1
REACH = 1.123  # Just over 2^(1/6).
DT = 0.002
STEPS = 200


def potential_of(i: int, positions: NDArray[np.float64], box: float) -> float:
    """Return particle i's half of its pairs' energy, with no cells: it looks at every other."""
    ways = np.delete(positions, i, axis=0) - positions[i]
    r6 = np.square(ways - box * np.rint(ways / box)).sum(axis=1) ** 3
    r6 = r6[r6 < 2]
    return float(np.sum(4 * (1 / r6 - 1) / r6 + 1) / 2)


def launch(kernel: woodlot.Kernel, threads: int, *arguments: object) -> None:
    kernel(*arguments, grid=math.ceil(threads / THREADS), block=THREADS)


def run(edge: int) -> None:
    kick, drift, clear_cells, fill_cells, sort_cells, find_forces = (
        woodlot.Kernel(SOURCE, name)
        for name in ("kick", "drift", "clear_cells", "fill_cells", "sort_cells", "find_forces")
    )
    n, box = edge**3, SPACING * edge
    cells = int(box / REACH)
    lattice = np.stack(np.unravel_index(np.arange(n), (edge, edge, edge)), axis=1)
    positions = woodlot.to_device(SPACING * lattice)
    velocities = woodlot.to_device(4 * harness.uniform(3 * n, seed=1).astype(np.float64) - 2)
    forces, potentials = woodlot.to_device(np.empty((n, 3))), woodlot.to_device(np.empty(n))
    first, next_ = (woodlot.to_device(np.empty(length, np.int32)) for length in (cells**3, n))

    def update_forces() -> None:
        launch(clear_cells, cells**3, first, cells)
        launch(fill_cells, n, positions, first, next_, n, box, cells)
        launch(sort_cells, cells**3, first, next_, cells)
        launch(find_forces, n, positions, first, next_, forces, potentials, n, box, cells)

    def step() -> None:
        launch(kick, 3 * n, velocities, forces, n, DT / 2)
        launch(drift, 3 * n, positions, velocities, n, box, DT)
        update_forces()
        launch(kick, 3 * n, velocities, forces, n, DT / 2)

    def energy() -> float:
        return float(np.square(velocities.to_numpy()).sum() / 2 + potentials.to_numpy().sum())

    update_forces()
    before = energy()
    for _ in range(STEPS):
        step()
    after = energy()

    if not math.isclose(after, before, rel_tol=1e-3):
        raise RuntimeError("energy was not conserved")
    answer, found = positions.to_numpy(), potentials.to_numpy()
    for i in range(0, n, math.ceil(n / 16)):
        if not abs(found[i] - potential_of(i, answer, box)) <= 1e-9:
            raise RuntimeError("a potential differs from the host's")
    print(f"energy a particle {before / n:.5f}, and {after / n:.5f} after {STEPS} steps")
    harness.report(answer, step, kick.synchronize)


harness.main(run, least=4, usual=20, most=500)
