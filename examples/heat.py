"""Lets heat spread round a ring of cells on the GPU: a program to measure and to tune.

python examples/heat.py [--block THREADS]

The variables HEAT_CELLS and HEAT_STEPS make the job smaller or larger.
"""

import argparse
import math
import os

import numpy as np

import woodlot

SOURCE = """
extern "C" __global__ void spread(const float* before, float* after, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) after[i] = (before[i ? i - 1 : n - 1] + before[i] + before[(i + 1) % n]) / 3;
}"""

parser = argparse.ArgumentParser()
parser.add_argument("--block", type=int, default=256, metavar="THREADS")
block = parser.parse_args().block
cells, steps = int(os.getenv("HEAT_CELLS", 2**24)), int(os.getenv("HEAT_STEPS", 10_000))

spread = woodlot.Kernel(SOURCE, "spread")
start = np.zeros(cells, np.float32)
start[0] = 1
before, after = woodlot.to_device(start), woodlot.to_device(start)
for _ in range(steps):
    spread(before, after, cells, grid=math.ceil(cells / block), block=block)
    before, after = after, before
heat = before.to_numpy()
print(f"The hottest cell has {heat.max():.4f} of the heat, and all have {heat.sum():.4f}")
