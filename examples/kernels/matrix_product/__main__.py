"""Multiplies two n x n matrices, tile by tile."""

import math
from pathlib import Path

import harness
import numpy as np

import woodlot

SOURCE = Path(__file__).with_name("kernel.cu").read_text()
TILE = 16  # As in the kernel.


def run(n: int) -> None:
    multiply = woodlot.Kernel(SOURCE, "multiply")
    a, b = (harness.uniform(n * n, seed).reshape(n, n) for seed in (1, 2))
    gpu_a, gpu_b = woodlot.to_device(a), woodlot.to_device(b)
    gpu_c = woodlot.to_device(np.empty_like(a))
    tiles = math.ceil(n / TILE)

    def launch() -> None:
        multiply(gpu_a, gpu_b, gpu_c, n, grid=(tiles, tiles), block=(TILE, TILE))

    launch()
    c = gpu_c.to_numpy()

    # The whole product would take the host too long, so it checks up to 32 rows.
    rows = range(0, n, math.ceil(n / 32))
    if not np.allclose(c[rows], a[rows].astype(np.float64) @ b, rtol=1e-4, atol=0):
        raise RuntimeError("the product differs from the host's")
    harness.report(c, launch, multiply.synchronize)


harness.main(run, least=1, usual=500, most=16_384)
