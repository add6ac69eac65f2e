"""Lets scikit-learn's `partial_dependence` take a column of dates or times.

It lays out its grid before it calls the estimator, and fails there on such a column. So that
function is wrapped once a model has one. Columns of numbers and of categories pass through.
"""

import itertools
from functools import cache, wraps
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing


@cache
def allow_dates() -> None:
    """Wraps scikit-learn's function, once."""
    from sklearn.inspection import _partial_dependence as module

    original = module._grid_from_X

    @wraps(original)
    def grid_from_X(
        X: Any, percentiles: Any, is_categorical: Any, grid_resolution: int, custom_values: Any
    ) -> Any:
        columns = [np.asarray(_safe_indexing(X, at, axis=1)) for at in range(len(is_categorical))]
        are_dates = list(map(_holds_dates, columns, is_categorical))
        if not any(are_dates):
            return original(X, percentiles, is_categorical, grid_resolution, custom_values)
        axes = []
        for at, (column, is_category) in enumerate(zip(columns, is_categorical, strict=True)):
            custom = {0: custom_values[at]} if at in custom_values else {}
            if are_dates[at] and not custom:
                custom = {
                    0: _axis(
                        column, percentiles, len(column) + 1 if is_category else grid_resolution
                    )
                }
            axes += original(column[:, None], percentiles, [is_category], grid_resolution, custom)[
                1
            ]
        return np.array(list(itertools.product(*axes)), object), axes

    module._grid_from_X = grid_from_X


def _holds_dates(column: NDArray[Any], is_category: bool) -> bool:
    if column.dtype != object or is_category:
        return column.dtype.kind in "mM"
    return not all(isinstance(cell, Number | None) for cell in column)


def _axis(column: NDArray[Any], percentiles: Any, steps: int) -> NDArray[Any]:
    """The column's distinct values, or `steps` of them at evenly spaced percentiles."""
    values = np.sort(column[[cell is not None and cell == cell for cell in column]])
    if len(distinct := np.unique(values)) < steps:
        return distinct
    shares = np.linspace(percentiles[0], percentiles[1], steps)
    return np.unique(values[np.round(shares * (len(values) - 1)).astype(np.intp)])
