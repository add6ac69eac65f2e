"""Lets scikit-learn's partial dependence, and its plot, take a column of dates or times.

They take percentiles of the column before they call the estimator, and fail there. So those two
steps are wrapped once a model has such a column. Numbers and categories pass through.
"""

import itertools
from functools import cache
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot._sklearn import column_of, wrap_partial_dependence


@cache
def allow_dates() -> None:
    """Wraps scikit-learn's functions, once."""
    wrap_partial_dependence(_with_dates, _deciles)


def _deciles(column: Any, shares: Any) -> Any:
    cells = np.asarray(column)
    return _at_shares(cells, shares) if _holds_dates(cells, False) else None


def _with_dates(original: Any) -> Any:
    def grid(X: Any, percentiles: Any, is_categorical: Any, steps: int, *given: Any) -> Any:
        """`given` has the user's own values for some columns, in the releases that take those."""
        columns = [column_of(X, at) for at in range(len(is_categorical))]
        are_dates = list(map(_holds_dates, columns, is_categorical))
        if not any(are_dates):
            return original(X, percentiles, is_categorical, steps, *given)
        # This checks the other arguments.
        original(np.zeros((1, 1)), percentiles, [True], steps, *({} for _ in given))
        axes = []
        for at, (column, is_category) in enumerate(zip(columns, is_categorical, strict=True)):
            custom = [{0: own[at]} if at in own else {} for own in given]
            if are_dates[at] and not any(custom):
                axes.append(_axis(column, percentiles, len(column) + 1 if is_category else steps))
            else:
                axes += original(column[:, None], percentiles, [is_category], steps, *custom)[1]
        return np.array(list(itertools.product(*axes)), object), axes

    return grid


def _holds_dates(column: NDArray[Any], is_category: bool) -> bool:
    if column.dtype != object or is_category:
        return column.dtype.kind in "mM"
    return not all(isinstance(cell, Number | None) for cell in column)


def _axis(column: NDArray[Any], percentiles: Any, steps: int) -> NDArray[Any]:
    """The column's distinct values, or `steps` of them at evenly spaced percentiles."""
    if len(distinct := np.unique(_present(column))) < steps:
        return distinct
    return np.unique(_at_shares(column, np.linspace(percentiles[0], percentiles[1], steps)))


def _at_shares(column: NDArray[Any], shares: NDArray[Any]) -> Any:
    values = np.sort(_present(column))
    return values[np.round(shares * (len(values) - 1)).astype(np.intp)]


def _present(column: NDArray[Any]) -> NDArray[Any]:
    return column[[cell is not None and cell == cell for cell in column]]
