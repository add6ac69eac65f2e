"""The bar that `verbose` draws."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_WIDTH = 30


class Bar:
    """The core calls it with the steps done, the steps in all, and a booster's validation loss."""

    def __init__(self, total: int, unit: str) -> None:
        self._total, self._unit, self._start = total, unit, time.monotonic()
        self._drawn, self._has_ended = -1, False

    def __call__(self, done: int, total: int, loss: float | None = None) -> None:
        if done != self._drawn:
            self._drawn, bar = done, "#" * (_WIDTH * done // total)
            seconds = time.monotonic() - self._start
            line = f"\r[{bar:.<{_WIDTH}}] {done}/{total} {self._unit}, {seconds:.1f} s"
            line += "" if loss is None else f", validation loss {loss:#.5g}"
            print(line, end="", file=sys.stderr, flush=True)

    def end(self, done: int | None = None, loss: float | None = None) -> None:
        """Draws the last line, once: for all the steps, unless fewer were `done`."""
        if not self._has_ended:
            self(self._total if done is None else done, self._total, loss)
        self._has_ended = True


@contextmanager
def progress_bar(total: int, shown: bool, unit: str = "trees") -> Iterator[Bar | None]:
    """A bar, if it is `shown`."""
    if not shown:
        yield None
        return
    try:
        yield (bar := Bar(total, unit))
        bar.end()
    finally:
        print(file=sys.stderr)
