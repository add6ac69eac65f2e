"""Checks each job's result, times it, and prints one table."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy as cp

from benchmarks.arrays.inputs import operands
from benchmarks.arrays.jobs import Job, jobs
from benchmarks.arrays.libraries import Cub, Woodlot
from benchmarks.arrays.peers import expected, peers

COLUMNS = ("woodlot", "CUB", "CuPy", "PyTorch", "NumPy", "copy")

# Profiling slows the launches down, so it replaces the timings.
PROFILES = os.environ.get("WOODLOT_PROFILE", "0") != "0"


def milliseconds(work: Callable[[], object]) -> float:
    """Return the median time on the host's clock, over runs that take about 50 ms in all."""
    device, times = cp.cuda.Device(), list[float]()
    while len(times) < 2 or (sum(times[1:]) < 0.05 and len(times) < 100):
        device.synchronize()
        start = time.perf_counter()
        work()
        device.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def check(job: Job, who: str, found: list[Any], right: list[Any]) -> None:
    """Raise unless the results are equal, or for float sums close."""
    for ours, theirs in zip(found, right, strict=True):
        rounds = job.operation in ("sum", "cumsum") and ours.dtype.kind == "f"
        same = cp.allclose if rounds else cp.array_equal
        if ours.size != theirs.size or not same(ours, theirs.ravel()):
            raise RuntimeError(f"{who} gave a wrong result")


def measure(job: Job, woodlot: Woodlot, cub: Cub) -> dict[str, float]:
    """Return each contender's milliseconds. "copy" moves as many bytes as the job must."""
    a, b = operands(job)
    right = expected(job, a, b)
    contenders = {"woodlot": woodlot.prepare(job, a, b), **peers(job, a, b)}
    cp.cuda.Device().synchronize()
    contenders["woodlot"]()
    check(job, "woodlot", [woodlot.result(n, x.dtype) for n, x in enumerate(right)], right)
    if PROFILES:
        print(f"{job}, first run:", file=sys.stderr)
        woodlot.library.report_profile()
        return {}
    if job.peer == "CUB":
        contenders["CUB"] = by_cub = cub.prepare(job, a, b)
        check(job, "CUB", by_cub(), right)
    times = {name: milliseconds(work) for name, work in contenders.items()}
    if job.peer == "copy":
        copy, moved = cp.empty_like(a), a.nbytes + b.nbytes + right[0].nbytes
        both_ways = milliseconds(lambda: copy.data.copy_from_device(a.data, a.nbytes))
        times["copy"] = both_ways * moved / (2 * a.nbytes)
    return times


def row(job: Job, times: dict[str, float]) -> str:
    """Return a line of the table."""
    cells = "".join(f"{times[name]:9.3f}" if name in times else f"{'-':>9}" for name in COLUMNS)
    ratio = times[job.peer] / times["woodlot"]
    verdict = "" if job.target is None else f" {job.target:g}{' MISSED' * (ratio < job.target)}"
    return f"{job!s:38}{cells}{ratio:7.2f} x {job.peer:7}{verdict}"


def main() -> int:
    """Run the chosen jobs, and return 1 if any failed."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.arrays", description=__doc__)
    parser.add_argument("library", type=Path, help="libtimed.so, an example of woodlot-array")
    parser.add_argument("--quick", action="store_true", help="fewer sizes and distributions")
    parser.add_argument(
        "--only", nargs="+", default=[""], help="jobs with any of these in their name"
    )
    options = parser.parse_args()
    chosen = [job for job in jobs(quick=options.quick) if any(s in str(job) for s in options.only)]
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        cub, woodlot = Cub([] if PROFILES else chosen, Path(folder)), Woodlot(options.library)
        cub.wait()
        print(f"{'ms':38}{''.join(f'{name:>9}' for name in COLUMNS)}  speed, target")
        for job in chosen:
            try:
                if times := measure(job, woodlot, cub):
                    print(row(job, times), flush=True)
            except RuntimeError as error:
                print(f"{job!s:38} FAILED: {error}", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
