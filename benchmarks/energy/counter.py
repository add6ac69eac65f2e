"""The first GPU's energy counter, read with none of woodlot's code."""

import threading
import time
from collections.abc import Callable
from importlib import import_module
from typing import Self, TypeVar

import numpy as np

T = TypeVar("T")

# Longer than a step of the counter, so that one is seen before and after the work.
MARGIN = 0.25


def _reader() -> Callable[[], float]:
    """Return a function that reads the counter, in joules."""
    nvml = import_module("pynvml")
    nvml.nvmlInit()
    card = nvml.nvmlDeviceGetHandleByIndex(0)
    return lambda: float(nvml.nvmlDeviceGetTotalEnergyConsumption(card) / 1000)


def joules_of(work: Callable[[], T]) -> tuple[T, float]:
    """Return what `work` does, and the joules from the counter's step before it to the one after.

    Nothing is read while it runs, so it can be timed too. Up to one step of idling is included.
    """
    read = _reader()

    def next_step() -> float:
        last, deadline = read(), time.monotonic() + MARGIN
        while (now := read()) == last and time.monotonic() < deadline:
            time.sleep(0.002)
        return now

    before = next_step()
    outcome = work()
    return outcome, next_step() - before


class Counter:
    """Notes when the counter steps, while its `with` block lasts. Times are Unix seconds."""

    def __init__(self) -> None:
        self._joules = _reader()
        self._steps: list[tuple[float, float]] = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        time.sleep(MARGIN)
        return self

    def __exit__(self, *_: object) -> None:
        time.sleep(MARGIN)
        self._done.set()
        self._thread.join()

    def _read(self) -> tuple[float, float]:
        before = time.time()
        joules = self._joules()
        return (before + time.time()) / 2, joules

    def _watch(self) -> None:
        last = self._read()
        while not self._done.wait(0.015):
            now = self._read()
            if now[1] != last[1]:
                self._steps.append(((last[0] + now[0]) / 2, now[1]))
            last = now

    def joules(self, start: float, end: float) -> float:
        """Return the energy between two moments."""
        first, last = np.interp([start, end], *np.transpose(self._steps))
        return float(last - first)

    def watts(self, start: float, end: float) -> float:
        """Return a steady power, as the slope through all the steps between two moments."""
        times, joules = np.transpose([step for step in self._steps if start <= step[0] <= end])
        return float(np.polyfit(times - start, joules - joules[0], 1)[0])
