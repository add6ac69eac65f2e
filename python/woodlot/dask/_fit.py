"""A forest's own `fit`, with its trees grown on a cluster."""

import json
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import dask
from distributed import Client, get_client
from sklearn.base import clone

from woodlot import _core
from woodlot._boosting import Booster
from woodlot._features import check_size
from woodlot._forests import Forest
from woodlot._sklearn import check_parameters
from woodlot._targets import Floats
from woodlot._training import Grown, Placement, Problem, Progress, Training
from woodlot.dask import _tasks
from woodlot.dask._pairing import check_order, pack
from woodlot.dask._ranges import MAX_LOSSES, Ranges, too_many_losses
from woodlot.dask._workers import Lost, Scattered, Workers

F = TypeVar("F", bound=Forest)


def fit(
    estimator: F, X: Any, y: Any, sample_weight: Any = None, *, client: Client | None = None
) -> F:
    """Fits a forest on the cluster of `client`, or of the current one, and returns it.

    The model is the one that `estimator.fit` grows. Every worker must have room for all of `X`.
    """
    if isinstance(estimator, Booster):
        raise TypeError(
            "woodlot cannot boost across Dask workers, as each round needs the one before it; "
            f"call {type(estimator).__name__}.fit on one machine, with X.compute()"
        )
    if not isinstance(estimator, Forest):
        raise TypeError(
            f"woodlot.dask.fit takes one of woodlot's forests, not {type(estimator).__name__}; a "
            "single tree grows on one machine, with its own fit"
        )
    check_parameters(estimator)
    estimator._placement().options()
    check_size(X, estimator.n_estimators)
    client = client or get_client()
    local, earlier = None, estimator._earlier_encodings()
    if dask.is_dask_collection(X):
        # A worker joins and checks the partitions, and Dask does that again if it is lost.
        read = dask.delayed(_tasks.read)(clone(estimator), *pack(X, y, sample_weight), earlier)
        source = client.compute(read)
    else:
        is_lazy = dask.is_dask_collection(y) or dask.is_dask_collection(sample_weight)
        y, sample_weight = dask.compute(y, sample_weight, scheduler=client, traverse=False)
        if is_lazy:
            check_order(X, y, sample_weight)
        local = _tasks.prepare(estimator, X, y, sample_weight, earlier)
        source, problem = Scattered((local, [])), local.problem
    with Workers(client, source) as workers:
        if local is None:
            problem, warned = client.submit(_tasks.problem_of, source).result()
            _warn(warned)
        return estimator._learn(_Cluster(problem, workers, local))


def _warn(warned: _tasks.Warned) -> None:
    for category, message in dict.fromkeys(warned):
        warnings.warn(message, category, stacklevel=3)


@dataclass
class _Cluster:
    """The `Trainer` of data on a cluster."""

    problem: Problem
    workers: Workers
    local: Training | None
    """The data, if the client has it too."""

    def grow(self, params: str, placement: Placement, progress: Progress = None) -> Grown:
        whole = json.loads(params)
        first, count = whole["forest"]["first_tree"], whole["forest"]["trees"]
        ranges, size = Ranges(range(first, first + count)), _core.SizeEstimate(count)
        parts: dict[int, _core.Model] = {}
        devices: Counter[str] = Counter()
        warned: _tasks.Warned = []
        while devices.total() < count:
            idle = self.workers.idle()
            active = len(idle) + ranges.workers()
            for worker, threads in idle.items():
                if trees := ranges.take(worker, placement.threads or threads, active):
                    whole["forest"].update(first_tree=trees.start, trees=len(trees))
                    self.workers.start(worker, _tasks.grow, json.dumps(whole), placement)
            for worker, result in self.workers.collect():
                if isinstance(result, Lost):
                    ranges.lose(worker)
                    continue
                (part, device, _), seconds, its_warnings = result
                warned += its_warnings
                if trees := ranges.finish(worker, seconds, part.trees):
                    size.add(part)
                    parts[trees.start] = part
                    devices[device] += part.trees
            if progress is not None:
                progress(devices.total(), count, None)
        self.workers.cancel()
        _warn(warned)
        model = parts[first].with_trees_of([parts[start] for start in sorted(parts)])
        return model, devices.most_common(1)[0][0], []

    def out_of_bag(self, model: _core.Model, placement: Placement) -> Floats:
        if self.local is not None:
            return self.local.out_of_bag(model, placement)
        # Trees are added in order, so one worker takes them all.
        return self._on_one_worker(_tasks.out_of_bag, model, placement).copy()  # type: ignore[no-any-return]

    def has_grown(self, model: _core.Model, placement: Placement) -> bool:
        if self.local is not None:
            return self.local.has_grown(model, placement)
        return bool(self._on_one_worker(_tasks.has_grown, model, placement))

    def _on_one_worker(
        self, task: Callable[..., Any], model: _core.Model, placement: Placement
    ) -> Any:
        value = Scattered(model)
        for _ in range(MAX_LOSSES):
            while not (idle := self.workers.idle()):
                continue
            self.workers.start(next(iter(idle)), task, value, placement)
            while not (ended := list(self.workers.collect())):
                continue
            [(_, result)] = ended
            if not isinstance(result, Lost):
                return result
        raise too_many_losses()
