"""Fit and predict with woodlot and its peers, check the models, and report the figures."""

import argparse
import itertools
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from importlib.util import find_spec
from pathlib import Path

from . import report, runner, workloads
from .cases import CUML, GPU, LIGHTGBM, USUAL, XGBOOST, Case, in_order, matching
from .results import Job, Result, Run

MEASURES = ("fit", "predict", "size", "joules", "floor", "start-up")


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "patterns",
        nargs="*",
        metavar="WORKLOADS/MODELS/CONTENDERS",
        help="each part is names with commas between, or `all`; default: all that can run here",
    )
    add("--skip", nargs="+", default=[], metavar="PATTERN", help="cases to leave out")
    add("--list", action="store_true", help="print the chosen cases, and measure nothing")
    add("--measures", nargs="+", choices=MEASURES, default=MEASURES, help="default: all")
    add("--covertype", type=Path, metavar="PATH", help="UCI's covtype.data.gz")
    add("--flights", type=Path, metavar="PATH", help="flights.csv.zip of nycflights13")
    add("--fashion", type=Path, metavar="PATH", help="the folder of Fashion-MNIST's four .gz files")
    add("--cache", type=Path, metavar="FOLDER", help="keep the workloads here for later runs")
    add("--repeats", type=int, default=5, metavar="N", help="the most timed runs (default: 5)")
    add("--timeout", type=float, default=3600, metavar="SECONDS", help="for one case")
    add("--quick", action="store_true", help="10,000 rows and 10 trees: a trial, not a measurement")
    add("--json", type=Path, metavar="PATH", help="default: a new benchmark-results*.json")
    return parser


def choose(arguments: argparse.Namespace, sources: dict[str, Path | None]) -> list[Case]:
    cases = set().union(*map(matching, arguments.patterns or ["all"]))
    cases = cases.difference(*map(matching, arguments.skip))
    if not arguments.patterns and not arguments.list:
        lacking = {name: f"give its data with --{name}" for name in sources if not sources[name]}
        peers = (name for name in (CUML, XGBOOST, LIGHTGBM) if not find_spec(name))
        lacking |= dict.fromkeys(peers, "it is not installed")
        if not shutil.which("nvidia-smi"):
            lacking |= dict.fromkeys([GPU, CUML, XGBOOST], "there is no GPU")
        for name, reason in lacking.items():
            print(f"{name} is left out: {reason}", file=sys.stderr)
        cases = {case for case in cases if lacking.keys().isdisjoint(case)}
    return in_order(cases)


def measures_of(case: Case) -> set[str]:
    """What is taken besides the fit. More would only cost time."""
    forest, usual = case.model == "forest", case.workload in USUAL
    timed = (forest and usual) or "boosting" in case.model
    applies = {
        "predict": timed,
        "size": forest and usual,
        "joules": timed and case.contender in (GPU, CUML, XGBOOST),
        "floor": case.model in ("tree", "forest") and usual and case.contender == GPU,
        "start-up": case == ("wide28", "forest", GPU),
    }
    return {measure for measure in applies if applies[measure]}


def describe_machine() -> str:
    doctor = [sys.executable, "-m", "woodlot", "doctor"]
    found = subprocess.run(doctor, capture_output=True, text=True, check=False)
    return f"{platform.platform()}, {os.cpu_count()} cores\n{found.stdout}{found.stderr}".strip()


def measure_all(
    cases: list[Case], arguments: argparse.Namespace, sources: dict[str, Path | None], cache: Path
) -> Iterator[Result]:
    quick, repeats = arguments.quick, arguments.repeats
    # Every workload is ready before anything is timed. Each has a process, since some change how
    # many threads NumPy's BLAS has.
    with ProcessPoolExecutor(mp_context=runner.PROCESSES) as makers:
        folders = {
            name: makers.submit(workloads.cached, name, sources.get(name), quick, cache)
            for name in {case.workload for case in cases}
        }

    def measure(case: Case) -> Result:
        try:
            folder = str(folders[case.workload].result())
        except (OSError, ValueError, KeyError) as error:
            return Result(*case, failure=f"no data: {error}")
        measures = sorted(measures_of(case).intersection(arguments.measures))
        return runner.run(Job(*case, folder, quick, repeats, measures), arguments.timeout)

    yield from (measure(case) for case in cases if not case.takes_one_core())
    # These take minutes in all, so they run side by side, with nothing else and cores to spare.
    with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 2)) as pool:
        started = [pool.submit(measure, case) for case in cases if case.takes_one_core()]
        yield from (each.result() for each in as_completed(started))


def main() -> int:
    arguments = parser().parse_args()
    flights = arguments.flights or workloads.installed_flights()
    sources = {"covertype": arguments.covertype, "flights": flights, "fashion": arguments.fashion}
    try:
        cases = choose(arguments, sources)
    except ValueError as error:
        parser().error(str(error))
    if arguments.list:
        print(*map("/".join, cases), sep="\n")
        return 0

    if arguments.json is None:
        numbered = (f"benchmark-results-{number}.json" for number in itertools.count(2))
        names = map(Path, itertools.chain(["benchmark-results.json"], numbered))
        arguments.json = next(name for name in names if not name.exists())
        print(f"Saving to {arguments.json}", file=sys.stderr)
    run = Run(describe_machine(), arguments.quick)
    try:
        run.save(arguments.json)
    except OSError as error:
        sys.exit(f"cannot write {arguments.json}: {error.strerror}")
    report.print_start(run)
    with tempfile.TemporaryDirectory() as folder:
        for result in measure_all(cases, arguments, sources, arguments.cache or Path(folder)):
            run.results[result.case] = result
            run.save(arguments.json)
            report.print_result(result, run)
    return report.print_end(run)


if __name__ == "__main__":
    sys.exit(main())
