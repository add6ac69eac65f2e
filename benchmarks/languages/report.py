"""Results as Markdown tables, with a column for each language."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import median

from benchmarks.markdown import print_header, print_row, rounded, rounded_median

from .programs import LANGUAGES, ONE_LAUNCH, Program
from .results import Host, Point


def print_tables(programs: Sequence[Program], hosts: list[Host]) -> None:
    """Print every figure. A cell that was not measured is empty."""
    names = list(dict.fromkeys(LANGUAGES[host.language][0] for host in hosts))

    def table(title: str, *columns: str) -> None:
        print(f"\n### {title}\n")
        print_header((*columns, *names))

    def row(program: str, labels: list[str], cell: Callable[[Host], str]) -> None:
        print_row([*labels, *(cell(host) for host in hosts if host.program == program)])

    def row_at(program: str, size: int, labels: list[str], cell: Callable[[Point], str]) -> None:
        row(program, labels, lambda host: cell(point) if (point := host.at(size)) else "")

    table("Seconds to the first result: warm (cold, or nvcc's build)", "Program")
    for program in programs:
        row(program.name, [program.name], _start_up)
    table("Cost of a launch", "Unit")
    row_at(*ONE_LAUNCH, ["µs"], _microseconds)
    row_at(*ONE_LAUNCH, ["mJ"], _energy)
    table("Microseconds a pass", "Program", "Size")
    for program in programs:
        for size in program.sizes:
            row_at(program.name, size, [program.name, f"{size:,}"], _microseconds)
    table("Millijoules a pass", "Program", "Size")
    for program in programs:
        for size in program.metered:
            row_at(program.name, size, [program.name, f"{size:,}"], _energy)
    table("Lines of host code", "Program")
    for program in programs:
        row(program.name, [program.name], lambda host: str(host.lines or ""))


def print_verdict(hosts: list[Host]) -> None:
    """Print each failure once, or else that the answers agree."""
    failures = defaultdict(list)
    for host in hosts:
        for reason in dict.fromkeys(host.failed):
            failures[LANGUAGES[host.language][0], reason].append(host.program)
    print()
    for (language, reason), programs in failures.items():
        print(f"FAILED: {language} ({', '.join(programs)}): {reason}")
    if not failures and len({host.language for host in hosts}) > 1:
        print("The languages' answers agree at every size.")


def _start_up(host: Host) -> str:
    first = median(host.cold_seconds) if host.cold_seconds else host.build_seconds
    warm = f"{median(host.warm_seconds):.2f}" if host.warm_seconds else ""
    return warm if first is None else f"{warm} ({first:.2f})"


def _microseconds(point: Point) -> str:
    return rounded_median(point.seconds, 1e6)


def _energy(point: Point) -> str:
    if point.joules is None or point.watts is None:
        return ""
    return f"{rounded(1e3 * point.joules)} at {point.watts:.0f} W"
