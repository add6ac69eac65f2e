"""Times the work that follows a fit, beside other libraries.

python -m benchmarks.after steps job intervals --adult adult.csv
"""

import argparse
import warnings
from pathlib import Path

from . import intervals, job, steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=["steps", "job", "intervals"])
    parser.add_argument("--adult", type=Path, help="UCI's Adult as CSV with a header, for `job`")
    parser.add_argument("--rows", type=int, default=1_000_000, help="training rows, for `steps`")
    parser.add_argument("--no-peers", action="store_true", help="time woodlot alone")
    arguments = parser.parse_args()
    if "job" in arguments.parts and arguments.adult is None:
        parser.error("give the path of its data with --adult")
    warnings.filterwarnings("ignore", "values that were not seen in training")
    has_peers = not arguments.no_peers
    if "steps" in arguments.parts:
        steps.run(arguments.rows, has_peers)
    if "job" in arguments.parts:
        job.run(arguments.adult, has_peers)
    if "intervals" in arguments.parts:
        intervals.run(has_peers)


if __name__ == "__main__":
    main()
