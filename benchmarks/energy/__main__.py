"""Checks woodlot's energy figures on a machine with one GPU, and prints each beside its target."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.energy import attribution, replay, savings, tracing
from benchmarks.energy.bench import Bench

CHECKS = {
    "total": attribution.total,
    "steady": attribution.steady,
    "cupy": tracing.cupy,
    "torch": tracing.torch,
    "overhead": tracing.overhead,
    "tune": savings.tune,
    "forest": savings.forest,
    "bursts": attribution.bursts,
    "truth": replay.truth,
    "results": replay.results,
    "weights": replay.weights,
    "loop": replay.loop,
}


def main() -> int:
    """Run the chosen checks, and return 1 unless all met their targets."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.energy", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=CHECKS,
        default=list(CHECKS),
        metavar="CHECK",
        help=f"any of: {', '.join(CHECKS)}",
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs' JSON and reports")
    parser.add_argument("--seconds", type=float, default=420, help="stop after this long")
    options = parser.parse_args()
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.keep or Path(scratch), options.seconds)
        for name in options.only:
            start = time.monotonic()
            try:
                for finding in CHECKS[name](bench):
                    print(f"{name:10}{finding}", flush=True)
                    failed |= not finding.met
            except Exception as error:
                print(f"{name:10}FAILED: {type(error).__name__}: {error}", flush=True)
                failed = True
            print(f"{name:10}took {time.monotonic() - start:.0f} s", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
