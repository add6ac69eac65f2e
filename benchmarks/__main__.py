"""Fit and predict with woodlot, scikit-learn and cuML, check the models, and report the figures."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from . import report, runner, workloads
from .checks import check
from .results import CONTENDERS, CPU, CUML, GPU, MODELS, SKLEARN, Job, Result, write_json

MEASURES = ("fit", "predict", "size", "start-up")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "--workloads",
        nargs="+",
        choices=workloads.WORKLOADS,
        help=f"default: those of {', '.join(workloads.USUAL)} that have data",
    )
    add("--models", nargs="+", choices=MODELS, default=MODELS, help="default: all")
    add("--contenders", nargs="+", choices=CONTENDERS, help="default: all that can run here")
    add("--measures", nargs="+", choices=MEASURES, default=MEASURES, help="default: all")
    add("--covertype", type=Path, metavar="PATH", help="UCI's covtype.data.gz")
    add("--flights", type=Path, metavar="PATH", help="flights.csv.zip of nycflights13")
    add("--fashion", type=Path, metavar="PATH", help="the folder of Fashion-MNIST's four .gz files")
    add("--repeats", type=int, default=5, metavar="N", help="the most warm runs (default: 5)")
    add("--timeout", type=float, default=3600, metavar="SECONDS", help="for one contender")
    add("--quick", action="store_true", help="10,000 rows and 10 trees: a trial, not a measurement")
    add("--json", type=Path, default=Path("benchmark-results.json"), metavar="PATH")
    arguments = parser.parse_args()

    arguments.sources = {
        "covertype": arguments.covertype,
        "flights": arguments.flights or workloads.installed_flights(),
    }
    lacking = [name for name, path in arguments.sources.items() if path is None]
    arguments.sources["fashion"] = arguments.fashion
    if arguments.workloads is None:
        arguments.workloads = [name for name in workloads.USUAL if name not in lacking]
        for name in lacking:
            print(f"{name} is left out: give its data with --{name}", file=sys.stderr)
    if "wide28-10m" in arguments.workloads:  # Its figures are ratios to those of wide28.
        arguments.workloads.insert(0, "wide28")
    arguments.peers_were_named = arguments.contenders is not None
    if arguments.contenders is None:
        arguments.contenders = [CPU, SKLEARN]
        if shutil.which("nvidia-smi"):
            arguments.contenders += [GPU, CUML] if find_spec("cuml") else [GPU]
    return arguments


def describe_machine() -> str:
    doctor = [sys.executable, "-m", "woodlot", "doctor"]
    found = subprocess.run(doctor, capture_output=True, text=True, check=False)
    return f"{platform.platform()}, {os.cpu_count()} cores\n{found.stdout}{found.stderr}".strip()


def measure_all(arguments: argparse.Namespace, folder: Path) -> Iterator[Result]:
    """Yield results in the order that `check` needs: the GPU's, the CPU's, then the peers'."""
    trees, repeats = 10 if arguments.quick else 100, arguments.repeats
    single_threaded = []
    for workload in dict.fromkeys(arguments.workloads):
        rows = folder / workload
        try:
            workloads.prepare(workload, arguments.sources.get(workload), arguments.quick, rows)
        except (OSError, ValueError, KeyError) as error:
            yield Result(workload, "", "", failed=[f"no data: {error}"])
            continue
        with_peers = arguments.peers_were_named or workload not in workloads.OUTSIZE
        contenders = [name for name in arguments.contenders if with_peers or name in (GPU, CPU)]
        for model in arguments.models:
            for name, models in CONTENDERS.items():
                if name not in contenders or model not in models:
                    continue
                job = Job(workload, model, name, str(rows), trees, repeats, arguments.measures)
                if (name, model) == (SKLEARN, "tree"):
                    single_threaded.append(job)
                else:
                    yield runner.run(job, arguments.timeout)
    # These take one core each and minutes in all, so they run side by side, with nothing else.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(lambda job: runner.run(job, arguments.timeout), single_threaded)


def main() -> int:
    arguments = parse_arguments()
    machine = describe_machine()
    results: list[Result] = []

    def save() -> None:
        rows = [asdict(result) for result in results]
        write_json(arguments.json, {"machine": machine, "quick": arguments.quick, "results": rows})

    try:
        save()
    except OSError as error:
        sys.exit(f"cannot write {arguments.json}: {error.strerror}")
    print(machine, end="\n\n")
    report.print_header()
    with tempfile.TemporaryDirectory() as folder:
        for result in measure_all(arguments, Path(folder)):
            check(result, results, arguments.quick)
            results.append(result)
            save()
            report.print_result(result)
    report.print_details(results)
    report.print_scaling(results)
    if not results:
        sys.exit("none of these contenders has any of these models")
    return int(any(result.failed for result in results))


if __name__ == "__main__":
    sys.exit(main())
