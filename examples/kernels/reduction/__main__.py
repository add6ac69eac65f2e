"""Adds up n items, in two launches."""

import math
from pathlib import Path

import harness
import numpy as np

import woodlot

SOURCE = Path(__file__).with_name("kernel.cu").read_text()
THREADS = 256  # As in the kernel.
MOST_BLOCKS = 1024


def run(n: int) -> None:
    add_up = woodlot.Kernel(SOURCE, "add_up")
    items = harness.uniform(n, seed=1)
    blocks = min(math.ceil(n / THREADS), MOST_BLOCKS)
    gpu_items = woodlot.to_device(items)
    gpu_sums = woodlot.to_device(np.empty(blocks, np.float32))
    gpu_total = woodlot.to_device(np.empty(1, np.float32))

    def launch() -> None:
        add_up(gpu_items, gpu_sums, n, grid=blocks, block=THREADS)
        add_up(gpu_sums, gpu_total, blocks, grid=1, block=THREADS)

    launch()
    total = gpu_total.to_numpy()

    if not math.isclose(total[0], items.sum(dtype=np.float64), rel_tol=1e-5):
        raise RuntimeError("the total differs from the host's")
    print(f"total {total[0]:.2f}")
    harness.report(total, launch, add_up.synchronize)


harness.main(run, least=1, usual=1_000_000, most=1_000_000_000)
