"""Adds two vectors of n items."""

import math
from pathlib import Path

import harness
import numpy as np

import woodlot

SOURCE = Path(__file__).with_name("kernel.cu").read_text()
THREADS = 256


def run(n: int) -> None:
    add = woodlot.Kernel(SOURCE, "add")
    a, b = harness.uniform(n, seed=1), harness.uniform(n, seed=2)
    gpu_a, gpu_b = woodlot.to_device(a), woodlot.to_device(b)
    gpu_c = woodlot.to_device(np.empty_like(a))
    blocks = math.ceil(n / THREADS)

    def launch() -> None:
        add(gpu_a, gpu_b, gpu_c, n, grid=blocks, block=THREADS)

    launch()
    c = gpu_c.to_numpy()

    if not np.array_equal(c, a + b):
        raise RuntimeError("the sums differ from the host's")
    harness.report(c, launch, add.synchronize)


harness.main(run, least=1, usual=1_000_000, most=1_000_000_000)
