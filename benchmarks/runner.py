"""Runs each job in a process of its own, so that no contender can disturb or stop another."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from .results import GPU, Job, Result, write_json


def run(job: Job, timeout: float) -> Result:
    """Measure `job`. What goes wrong is recorded in the result, not raised."""
    if job.contender != GPU or "start-up" not in job.measures:
        return _in_process(job, timeout, {})
    with tempfile.TemporaryDirectory() as cache:
        cold = _in_process(replace(job, first_fit_only=True), timeout, {"WOODLOT_CACHE": cache})
        if cold.failed:
            return cold
        result = _in_process(job, timeout, {"WOODLOT_CACHE": cache})
    return replace(result, cold_fit_seconds=cold.first_fit_seconds)


def _in_process(job: Job, timeout: float, environment: dict[str, str]) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        request, answer = Path(folder, "job.json"), Path(folder, "result.json")
        write_json(request, asdict(job))
        write_json(answer, asdict(Result(job.workload, job.model, job.contender)))
        failure = None
        try:
            subprocess.run(
                [sys.executable, "-m", f"{__package__}.measure", request, answer],
                env=os.environ | environment,
                timeout=timeout,
                capture_output=True,
                errors="replace",
                check=True,
            )
        except subprocess.TimeoutExpired:
            failure = f"stopped after {timeout:g} s"
        except subprocess.CalledProcessError as error:
            last_lines = error.stderr.strip().splitlines()[-12:]
            print(*last_lines, sep="\n", file=sys.stderr)
            failure = f"exit status {error.returncode} {''.join(last_lines[-1:])[:160]}"
        result = Result(**json.loads(answer.read_text()))
    if failure:
        result.failed.append(failure)
    return result
