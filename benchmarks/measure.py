"""Times one contender on one workload."""

import hashlib
import os
import pickle
import re
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from . import floor
from .cases import MODELS
from .contenders import contender_named
from .energy.counter import joules_of
from .results import PARTS, Job, Result, write_json

#: Repeats stop once they would take longer than this in all.
FIT_SECONDS, PREDICT_SECONDS = 6.0, 2.0
#: Fits go on for twenty steps of the energy counter.
ENERGY_SECONDS = 2.0
ONE_ROW_REPEATS = 200
QUICK_TREES = 10


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def repeated(run: Callable[[], float], most: int, budget: float, least: float = 0) -> list[float]:
    """Time `run` up to `most` times within `budget` seconds, but for `least` seconds."""
    times = [run()]
    while sum(times) < least or (len(times) < most and sum(times) + times[-1] < budget):
        times.append(run())
    return times


def resident_bytes(kind: str) -> int | None:
    """The process's memory now (VmRSS) or at its peak (VmHWM), where the system tells."""
    status = Path("/proc/self/status")
    found = status.exists() and re.search(rf"{kind}:\s*(\d+) kB", status.read_text())
    return int(found[1]) * 1024 if found else None


class ByteCounter:
    """A file that keeps only its length."""

    length = 0

    def write(self, data: Any) -> None:
        self.length += memoryview(data).nbytes


def steps(job: Job, result: Result) -> Iterator[None]:
    """Fill in `result`, yielding whenever there is more in it."""
    contender, kind = contender_named(job.contender), MODELS[job.model]
    if job.quick:
        kind = replace(kind, trees=min(kind.trees, QUICK_TREES))
    x, y, test_x, test_y = (np.load(Path(job.folder, f"{part}.npy")) for part in PARTS)
    result.shape, result.trees = list(x.shape), kind.trees
    random = np.random.default_rng(0)
    weights = {"sample_weight": random.uniform(0.5, 1.5, len(y))} if kind.weighted else {}
    for cells in (x, test_x) if kind.missing else ():
        cells[random.random(cells.shape, np.float32) < kind.missing] = np.nan
    result.data_checksum = zlib.crc32(y.data, zlib.crc32(x.data))
    classifies = y.dtype.kind == "i"
    new_model = partial(contender.estimator, kind, classifies)
    model = new_model()

    def fit() -> float:
        # Freeing the last model is no part of a fit's time.
        nonlocal model
        model = new_model()
        return timed(lambda: model.fit(x, y, **weights))

    def fits(most: int, least_metered: float) -> list[float]:
        if "joules" not in job.measures:
            return repeated(fit, most, FIT_SECONDS)
        times, joules = joules_of(lambda: repeated(fit, most, FIT_SECONDS, least_metered))
        result.joules = joules / len(times)
        return times

    before = resident_bytes("VmRSS")
    contender.warm_up(new_model(), x, y)
    [first] = fits(1, 0) if contender.starts_warm else [fit()]
    result.first_fit_seconds, result.device_bytes = first, contender.peak_device_bytes()
    peak = resident_bytes("VmHWM")
    result.host_bytes = peak - before if peak and before else None
    yield
    if job.first_fit_only:
        return

    contender.describe(model, result)
    first_fingerprint = result.fingerprint
    once_is_enough = contender.starts_warm and 2 * first > FIT_SECONDS
    result.fit_seconds = [first] if once_is_enough else fits(job.repeats, ENERGY_SECONDS)
    yield
    result.score = float(
        (accuracy_score if classifies else r2_score)(test_y, model.predict(test_x))
    )
    predict = model.predict_proba if classifies else model.predict
    result.prediction_digest = hashlib.sha256(predict(test_x).tobytes()).hexdigest()
    contender.describe(model, result)
    if result.fingerprint != first_fingerprint:
        result.failure = "the first fit and the last gave different models"
    yield

    if "predict" in job.measures:
        batch, one = (partial(timed, partial(predict, rows)) for rows in (test_x, test_x[:1]))
        result.batch_seconds = repeated(batch, job.repeats, PREDICT_SECONDS)
        result.one_row_seconds = repeated(one, ONE_ROW_REPEATS, PREDICT_SECONDS / 4)
        yield
    if "size" in job.measures:
        result.nodes, result.memory_bytes = contender.size(model)
        file = ByteCounter()
        pickle.dump(model, file, protocol=5)
        result.disk_bytes = file.length
        yield
    if "floor" in job.measures:
        result.traffic = floor.traffic(model, x, y, job.quick)
        yield


def measure(job: Job, answer: Path, environment: dict[str, str]) -> None:
    """One process's work. `answer` is written after each step: a crash loses only the rest."""
    os.environ.update(environment)
    result = Result(job.workload, job.model, job.contender)
    try:
        for _ in steps(job, result):
            write_json(answer, asdict(result))
    except Exception as error:
        result.failure = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        write_json(answer, asdict(result))
        raise
