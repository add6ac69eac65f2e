"""What is measured, and what comes of it."""

import json
from dataclasses import dataclass, field
from pathlib import Path

GPU = "woodlot-gpu"
CPU = "woodlot-cpu"
CUML = "cuml"
SKLEARN = "scikit-learn"

#: The arrays in a job's folder.
PARTS = ("x", "y", "test_x", "test_y")

#: The models that each contender has.
MODELS = ("tree", "forest", "extra-trees", "forest-skip-constant")
CONTENDERS = {GPU: MODELS, CPU: MODELS, CUML: MODELS[:2], SKLEARN: MODELS[:3]}


@dataclass
class Job:
    """What one process is to do."""

    workload: str
    model: str
    contender: str
    folder: str
    trees: int
    repeats: int
    measures: list[str]
    first_fit_only: bool = False


@dataclass
class Result:
    """One contender's figures for one model of one workload. None is "not measured"."""

    workload: str
    model: str
    contender: str
    version: str | None = None
    #: The process's first fit of the workload, and the fits that count as warm.
    first_fit_seconds: float | None = None
    warm_fit_seconds: list[float] = field(default_factory=list)
    #: The first fit of a process whose kernel cache was empty.
    cold_fit_seconds: float | None = None
    phase_seconds: dict[str, float] = field(default_factory=dict)
    score: float | None = None
    host_bytes: int | None = None
    device_bytes: int | None = None
    nodes: int | None = None
    memory_bytes: int | None = None
    disk_bytes: int | None = None
    batch_seconds: list[float] = field(default_factory=list)
    one_row_seconds: list[float] = field(default_factory=list)
    fingerprint: str | None = None
    prediction_digest: str | None = None
    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def write_json(path: Path, content: object) -> None:
    """Replace `path` in one step, so that a run that is stopped leaves a whole file."""
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(json.dumps(content, indent=1) + "\n")
    draft.replace(path)
