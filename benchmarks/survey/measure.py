"""Times one job with woodlot, and with each peer that can do it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import woodlot

from ..cases import CUML, HISTOGRAMS, LIGHTGBM, SKLEARN, XGBOOST, Model
from ..contenders import contender_named
from .jobs import Job
from .tables import Table, make_table

#: Work is run again until it has taken this long in all, and its least time counts.
LEAST_SECONDS = 0.3
MAX_RUNS = 10


@dataclass(frozen=True)
class Race:
    """The seconds of woodlot and of the fastest peer."""

    own: float
    peer: float
    peer_name: str

    @property
    def gain(self) -> float:
        return self.peer / self.own


def _least_seconds(work: Callable[[], Any]) -> float:
    times: list[float] = []
    while sum(times) < LEAST_SECONDS and len(times) < MAX_RUNS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _seconds(estimator: Any, table: Table) -> tuple[float, float]:
    """To fit, and to predict the same rows."""
    weights = {} if table.weights is None else {"sample_weight": table.weights}
    fit = _least_seconds(lambda: estimator.fit(table.x, table.y, **weights))
    return fit, _least_seconds(lambda: estimator.predict(table.x))


def _other_peers(job: Job, device: str) -> dict[str, Any]:
    """The installed libraries besides scikit-learn that can grow about the same model."""
    given, shape = dict(job.parameters), job.shape
    packages = {}
    if job.family == HISTOGRAMS and "min_samples_leaf" not in given:
        packages = {XGBOOST: "xgboost"} if device == "cuda" else {LIGHTGBM: "lightgbm"}
        given = {"max_leaf_nodes": 31} | given
    is_plain = shape.outputs == 1 and not (shape.filled or shape.missing or shape.weights)
    is_known = set(given) <= {"n_estimators", "max_depth", "min_samples_leaf", "max_features"}
    if job.family == "RandomForest" and device == "cuda" and is_plain and is_known:
        packages = {CUML: "cuml"}
    model = Model(job.family, given.get("max_iter", given.get("n_estimators", 1)), given)
    return {
        name: contender_named(name).estimator(model, shape.classes > 0)
        for name, package in packages.items()
        if find_spec(package)
    }


def measure(job: Job, device: str) -> tuple[Race, Race]:
    """The fit, and the prediction. Both libraries' forests use every core."""
    table, is_tree = make_table(job.shape, job.number), job.family.endswith("Tree")
    given = job.parameters | {"random_state": 0}
    if not is_tree and "Boosting" not in job.family:
        given["n_jobs"] = -1
    module = import_module("sklearn.tree" if is_tree else "sklearn.ensemble")
    peers = {SKLEARN: getattr(module, job.estimator)(**given), **_other_peers(job, device)}
    # The GPU takes neither of these, and `auto` gives them to the CPU.
    if job.shape.filled or given.get("criterion") == "absolute_error":
        device = "cpu"
    own = _seconds(getattr(woodlot, job.estimator)(**given, device=device), table)
    theirs = {name: _seconds(estimator, table) for name, estimator in peers.items()}
    fit, predict = (
        Race(own[step], *min((seconds[step], name) for name, seconds in theirs.items()))
        for step in range(2)
    )
    return fit, predict
