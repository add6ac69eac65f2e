"""Print the results in one or more files of `python -m benchmarks` as one report."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from .cases import GPU, in_order
from .chart import forests_svg
from .checks import verdicts
from .floor import WAYS, floor_seconds
from .markdown import print_header, print_row, rounded, rounded_median
from .results import Result, Run, write_text
from .targets import targets

CASE = ("Workload", "Model", "Contender")
SIZES = ("Host MiB", "GPU MiB", "B/node memory", "B/node disk")
COLUMNS = (*CASE, "Fit s", "Score", "Joules", *SIZES, "Batch ms", "One row ms", "Checks")
DETAIL_COLUMNS = (*CASE, "Import s", "First ever +s", "Later process +s", "Phases ms")
FLOOR_COLUMNS = (*CASE[:2], *map(str.title, WAYS), "Floor ms", "Fit over floor")
TARGET_COLUMNS = (*CASE, "Figure", "Found", "Target", "Met")


def print_start(run: Run) -> None:
    print(run.machine, end="\n\n")
    print_header(COLUMNS)


def print_result(result: Result, run: Run) -> None:
    checks = (words if holds else f"FAILED: {words}" for holds, words in verdicts(result, run))
    print_row(
        [
            *result.case,
            rounded_median(result.fit_seconds, 1),
            "" if result.score is None else f"{result.score:.4f}",
            _ratio(result.joules, 1),
            _ratio(result.host_bytes, 2**20),
            _ratio(result.device_bytes, 2**20),
            _ratio(result.memory_bytes, result.nodes),
            _ratio(result.disk_bytes, result.nodes),
            rounded_median(result.batch_seconds, 1e3),
            rounded_median(result.one_row_seconds, 1e3),
            "; ".join(checks),
        ]
    )


def print_end(run: Run) -> int:
    """Print the tables that follow the results, and return the exit status."""
    results = [run.results[case] for case in in_order(run.results)]
    _print_table(DETAIL_COLUMNS, _details(results))
    _print_table(FLOOR_COLUMNS, _floors(results))
    _print_table(TARGET_COLUMNS, _targets(run))
    return int(not all(holds for result in results for holds, _ in verdicts(result, run)))


def _print_table(columns: tuple[str, ...], rows: Iterable[list[str]]) -> None:
    for place, row in enumerate(rows):
        if place == 0:
            print()
            print_header(columns)
        print_row(row)


def _details(results: list[Result]) -> Iterator[list[str]]:
    """What starting costs, over the warm time, and woodlot's split by phase."""
    for result in results:
        if (warm := result.seconds) and (result.phase_seconds or result.import_seconds):
            later = result.first_fit_seconds if result.contender == GPU else None
            firsts = (f"{t - warm:.2f}" if t else "" for t in (result.cold_fit_seconds, later))
            phases = (f"{name} {rounded(1e3 * t)}" for name, t in result.phase_seconds.items())
            imported = rounded_median(result.import_seconds, 1)
            yield [*result.case, imported, *firsts, ", ".join(phases)]


def _floors(results: list[Result]) -> Iterator[list[str]]:
    for result in results:
        if result.traffic and result.seconds:
            ways = (map(_ratio, result.traffic[way], (1e9, 1e9)) for way in WAYS)
            floor = floor_seconds(result.traffic)
            figures = rounded(1e3 * floor), _ratio(result.seconds, floor)
            yield [*result.case[:2], *("{} GB at {} GB/s".format(*way) for way in ways), *figures]


def _targets(run: Run) -> Iterator[list[str]]:
    for case, what, found, least, most in targets(run):
        if found is not None:
            aim = f"at least {least:,g}" if least else f"at most {most:g}" if most else ""
            met = "met" if (least or found) <= found <= (most or found) else "MISSED"
            yield [*case, what, rounded(found), aim, aim and met]


def _ratio(amount: float | None, unit: float | None) -> str:
    return rounded(amount / unit) if amount is not None and unit else ""


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="a later file's case replaces the same")
    parser.add_argument("--svg", type=Path, metavar="PATH", help="also draw the forests' chart")
    return parser


def main() -> int:
    arguments = parser().parse_args()
    try:
        run = Run.merged(arguments.files)
        if arguments.svg:
            write_text(arguments.svg, forests_svg(run))
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    print_start(run)
    for case in in_order(run.results):
        print_result(run.results[case], run)
    return print_end(run)


if __name__ == "__main__":
    sys.exit(main())
