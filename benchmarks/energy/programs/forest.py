"""Fits the default forest on wide28 for some seconds, and prints what that cost, as JSON."""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.cases import MODELS
from benchmarks.contenders import Woodlot
from benchmarks.workloads import prepare

SECONDS = 4


def main(folder: Path) -> None:
    energy = import_module("woodlot.energy")
    prepare("wide28", None, False, folder)
    x, y = np.load(folder / "x.npy"), np.load(folder / "y.npy")
    forest = Woodlot("cuda").estimator(MODELS["forest"], True)
    # The first fit starts CUDA and compiles.
    forest.fit(x, y)
    with energy.measure() as measured:
        start, fits = time.time(), 0
        while time.time() < start + SECONDS:
            forest.fit(x, y)
            fits += 1
        end = time.time()
    figures = {name: getattr(measured, name) for name in ("joules", "seconds", "watts")}
    print(json.dumps({**figures, "fits": fits, "start": start, "end": end}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
