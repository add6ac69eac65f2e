"""Data frames that hold more than numbers, encoded by the code that reads the command's tables."""

import sys
import warnings
from numbers import Number
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot import _columns, _core
from woodlot._features import packed

_MOST_WARNINGS = 5
_ZEROS = ("0", "0.0", "False")


def _is_a(X: Any, library: str, name: str) -> bool:
    return isinstance(X, getattr(sys.modules.get(library), name, ()))


def _is_arrow(X: Any) -> bool:
    return _is_a(X, "pyarrow", "Table") or _is_a(X, "pyarrow", "RecordBatch")


def _is_plain_in_pandas(dtype: Any) -> bool:
    """Sparse columns make a sparse matrix only if what they leave out is zero."""
    is_sparse = _is_a(dtype, "pandas", "SparseDtype") and str(dtype.fill_value) in _ZEROS
    return (is_sparse or isinstance(dtype, np.dtype)) and dtype.kind in "biufc"


def column_name(feature: int, names: Any) -> str:
    """A column, for a message."""
    return f"column {feature if names is None else repr(names[feature])}"


def _refuse_raw_array(X: Any) -> None:
    """NumPy would make numbers of dates and of text such as "007", but not the model's."""
    cells = X if isinstance(X, np.ndarray) else np.array(X, object)
    types = set(map(type, cells.flat)) if cells.dtype == object else {cells.dtype.type}
    if not all(issubclass(each, Number | np.bool_ | NoneType) for each in types):
        raise ValueError(
            "X holds more than numbers, but an array or list is taken as already encoded; pass "
            "this model a data frame, or the result of its encode()"
        )


def needs_encoding(X: Any, encodings: _core.Encodings | None) -> bool:
    """Whether `X` is a frame whose cells are not yet the features, under a model's `encodings`."""
    recodes = encodings is not None and not encodings.keeps_numbers
    if _is_a(X, "pandas", "DataFrame"):
        plain = all(map(_is_plain_in_pandas, set(X.dtypes)))
    elif _is_a(X, "polars", "DataFrame"):
        # NumPy has no integers of 128 bits.
        plain = all((t.is_float() or t.is_integer()) and "128" not in str(t) for t in set(X.dtypes))
    elif _is_arrow(X):
        plain = False
    else:
        if recodes and isinstance(X, np.ndarray | list | tuple):
            _refuse_raw_array(X)
        return False
    return X.shape[1] > 0 and (recodes or not plain)


def learn(X: Any, threads: int | None) -> tuple[NDArray[np.float32], _core.Encodings]:
    """The features of a training frame, and how to make the same from another."""
    cells, encodings, doubts = _gather(X, threads).learn()
    for warning in doubts[:_MOST_WARNINGS]:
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
    if _is_arrow(X):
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
