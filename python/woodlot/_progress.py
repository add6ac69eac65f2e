"""The bar that `verbose` draws."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WIDTH = 30


@contextmanager
def progress_bar(trees: int, shown: bool) -> Iterator[Callable[[int, int], None] | None]:
    """Gives the core a function to call with the trees done so far, if the bar is `shown`."""
    start, drawn = time.monotonic(), -1

    def draw(done: int, total: int) -> None:
        nonlocal drawn
        if done != drawn:
            drawn, bar = done, "#" * (_WIDTH * done // total)
            seconds = time.monotonic() - start
            line = f"\r[{bar:.<{_WIDTH}}] {done}/{total} trees, {seconds:.1f} s"
            print(line, end="", file=sys.stderr, flush=True)

    if not shown:
        yield None
        return
    try:
        yield draw
        draw(trees, trees)
    finally:
        print(file=sys.stderr)
