"""Runs programs, with and without woodlot, within one budget of time."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Finding:
    """A figure beside its target."""

    what: str
    found: str
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        verdict = f"target {self.target}: {'met' if self.met else 'MISSED'}" if self.target else ""
        return f"{self.what:34}{self.found:44}  {verdict}".rstrip()


@dataclass(frozen=True)
class Recording:
    """What a program printed under `woodlot energy`, and the file that was saved."""

    output: str
    saved: Any

    @property
    def report(self) -> Any:
        return self.saved["report"]

    @property
    def joules(self) -> float:
        return float(self.report["joules"]["value"])

    def kernels(self) -> list[Any]:
        """Return each kernel's row, whether or not it is in a group."""
        rows = [each for row in self.report["rows"] for each in row.get("members", [row])]
        return [row for row in rows if row["kind"] == "kernel"]

    def kernel(self, name: str) -> Any:
        return next(row for row in self.kernels() if row["name"] == name)

    @property
    def step_joules(self) -> float:
        return float(self.report["gpus"][0]["step"]["joules"]["value"])

    @property
    def split(self) -> Any:
        """The largest group that replay has split."""
        return max(self.report["gpus"][0]["replay"]["groups"], key=lambda group: group["joules"])

    def refusal(self, name: str) -> str | None:
        """Return why a kernel was not repeated, unless it was."""
        run = self.saved["run"]
        place = run["names"]["operations"].index({"kernel": name})
        replays = run["machines"][0]["gpus"][0]["activity"].get("replays", {}).get(str(place))
        return replays[0]["outcome"].get("refused") if replays else "it was not chosen"

    def calls(self, name: str) -> int:
        return sum(row["calls"] for row in self.kernels() if row["name"] == name)


def python(program: str, *arguments: object) -> list[object]:
    """Return the command for one of this package's programs."""
    return [sys.executable, "-m", f"benchmarks.energy.programs.{program}", *arguments]


class Bench:
    """Only its children use the GPU: a context here would count as another user."""

    def __init__(self, scratch: Path, kept: Path, seconds: float) -> None:
        self.scratch, self.kept, self._deadline = scratch, kept, time.monotonic() + seconds
        kept.mkdir(parents=True, exist_ok=True)

    def built(self, name: str) -> Path:
        """Return one of the CUDA C++ programs, which is built on first use."""
        program, source = self.scratch / name, Path(__file__).parent / f"programs/{name}.cu"
        if not program.exists():
            self.run("nvcc", "nvcc", "-O3", "-arch=native", "-o", program, source)
        return program

    @property
    def kernels(self) -> Path:
        return self.built("kernels")

    def run(self, name: str, *command: object) -> str:
        """Return the command's stdout. Its stderr is kept in NAME.txt."""
        left, log = self._deadline - time.monotonic(), self.kept / f"{name}.txt"
        if left < 1:
            raise TimeoutError("the time is up; see --seconds")
        # Unlike Python's own, this limit ends the command's children too.
        words = ["timeout", "--kill-after=2", f"{left:.1f}", *map(str, command)]
        with log.open("w") as errors:
            done = subprocess.run(
                words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True
            )
        if done.returncode != 0:
            end = log.read_text(errors="replace")[-1500:]
            raise RuntimeError(f"{name} ended with status {done.returncode}\n{end}")
        return done.stdout

    def record(self, name: str, *command: object, replay: bool = False) -> Recording:
        """Run the command under `woodlot energy`."""
        path, flags = self.kept / f"{name}.json", ["--replay"] * replay
        output = self.run(name, "woodlot", "energy", *flags, "--json", path, "--", *command)
        return Recording(output, json.loads(path.read_text()))
