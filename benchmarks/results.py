"""What is measured, and what comes of it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from .cases import Case

#: The arrays in a job's folder.
PARTS = ("x", "y", "test_x", "test_y")


@dataclass
class Job:
    """What one process is to do."""

    workload: str
    model: str
    contender: str
    folder: str
    quick: bool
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
    #: Training rows and features.
    shape: list[int] = field(default_factory=list)
    trees: int | None = None
    #: The process's first fit of the workload, and the fits that count.
    first_fit_seconds: float | None = None
    fit_seconds: list[float] = field(default_factory=list)
    #: The first fit of a process whose kernel cache was empty.
    cold_fit_seconds: float | None = None
    #: Where each fit had a fresh process: what its import took.
    import_seconds: list[float] = field(default_factory=list)
    phase_seconds: dict[str, float] = field(default_factory=dict)
    joules: float | None = None
    #: For each way that bytes move in a GPU fit: how many, and a plain copy's bytes a second.
    traffic: dict[str, list[float]] = field(default_factory=dict)
    score: float | None = None
    host_bytes: int | None = None
    device_bytes: int | None = None
    nodes: int | None = None
    memory_bytes: int | None = None
    disk_bytes: int | None = None
    batch_seconds: list[float] = field(default_factory=list)
    one_row_seconds: list[float] = field(default_factory=list)
    #: Of the training data, so that a changed fingerprint can be traced to it or to the fit.
    data_checksum: int | None = None
    fingerprint: str | None = None
    prediction_digest: str | None = None
    failure: str | None = None

    @property
    def case(self) -> Case:
        return Case(self.workload, self.model, self.contender)

    @property
    def seconds(self) -> float | None:
        return median(self.fit_seconds) if self.fit_seconds else None


@dataclass
class Run:
    """The content of a file of results."""

    machine: str
    quick: bool
    results: dict[Case, Result] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        results = [asdict(result) for result in self.results.values()]
        write_json(path, {"machine": self.machine, "quick": self.quick, "results": results})

    @classmethod
    def merged(cls, paths: list[Path]) -> "Run":
        """The runs in these files as one. Of two results of a case, the later counts."""
        files = [json.loads(path.read_text()) for path in paths]
        if len({file["quick"] for file in files}) > 1:
            raise ValueError("a run with --quick cannot be merged with one without")
        results = [Result(**result) for file in files for result in file["results"]]
        machines = "\n\n".join(dict.fromkeys(file["machine"] for file in files))
        return cls(machines, files[0]["quick"], {result.case: result for result in results})


def write_text(path: Path, text: str) -> None:
    """Replace `path` in one step, so that a run that is stopped leaves a whole file."""
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=1) + "\n")
