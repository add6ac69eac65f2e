"""The joules that a stretch of a program costs, and the settings that cost fewest."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any

from woodlot import _core

__all__ = ["Measurement", "Outcome", "Tuning", "measure", "tune"]

# One more than the core takes, so that it refuses an endless list.
_MOST_VALUES = 10_001


class Measurement:
    """What a `with measure()` block cost. Its figures can be read once the block has ended."""

    def __init__(self) -> None:
        self._figures: dict[str, Any] | None = None
        self._words = "still running"

    def _read(self, name: str) -> Any:
        if self._figures is None:
            raise RuntimeError("a measurement can be read only after its `with` block")
        return self._figures[name]

    @property
    def seconds(self) -> float:
        """The block's length."""
        return float(self._read("seconds"))

    @property
    def joules(self) -> float | None:
        """The sum over the visible GPUs; None if `source` says that there is no figure."""
        return _joules(self._read("energy"))

    @property
    def watts(self) -> float | None:
        """The GPUs' mean power."""
        return None if self.joules is None else self.joules / self.seconds

    @property
    def source(self) -> str:
        """One of "counted", "integrated" (no counter), "too_short" and "not_measured"."""
        return str(self._read("energy")["source"])

    @property
    def gpu_joules(self) -> dict[str, float | None]:
        """Each visible GPU's joules, by UUID."""
        return {gpu["uuid"]: _joules(gpu["energy"]) for gpu in self._read("gpus")}

    @property
    def cpu_joules(self) -> float | None:
        """The sum over the CPU packages; None where RAPL cannot be read."""
        parts = [_joules(package["energy"]) for package in self._read("packages")]
        return sum(filter(None, parts)) if parts and None not in parts else None

    @property
    def throttled(self) -> bool:
        """Whether power or heat held a GPU's clock down."""
        return bool(self._read("throttled"))

    @property
    def shared(self) -> bool:
        """Whether another process held one of the GPUs, or one is split by MIG."""
        return bool(self._read("shared"))

    def __repr__(self) -> str:
        length = "" if self._figures is None else f", {self.seconds:.3f} s"
        return f"<Measurement: {self._words}{length}>"


def _joules(energy: Mapping[str, Any]) -> float | None:
    return energy.get("joules")


@contextmanager
def measure() -> Iterator[Measurement]:
    """Measures a block, from when the kernels queued before it end until its own do."""
    measurement, meter = Measurement(), _core.Meter()

    def stop() -> None:
        figures, measurement._words = meter.stop()
        measurement._figures = json.loads(figures)

    try:
        yield measurement
    except BaseException:
        # A fault on the GPU would come up again here, and hide the block's own error.
        with suppress(RuntimeError):
            stop()
        raise
    stop()


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What became of one setting. Figures are for one call, and None if it was not measured.

    A margin is how far the 95% interval reaches either way; one measurement gives none.
    """

    setting: dict[str, Any]
    seconds: float | None
    seconds_margin: float | None
    joules: float | None
    joules_margin: float | None
    measurements: int
    failure: str | None


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The result of `tune`. It prints as a table."""

    best: Outcome
    """The least energy within the allowed slowdown."""
    ties: list[Outcome]
    """The other allowed settings whose energy differs from the best's by no more than noise."""
    frontier: list[Outcome]
    """The settings that use less energy than every faster one, fastest first."""
    outcomes: list[Outcome]
    """Every setting, with the last name changing fastest."""
    _table: str = field(repr=False)

    def __str__(self) -> str:
        return self._table


def tune(
    run: Callable[..., object],
    space: Mapping[str, Iterable[Any]],
    *,
    max_slowdown: float | None = None,
    precision: float = 0.02,
    max_rounds: int = 20,
    max_time: float | None = None,
    min_time: float = 1.0,
    warm_up: bool = True,
) -> Tuning:
    """Calls `run(**setting)` for each combination of the values in `space`, in shuffled rounds.

    The options are those of `woodlot tune`, with shares as fractions and times in seconds. A
    setting for which `run` raises is reported and skipped. If all fail, the first error is raised.
    """
    values = {name: _listed(name, own) for name, own in space.items()}
    if max_rounds < 1:
        raise ValueError(f"max_rounds must be at least 1, not {max_rounds}")
    errors: list[Exception] = []

    def call(places: list[int]) -> None:
        try:
            run(**{name: values[name][at] for name, at in zip(values, places, strict=True)})
        except Exception as error:
            # A traceback keeps its frames' arrays, so only one is held.
            errors[:] = errors or [error]
            raise

    spelled = [(name, _spelled(own)) for name, own in values.items()]
    limits = (max_slowdown, precision, max_rounds, max_time, min_time, warm_up)
    text, table = _core.tune(call, spelled, limits)
    found = json.loads(text)
    if found["best"] is None:
        raise errors[0] if errors else RuntimeError(f"no setting was measured\n{table}")

    settings = (dict(zip(values, each, strict=True)) for each in product(*values.values()))
    outcomes = list(map(_outcome, settings, found["outcomes"]))
    return Tuning(
        best=outcomes[found["best"]],
        ties=[outcomes[place] for place in found["ties"]],
        frontier=[outcomes[place] for place in found["frontier"]],
        outcomes=outcomes,
        _table=table,
    )


def _listed(name: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"{name} needs a list of values, such as [{values!r}]")
    return list(islice(values, _MOST_VALUES))


def _spelled(values: list[Any]) -> list[str]:
    """The values as the table shows them. Different objects that print alike get numbers."""
    texts = [str(value) for value in values]
    if len(set(texts)) == len({id(value) for value in values}):
        return texts
    return [f"{text} (#{place})" for place, text in enumerate(texts, 1)]


def _outcome(setting: dict[str, Any], found: Mapping[str, Any]) -> Outcome:
    seconds, joules = found["seconds"] or {}, found["joules"] or {}
    return Outcome(
        setting=setting,
        seconds=seconds.get("mean"),
        seconds_margin=seconds.get("margin"),
        joules=joules.get("mean"),
        joules_margin=joules.get("margin"),
        measurements=found["measurements"],
        failure=found["failure"],
    )
