"""Prints the seconds that a newcomer's first program takes to import a forest, and to fit it.

python -m benchmarks.fresh MODULE FOLDER
"""

import sys
import time
from importlib import import_module

if __name__ == "__main__":
    start = time.perf_counter()
    forest = import_module(sys.argv[1]).RandomForestClassifier
    imported = time.perf_counter()
    x, y = (import_module("numpy").load(f"{sys.argv[2]}/{part}.npy") for part in "xy")
    loaded = time.perf_counter()
    forest().fit(x, y)
    print(imported - start, time.perf_counter() - loaded)
