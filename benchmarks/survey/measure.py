"""Times one job with woodlot, and with each peer that can do it."""

import multiprocessing
import time
import warnings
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


def _least_seconds(work: Callable[[], Any], least_runs: int) -> float:
    times: list[float] = []
    while len(times) < least_runs or (sum(times) < LEAST_SECONDS and len(times) < MAX_RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _seconds(estimator: Any, table: Table, on_gpu: bool) -> tuple[float, float]:
    """To fit, and to predict the same rows. A first run on a GPU may have to load its kernels."""
    weights = {} if table.weights is None else {"sample_weight": table.weights}
    fit = _least_seconds(lambda: estimator.fit(table.x, table.y, **weights), 1 + on_gpu)
    return fit, _least_seconds(lambda: estimator.predict(table.x), 1 + on_gpu)


def _other_peers(job: Job, device: str) -> dict[str, Any]:
    """The installed libraries besides scikit-learn that can grow about the same model."""
    given, shape = dict(job.parameters), job.shape
    packages = {}
    if job.family == HISTOGRAMS and "min_samples_leaf" not in given:
        packages = {LIGHTGBM: "lightgbm"} | ({} if device == "cpu" else {XGBOOST: "xgboost"})
        given = {"max_leaf_nodes": 31} | given
    is_plain = shape.outputs == 1 and not (shape.filled or shape.missing or shape.weights)
    is_known = set(given) <= {"n_estimators", "max_depth", "min_samples_leaf", "max_features"}
    if job.family == "RandomForest" and device != "cpu" and is_plain and is_known:
        packages = {CUML: "cuml"}
    model = Model(job.family, given.get("max_iter", given.get("n_estimators", 1)), given)
    return {
        name: contender_named(name).estimator(model, shape.classes > 0)
        for name, package in packages.items()
        if find_spec(package)
    }


def _parameters(job: Job) -> dict[str, Any]:
    """Both libraries' forests use every core."""
    is_forest = not job.family.endswith("Tree") and "Boosting" not in job.family
    return job.parameters | {"random_state": 0} | ({"n_jobs": -1} if is_forest else {})


def _time_peers(job: Job, device: str) -> dict[str, tuple[float, float]]:
    warnings.filterwarnings("ignore", category=UserWarning)
    table = make_table(job.shape, job.number)
    module = import_module("sklearn.tree" if job.family.endswith("Tree") else "sklearn.ensemble")
    peers = {SKLEARN: getattr(module, job.estimator)(**_parameters(job))}
    peers |= _other_peers(job, device)
    return {name: _seconds(peer, table, name in (CUML, XGBOOST)) for name, peer in peers.items()}


class Peers:
    """Times the peers in another process, which can be ended if one takes too long."""

    def __init__(self, most_seconds: float) -> None:
        self.most_seconds = most_seconds
        self.pool = multiprocessing.get_context("spawn").Pool(1)

    def seconds(self, job: Job, device: str) -> dict[str, tuple[float, float]] | None:
        try:
            return self.pool.apply_async(_time_peers, (job, device)).get(self.most_seconds)
        except multiprocessing.TimeoutError:
            self.pool.terminate()
            self.pool = multiprocessing.get_context("spawn").Pool(1)
            return None


def measure(job: Job, device: str, peers: Peers) -> tuple[Race, Race] | None:
    """The fit, and the prediction; or `None` if the peers took too long."""
    if (theirs := peers.seconds(job, device)) is None:
        return None
    # The GPU takes neither of these, and `auto` gives them to the CPU.
    if job.shape.filled or job.parameters.get("criterion") == "absolute_error":
        device = "cpu"
    estimator = getattr(woodlot, job.estimator)(**_parameters(job), device=device)
    own = _seconds(estimator, make_table(job.shape, job.number), device != "cpu")
    fit, predict = (
        Race(own[step], *min((seconds[step], name) for name, seconds in theirs.items()))
        for step in range(2)
    )
    return fit, predict
