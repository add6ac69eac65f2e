"""A fit's data, checked and encoded, and the core's calls that read it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

from numpy.typing import NDArray

from woodlot import _core
from woodlot._features import Features, by_rows
from woodlot._targets import Floats, Target

Progress: TypeAlias = Callable[[int, int, float | None], object] | None
Grown: TypeAlias = tuple[_core.Model, str, list[tuple[str, float]]]
"""The model, the device that grew it, and where the seconds went."""
Rows: TypeAlias = tuple[Features, NDArray[Any], Floats | None]
"""Features, targets and weights, as the core takes them."""


class Extras(NamedTuple):
    """What the core may be given for a booster, besides the training rows."""

    validation: Rows | None = None
    earlier: _core.Model | None = None
    start: Floats | None = None
    after_round: Callable[[_core.Model], bool] | None = None
    """Gets the model so far, and returns whether to go on."""


class Placement(NamedTuple):
    """Where work runs. None of it changes a result."""

    device: str
    launch: str
    threads: int | None
    memory_limit: str | None

    def options(self, progress: Progress = None) -> _core.Options:
        """As the core takes it. `progress` is told what a `Bar` is."""
        return _core.Options(*self, progress)


@dataclass
class Problem:
    """All that an estimator must know of its training data, apart from the cells of X."""

    features: int
    names: Any
    encodings: _core.Encodings | None
    target: Target
    weights: Floats | None
    missing_left: list[int]
    """The features whose missing values go left at every split."""
    categorical: list[int]
    """The features that get subset splits."""
    has_given_weights: bool = False
    """Whether a booster got `sample_weight`, and not only weights for its classes."""

    def described(self, model: _core.Model) -> _core.Model:
        """`model`, with what it must keep of the table's columns."""
        # A target that was computed from a feature may still have that feature's name.
        is_feature = self.names is not None and not set(self.names).isdisjoint(self.target.names)
        return model.with_columns(self.encodings, [] if is_feature else self.target.names)


class Trainer(Protocol):
    """Holds the training data, here or on a cluster."""

    problem: Problem

    def grow(self, params: str, placement: Placement, progress: Progress = None) -> Grown:
        """Grows the trees that the core's `params` describe."""

    def out_of_bag(self, model: _core.Model, placement: Placement) -> Floats:
        """For each row, the mean of the trees that did not draw it; NaN if all did."""

    def has_grown(self, model: _core.Model, placement: Placement) -> bool:
        """Whether the trees of `model` were grown on these rows, in this order."""


@dataclass
class Training:
    """The `Trainer` of data in this process."""

    problem: Problem
    x: Features

    def grow(self, params: str, placement: Placement, progress: Progress = None) -> Grown:
        options = placement.options(progress)
        return _core.fit(self.x, *self._truth(), params, self.problem.missing_left, options)

    def boost(self, params: str, extras: Extras, placement: Placement, progress: Progress) -> Grown:
        """Trains the booster that the core's `params` describe."""
        rows, options = (self.x, *self._truth()), placement.options(progress)
        return _core.boost(rows, params, extras, self.problem.missing_left, options)

    def out_of_bag(self, model: _core.Model, placement: Placement) -> Floats:
        return _core.predict_out_of_bag(model, *self.to_predict(), placement.options())

    def has_grown(self, model: _core.Model, placement: Placement) -> bool:
        return _core.was_grown_on(model, *self.to_predict(), placement.options())

    def to_predict(self) -> Rows:
        """The rows, as a prediction takes them."""
        return by_rows(self.x), *self._truth()

    def _truth(self) -> tuple[NDArray[Any], Floats | None]:
        return self.problem.target.y, self.problem.weights
