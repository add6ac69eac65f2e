"""What the parts share."""

import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

T = TypeVar("T")

FOREST_GRID = {
    "max_depth": [8, 16, None],
    "min_samples_leaf": [1, 5, 20],
    "n_estimators": [50, 100],
}
EXPLAINED_ROWS = 1000


def timed(work: Callable[..., T], *arguments: Any, **options: Any) -> tuple[T, float]:
    """The result and the seconds."""
    start = time.perf_counter()
    result = work(*arguments, **options)
    return result, time.perf_counter() - start


def peer(name: str, is_wanted: bool) -> Any:
    """The module, or `None` if it is not wanted or not installed."""
    if is_wanted and find_spec(name) is None:
        print(f"({name} is not installed)")
    return import_module(name) if is_wanted and find_spec(name) else None
