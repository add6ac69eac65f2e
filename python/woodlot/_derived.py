"""What the target adds to a frame's features. docs/tables.md has the rules."""

from dataclasses import replace
from typing import Any, NamedTuple

from woodlot import _core
from woodlot._features import Exact, of_cells
from woodlot._parameters import monotonic_signs
from woodlot._training import Training


class Purpose(NamedTuple):
    """The kind of fit that the features are for."""

    is_forest: bool
    joins: bool
    """Whether its trees join earlier ones, whose derived features they must have."""
    splitter: str
    categorical: list[int]
    monotonic: list[int]


def derive(
    estimator: Any,
    training: Training,
    splitter: str,
    monotonic_cst: Any,
    *,
    is_forest: bool,
    joins: bool = False,
) -> Training:
    """From one feature for each column of a frame, to those that the trees get."""
    problem, x = training.problem, training.x
    if problem.encodings is None:
        return training
    signs = monotonic_signs(monotonic_cst, problem)
    derived = _core.derive(
        (x.cells, x.remainders) if isinstance(x, Exact) else (x, None),  # type: ignore[arg-type]
        problem.encodings,
        problem.target.y,
        problem.weights,
        Purpose(is_forest, joins, splitter, problem.categorical, signs),
        estimator._options(),
    )
    if derived is None:
        return training
    x, encodings = of_cells(*derived[0]), derived[1]
    return Training(replace(problem, features=x.shape[1], encodings=encodings), x)
