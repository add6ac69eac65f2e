"""Times one contender on one workload, in a process of its own.

    python -m benchmarks.measure JOB.json RESULT.json

The result's file is written again after each step, so that a crash loses only the rest.
"""

import hashlib
import json
import pickle
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from .contenders import contender_named
from .results import PARTS, Job, Result, write_json

#: Repeats stop once they would take longer than this in all.
REPEAT_SECONDS = 6.0
ONE_ROW_REPEATS = 200


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def repeated(run: Callable[[], float], most: int) -> list[float]:
    times = [run()]
    while len(times) < most and sum(times) + times[-1] < REPEAT_SECONDS:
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
    contender = contender_named(job.contender)
    x, y, test_x, test_y = (np.load(Path(job.folder, f"{part}.npy")) for part in PARTS)
    classifies = y.dtype.kind == "i"
    new_model = partial(contender.estimator, job.model, classifies, job.trees)
    model = new_model()

    before = resident_bytes("VmRSS")
    contender.warm_up(new_model(), x, y)
    result.first_fit_seconds = first = timed(lambda: model.fit(x, y))
    result.device_bytes = contender.peak_device_bytes()
    peak = resident_bytes("VmHWM")
    result.host_bytes = peak - before if peak and before else None
    yield
    if job.first_fit_only:
        return

    def fit_again() -> float:
        # Freeing the last model is no part of a fit.
        nonlocal model
        model = new_model()
        return timed(lambda: model.fit(x, y))

    once_is_enough = contender.starts_warm and 2 * first > REPEAT_SECONDS
    result.warm_fit_seconds = [first] if once_is_enough else repeated(fit_again, job.repeats)
    yield
    result.score = float(
        (accuracy_score if classifies else r2_score)(test_y, model.predict(test_x))
    )
    predict = model.predict_proba if classifies else model.predict
    result.prediction_digest = hashlib.sha256(predict(test_x).tobytes()).hexdigest()
    contender.describe(model, result)
    yield

    if "predict" in job.measures:
        result.batch_seconds = repeated(partial(timed, lambda: predict(test_x)), job.repeats)
        row = test_x[:1]
        result.one_row_seconds = repeated(partial(timed, lambda: predict(row)), ONE_ROW_REPEATS)
        yield
    if "size" in job.measures:
        result.nodes, result.memory_bytes = contender.size(model)
        file = ByteCounter()
        pickle.dump(model, file, protocol=5)
        result.disk_bytes = file.length
        yield


def main() -> None:
    job = Job(**json.loads(Path(sys.argv[1]).read_text()))
    result = Result(job.workload, job.model, job.contender)
    for _ in steps(job, result):
        write_json(Path(sys.argv[2]), asdict(result))


if __name__ == "__main__":
    main()
