"""Keeps each row of a Dask frame with its own target and weight.

Rows are paired by position. But Dask sorts a frame by its index when it takes it from pandas, and
may give the rows of a shuffle in another order each time that it computes them.
"""

from typing import Any, NamedTuple

_PREFIX = "__woodlot_"


class Packed(NamedTuple):
    """Stands for a series or a frame that travels among the columns of X."""

    columns: list[str]
    names: list[Any]
    is_series: bool


def pack(X: Any, *others: Any) -> tuple[Any, ...]:
    """Moves those of `others` that come from the same partitions as `X` into it."""
    results = []
    for number, other in enumerate(others):
        if _shares_partitions(X, other):
            parts = [other] if other.ndim == 1 else [other[name] for name in other.columns]
            columns = [f"{_PREFIX}{number}_{place}" for place in range(len(parts))]
            X = X.assign(**dict(zip(columns, parts, strict=True)))
            other = Packed(columns, [part.name for part in parts], other.ndim == 1)
        results.append(other)
    return X, *results


def unpack(X: Any, *others: Any) -> tuple[Any, ...]:
    """Undoes `pack`, once all is computed, and checks the order of what was not packed."""
    results = []
    for other in others:
        if isinstance(other, Packed):
            taken, X = (
                X[list(other.columns)].set_axis(other.names, axis=1),
                X.drop(columns=other.columns),
            )
            other = taken.iloc[:, 0] if other.is_series else taken
        results.append(other)
    check_order(X, *results)
    return X, *results


def check_order(X: Any, y: Any, sample_weight: Any) -> None:
    """Refuses a target or weights whose index shows the rows of `X` in another order."""
    for name, other in ("y", y), ("sample_weight", sample_weight):
        if not (hasattr(X, "iloc") and hasattr(other, "iloc")) or X.index.equals(other.index):
            continue
        if len(X) == len(other) and X.index.sort_values().equals(other.index.sort_values()):
            raise ValueError(
                f"{name} has the rows of X in another order, to judge by its index; take both from "
                "one Dask frame, or pass sort=False to dask.dataframe.from_pandas"
            )


def _shares_partitions(X: Any, other: Any) -> bool:
    if not (hasattr(X, "divisions") and hasattr(other, "divisions") and X.ndim == 2):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return bool(are_co_aligned(X.expr, other.expr))
