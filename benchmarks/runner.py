"""Runs each job in a process of its own, so that no contender can disturb or stop another."""

import json
import multiprocessing
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from . import measure
from .cases import AUTO, SKLEARN
from .results import Job, Result, write_json

#: The forests of these modules are timed on iris as a first program meets them.
FRESH = {AUTO: "woodlot", SKLEARN: "sklearn.ensemble"}

# Each process is a fork of one that has only imported these, which saves it a second or two.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([measure.__name__, "sklearn.ensemble"])


def run(job: Job, timeout: float) -> Result:
    """Measure `job`. What goes wrong is recorded in the result, not raised."""
    if (job.workload, job.model) == ("iris", "forest") and job.contender in FRESH:
        return _in_fresh_processes(job, timeout)
    if "start-up" not in job.measures:
        return _in_process(job, timeout, {})
    with tempfile.TemporaryDirectory() as cache:
        cold = _in_process(replace(job, first_fit_only=True), timeout, {"WOODLOT_CACHE": cache})
        if cold.failure:
            return cold
        result = _in_process(job, timeout, {"WOODLOT_CACHE": cache})
    return replace(result, cold_fit_seconds=cold.first_fit_seconds)


def _in_process(job: Job, timeout: float, environment: dict[str, str]) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "result.json")
        write_json(answer, asdict(Result(job.workload, job.model, job.contender)))
        process = PROCESSES.Process(target=measure.measure, args=(job, answer, environment))
        process.start()
        process.join(timeout)
        status = process.exitcode
        process.kill()
        process.join()
        result = Result(**json.loads(answer.read_text()))
    if status != 0 and not result.failure:
        result.failure = f"exit status {status}" if status else f"stopped after {timeout:g} s"
    return result


def _in_fresh_processes(job: Job, timeout: float) -> Result:
    result = Result(job.workload, job.model, job.contender)
    command = [sys.executable, "-m", f"{__package__}.fresh", FRESH[job.contender], job.folder]
    try:
        for _ in range(job.repeats):
            output = subprocess.check_output(command, timeout=timeout)
            importing, fitting = map(float, output.split())
            result.import_seconds.append(importing)
            result.fit_seconds.append(fitting)
    except subprocess.SubprocessError as error:
        result.failure = str(error)
    return result
