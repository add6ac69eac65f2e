"""The tasks that run on a worker."""

import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from distributed import get_worker

from woodlot import _core, _dlpack
from woodlot._features import Sparse, packed
from woodlot._forests import Forest
from woodlot._targets import Floats
from woodlot._training import Grown, Placement, Problem, Training
from woodlot.dask._pairing import unpack

Warned: TypeAlias = list[tuple[type[Warning], str]]
"""Warnings that belong on the client."""
Source: TypeAlias = tuple[Training, Warned]

# A fit takes all of a worker's threads, so only one runs at a time. Workers may share a process.
_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


@contextmanager
def _noting_warnings() -> Iterator[Warned]:
    warned: Warned = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield warned
    warned.extend((each.category, str(each.message)) for each in caught)


def prepare(
    forest: Forest, X: Any, y: Any, sample_weight: Any, earlier: _core.Encodings | None
) -> Training:
    """Checks and encodes the data as `fit` does, into host memory."""
    X = X if _dlpack.gpu_of(X) is None else _dlpack.on_host(X)
    training = forest._read(X, y, sample_weight, earlier)
    # A plain array is sent from where it lies, but a memory map would be copied first.
    x = np.asarray(training.x) if isinstance(training.x, np.ndarray) else training.x
    return replace(training, x=x)


def read(
    forest: Forest, X: Any, y: Any, sample_weight: Any, earlier: _core.Encodings | None
) -> Source:
    """`prepare`, for a worker."""
    X, y, sample_weight = unpack(X, y, sample_weight)
    with _noting_warnings() as warned:
        training = prepare(forest, X, y, sample_weight, earlier)
    return training, warned


def problem_of(source: Source) -> tuple[Problem, Warned]:
    """What the client needs of data that it does not hold."""
    return source[0].problem, source[1]


def hold(source: Source) -> Training:
    """This worker's own reference to the data. Dask drops spare copies of `source`, but not this.

    Arrays can come off the network unaligned.
    """

    def aligned(array: Any) -> Any:
        return None if array is None else packed(array, array.dtype)

    x, problem = source[0].x, source[0].problem
    if isinstance(x, Sparse):
        x = Sparse(x.shape, x.by_rows, aligned(x.offsets), aligned(x.indices), aligned(x.values))
    target = replace(problem.target, y=aligned(problem.target.y))
    return Training(replace(problem, target=target, weights=aligned(problem.weights)), x)


@contextmanager
def _exclusively(placement: Placement) -> Iterator[Placement]:
    worker = get_worker()
    with _locks[worker.address]:
        yield placement._replace(threads=placement.threads or worker.state.nthreads)


def _while_wanted() -> Callable[..., None]:
    """A progress function that stops this task's work once the task is cancelled."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def check(*_: object) -> None:
        if task.state == "cancelled":
            raise CancelledError

    return check


def grow(training: Training, params: str, placement: Placement) -> tuple[Grown, float, Warned]:
    """Some trees, and the seconds that they took."""
    with _exclusively(placement) as own, _noting_warnings() as warned:
        start = time.perf_counter()
        grown = training.grow(params, own, _while_wanted())
    return grown, time.perf_counter() - start, warned


def out_of_bag(training: Training, model: _core.Model, placement: Placement) -> Floats:
    """The whole forest's out-of-bag estimates."""
    with _exclusively(placement) as own:
        return training.out_of_bag(model, own)


def has_grown(training: Training, model: _core.Model, placement: Placement) -> bool:
    """Whether the trees of `model` were grown on this data."""
    with _exclusively(placement) as own:
        return training.has_grown(model, own)
