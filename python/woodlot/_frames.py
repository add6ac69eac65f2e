"""Data frames that hold more than numbers, encoded by the code that reads the command's tables."""

import sys
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot import _columns, _core
from woodlot._features import packed


def _is_a(X: Any, library: str, name: str) -> bool:
    return isinstance(X, getattr(sys.modules.get(library), name, ()))


def needs_encoding(X: Any, encodings: _core.Encodings | None) -> bool:
    """Whether `X` is a frame whose cells are not yet the features, under a model's `encodings`."""
    if _is_a(X, "pandas", "DataFrame"):
        sparse = sys.modules["pandas"].SparseDtype
        plain = all(isinstance(t, np.dtype | sparse) and t.kind in "biufc" for t in set(X.dtypes))
    elif _is_a(X, "polars", "DataFrame"):
        plain = all(dtype.is_float() or dtype.is_integer() for dtype in set(X.dtypes))
    elif _is_a(X, "pyarrow", "Table"):
        plain = False
    else:
        return False
    return X.shape[1] > 0 and not (plain and (encodings is None or encodings.keeps_numbers))


def learn(X: Any, threads: int | None) -> tuple[NDArray[np.float32], _core.Encodings]:
    """The features of a training frame, and how to make the same from another."""
    cells, encodings, warning = _gather(X, threads).learn()
    if warning is not None:
        warnings.warn(warning, UserWarning, stacklevel=5)
    return cells.reshape(X.shape), encodings


def encode(X: Any, encodings: _core.Encodings | None, threads: int | None) -> NDArray[np.float32]:
    """The features of a frame for a fitted model. One with no `encodings` takes numbers."""
    cells, warning = _gather(X, threads).encode(encodings or _core.Encodings(X.shape[1]))
    if warning is not None:
        warnings.warn(warning, UserWarning, stacklevel=5)
    return cells.reshape(X.shape)


def _gather(X: Any, threads: int | None) -> _core.Frame:
    if not X.shape[0]:
        raise ValueError(f"Found a frame with 0 sample(s) (shape={X.shape}); 1 is the minimum.")
    if _is_a(X, "pyarrow", "Table"):
        names, columns = X.column_names, _columns.of_arrow(X)
    else:
        read = _columns.of_pandas if _is_a(X, "pandas", "DataFrame") else _columns.of_polars
        names, columns = X.columns, read(X)
    frame = _core.Frame(threads)
    for name, column in zip(map(str, names), columns, strict=True):
        match column:
            case _columns.Numbers(values):
                frame.add_numbers(name, packed(values, np.float64))
            case _columns.Text(words, places, are_categories):
                frame.add_text(name, words, packed(places, np.int64), are_categories)
            case _columns.Instants(counts, unit, are_times):
                frame.add_instants(name, packed(counts, np.int64), unit, are_times)
    return frame
