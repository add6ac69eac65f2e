"""Runs one program's hosts, compares their answers, and measures them."""

import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from statistics import median

from .process import Process
from .programs import Program
from .results import Host, HostError, Point


@dataclass
class Effort:
    """How much to measure."""

    batches: int = 5
    batch_seconds: float = 0.02
    meter_seconds: float = 1.0


def sweep(program: Program, hosts: list[Host], effort: Effort) -> None:
    """Give each host a point for each size. They prepare side by side, and are timed in turn."""
    with ExitStack() as stack:
        running = []
        for host in hosts:
            with _stopping(host):
                if host.command:
                    process = stack.enter_context(Process(host.command, program.sizes))
                    running.append((host, process))
        for size in program.sizes:
            for host, process in _alive(running):
                with _stopping(host):
                    host.points.append(Point(size, process.digest()))
            _time(running, effort)
            if size in program.metered:
                for host, process in _alive(running):
                    with _stopping(host):
                        _meter(host, process, effort)
            for _, process in running:
                process.move_on()


def compare(hosts: list[Host]) -> None:
    """Fail each host whose answer at some size is not that of an earlier language."""
    first: dict[int, tuple[Host, Point]] = {}
    for host in hosts:
        for point in host.points:
            other, theirs = first.setdefault(point.size, (host, point))
            if point.digest != theirs.digest:
                host.failed.append(f"at size {point.size} the answer is not {other.language}'s")


def start_up(host: Host, size: int) -> None:
    """Time a process up to its first answer: with an empty kernel cache, then with that cache."""
    # nvcc puts the kernels into the program, so it has no cache.
    runs = (
        [host.warm_seconds] if host.language == "cuda" else [host.cold_seconds, host.warm_seconds]
    )
    with tempfile.TemporaryDirectory() as cache, _stopping(host):
        for times in runs:
            if host.command:
                start = time.perf_counter()
                # Recent releases of NVRTC also keep what they compile in the driver's cache.
                with Process(
                    host.command, [size], WOODLOT_CACHE=cache, CUDA_CACHE_PATH=cache
                ) as process:
                    process.digest()
                    times.append(time.perf_counter() - start)


def _time(running: list[tuple[Host, Process]], effort: Effort) -> None:
    """Every host does the same passes, so that each simulation is timed in the same state."""

    def batch(passes: int) -> Iterator[tuple[Host, float]]:
        for host, process in _alive(running):
            with _stopping(host):
                yield host, process.seconds(passes)

    # Growing the batch also brings the GPU up to speed.
    passes = 1
    while (slowest := max((s for _, s in batch(passes)), default=math.inf)) < effort.batch_seconds:
        passes = math.ceil(passes * min(10, 1.2 * effort.batch_seconds / slowest))
    for _ in range(effort.batches):
        for host, seconds in batch(passes):
            host.points[-1].seconds.append(seconds / passes)


def _meter(host: Host, process: Process, effort: Effort) -> None:
    point = host.points[-1]
    batch = math.ceil(effort.meter_seconds / 10 / median(point.seconds))
    passes, seconds = 0, 0.0
    try:
        from woodlot import energy

        with energy.measure() as measured:
            while seconds < effort.meter_seconds:
                seconds += process.seconds(batch)
                passes += batch
    except (ImportError, RuntimeError) as error:
        host.failed.append(f"no joules: {error}")
        return
    if measured.joules is not None:
        point.joules, point.watts = measured.joules / passes, measured.watts


def _alive(running: list[tuple[Host, Process]]) -> list[tuple[Host, Process]]:
    return [(host, process) for host, process in running if host.command]


@contextmanager
def _stopping(host: Host) -> Iterator[None]:
    """Keep one host's failure from the others."""
    try:
        yield
    except HostError as error:
        host.stop(error)
