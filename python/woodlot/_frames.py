"""Data frames, and arrays that hold more than numbers, encoded as the command's tables are."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from numbers import Number
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from woodlot import _categories, _columns, _core, _row, _sklearn
from woodlot._columns import Column, Instants, Numbers, Text
from woodlot._features import Features, of_cells

_MOST_WARNINGS = 5
_ZEROS = ("0", "0.0", "False")

Library: TypeAlias = Literal["pandas", "polars", "pyarrow"]
_FRAMES: tuple[tuple[Library, str], ...] = (
    ("pandas", "DataFrame"),
    ("polars", "DataFrame"),
    ("pyarrow", "Table"),
    ("pyarrow", "RecordBatch"),
)
_COLUMNS = {
    "pandas": _columns.of_pandas,
    "polars": _columns.of_polars,
    "pyarrow": _columns.of_arrow,
}
_ROWS = {"pandas": _row.of_pandas, "polars": _row.of_polars, "pyarrow": _row.of_arrow}


_tell: ContextVar[Callable[[str], None] | None] = ContextVar("tell", default=None)


@contextmanager
def warnings_to(tell: Callable[[str], None]) -> Iterator[None]:
    """Passes this thread's warnings about unseen values to `tell`."""
    token = _tell.set(tell)
    try:
        yield
    finally:
        _tell.reset(token)


class Reading(NamedTuple):
    """The parameters that settle what a column's cells leave in doubt."""

    na_values: Any = None
    decimal: Any = None
    date_order: Any = None
    first_year: Any = None
    column_types: Any = None

    def reader(self, names: list[str], threads: int | None) -> _core.Reader:
        """As the core takes them, for columns of these `names`."""
        keeps_float64 = isinstance(self, Float64Reading)
        if all(own is None for own in self):
            return _plain_reader(threads, keeps_float64)

        def choices(given: Any) -> list[tuple[str | None, Any]]:
            if not isinstance(given, dict):
                return [] if given is None else [(None, given)]
            return [(names[_place(column, names)], own) for column, own in given.items()]

        words = self.na_values
        words = [] if words is None else [words] if isinstance(words, str | Number) else words
        chosen = map(choices, (self.decimal, self.date_order, self.first_year))
        return _core.Reader(list(map(str, words)), *chosen, threads, keeps_float64)  # type: ignore[call-arg,arg-type]


class Float64Reading(Reading):
    """The features keep their float64 values too, which only a histogram booster can use."""


class Learned(NamedTuple):
    """The features of a fit, and what its model must keep."""

    x: Features
    encodings: _core.Encodings | None
    missing_left: list[int]
    """The features whose missing values are the least of all to NumPy, and so to the trees."""
    categorical: list[int]
    """The features that get subset splits."""
    is_open: bool = False
    """Whether the target may add features, or change the order of categories."""


@lru_cache
def _plain_reader(threads: int | None, keeps_float64: bool) -> _core.Reader:
    return _core.Reader([], [], [], [], threads, keeps_float64)


@lru_cache(16)
def plain_encodings(features: int) -> _core.Encodings:
    """Those of a model that was fitted on numbers."""
    return _core.Encodings(features)


def _place(column: object, names: list[str]) -> int:
    """A column, by its name or else by its position."""
    if str(column) in names:
        return names.index(str(column))
    if isinstance(column, int | np.integer) and 0 <= column < len(names):
        return int(column)
    raise ValueError(f"a parameter names the column {column!r}, and X has only {names[:20]}")


def library_of(X: Any) -> Library | None:
    """Whose frame `X` is, if it is one."""
    if type(X) is not np.ndarray:
        for library, name in _FRAMES:
            if isinstance(X, getattr(sys.modules.get(library), name, ())):
                return library
    return None


def names_of(X: Any, library: Library) -> list[Any]:
    """The labels of a frame's columns."""
    names: list[Any] = X.schema.names if library == "pyarrow" else X.columns
    return X.columns.tolist() if library == "pandas" else names


def count_values(X: Any, column: int) -> int:
    """The distinct values of a frame's column, without missing ones."""
    if (library := library_of(X)) == "pandas":
        return int(X.iloc[:, column].nunique())
    if library == "polars":
        return int(X[:, column].drop_nulls().n_unique())
    return len(X.column(column).drop_null().unique())


def feature_names(X: Any) -> Any:
    """`feature_names_in_`, or `None`. An older scikit-learn misses some libraries' names."""
    names, library = _sklearn.feature_names(X), library_of(X)
    if names is None and library not in (None, "pandas"):
        return np.array(names_of(X, library), object)
    return names


def column_name(feature: int, names: Any) -> str:
    """A column, for a message."""
    return f"column {feature if names is None else repr(names[feature])}"


def _is_matrix(X: Any, library: Library) -> bool:
    """Whether scikit-learn makes a matrix of a frame and loses nothing, or has an error for it."""
    if not X.shape[1] or library != "pandas":
        return not X.shape[1]
    dtypes, sparse = set(X.dtypes), sys.modules["pandas"].SparseDtype
    # Sparse columns make a sparse matrix only if what they leave out is zero.
    if all(isinstance(each, sparse) and str(each.fill_value) in _ZEROS for each in dtypes):
        return all(each.kind in "biufc" for each in dtypes)
    kinds = [each.kind if isinstance(each, np.dtype) else "O" for each in dtypes]
    return "c" in kinds or (len(kinds) == 1 and kinds[0] in "biuf")


def _is_raw(array: NDArray[Any]) -> bool:
    """Whether an array holds more than numbers."""
    if array.dtype != object:
        return array.dtype.kind in "mMSTU"
    types = set(map(type, array.flat))
    return np.timedelta64 in types or not all(
        issubclass(each, Number | np.bool_ | NoneType) for each in types
    )


def to_encode(X: Any, encodings: _core.Encodings | None, has_categories: bool = False) -> Any:
    """`X` as a frame or an array whose cells a model's `encodings` must read, or else `None`."""
    if library := library_of(X):
        is_quick = X.shape[0] == 1 and X.shape[1] > 0
        return X if is_quick or (encodings and X.shape[1]) or not _is_matrix(X, library) else None
    if has_categories and (ids := _categories.with_ids(X, encodings)) is not None:
        return ids
    if encodings is None or not isinstance(X, np.ndarray | list | tuple):
        return None
    array = X if isinstance(X, np.ndarray) else np.array(X, object)
    if array.ndim != 2:
        return None
    # Too narrow for `encode(X)`, so its text is only missing.
    is_narrow = (
        array is X and X.dtype == object and X.shape[1] == encodings.columns != encodings.width
    )
    return array if is_narrow or _is_raw(array) else None


def learn(
    X: Any,
    earlier: _core.Encodings | None,
    reading: Reading,
    threads: int | None,
    categorical: list[int],
) -> Learned | None:
    """The features of a fit, unless `X` already is a matrix of them.

    Trees that join others keep their `earlier` encodings.
    """
    library, is_given = library_of(X), any(own is not None for own in reading)
    if earlier is not None and not earlier.are_plain:
        X = to_encode(X, earlier, bool(categorical))
    elif library is None and is_given:
        if not isinstance(X, np.ndarray | list | tuple):
            raise ValueError(
                f"{', '.join(reading._fields)} are for data frames and NumPy arrays, not {type(X)}"
            )
        X = np.asarray(X, None if isinstance(X, np.ndarray) else object)
    elif library is None and categorical and isinstance(X, np.ndarray | list | tuple):
        X = np.asarray(X, None if isinstance(X, np.ndarray) else object)
        X = X if _categories.needs_codes(X, categorical) else None
    elif library is None:
        X = X if isinstance(X, np.ndarray) and X.dtype.kind in "mM" else None
    elif not is_given and not categorical and _is_matrix(X, library):
        X = None
    if X is None or len(X.shape) != 2 or not X.shape[1]:
        return None

    names, columns = _gather(X, None)
    as_least = [] if categorical else _as_numpy_counts(columns, library)
    kinds = [(_place(column, names), kind) for column, kind in (reading.column_types or {}).items()]
    texts = [at for at in categorical if earlier is None and _categories.is_text(columns[at])]
    kinds = [*((at, "text") for at in texts), *kinds]
    reader = reading.reader(names, threads)
    cells, encodings, doubts = reader.learn(_table(X, names, columns), kinds, earlier, as_least)
    if texts and (coded := _categories.with_codes_for_ids(encodings, texts)):
        cells, encodings = reader.encode(_table(X, names, columns), coded)[0], coded
    for warning in doubts[:_MOST_WARNINGS]:
        warnings.warn(warning, UserWarning, stacklevel=5)
    is_numeric = library == "pandas" and all(
        isinstance(each, np.dtype) and each.kind in "biuf" for each in X.dtypes
    )
    is_numeric |= all(isinstance(column, Numbers) for column in columns)
    is_open = earlier is not None or not _is_numbers_to_others(X, columns, library)
    keeps_none = encodings.are_plain or (is_numeric and not (is_given or texts) and earlier is None)
    return Learned(
        of_cells(*cells), None if keeps_none else encodings, as_least, categorical, is_open
    )


def encode(
    X: Any,
    encodings: _core.Encodings | None,
    reading: Reading,
    threads: int | None,
    names: Any = None,
) -> Features:
    """The features of what `to_encode` gave. An array's columns have the model's `names`."""
    encodings, result = encodings or plain_encodings(X.shape[1]), None
    if X.shape[0] == 1 and (library := library_of(X)):
        labels = list(map(str, names_of(X, library) if names is None else names))
        result = reading.reader(labels, threads).encode_row(labels, _ROWS[library](X), encodings)
    if result is None:
        labels, columns = _gather(X, names)
        result = reading.reader(labels, threads).encode(_table(X, labels, columns), encodings)
    cells, warning = result
    if warning is not None and (tell := _tell.get()) is not None:
        tell(warning)
    elif warning is not None:
        warnings.warn(warning, UserWarning, stacklevel=5)
    return of_cells(*cells)


def without_sentinels(x: Features, encodings: _core.Encodings | None) -> Features:
    """An array of features, with NaN for the numbers that a model takes for missing values."""
    if encodings is None or not isinstance(x, np.ndarray):
        return x
    sentinels = (own for own in encodings.sentinels() if own[0] < x.shape[1])
    masks = {feature: np.isin(x[:, feature], numbers) for feature, numbers in sentinels}
    if not any(mask.any() for mask in masks.values()):
        return x
    x = x.astype(np.float32) if x.dtype.itemsize < 4 else x
    columns = [Numbers(x[:, feature], masks.get(feature)) for feature in range(x.shape[1])]
    table = _table(x, list(map(str, range(x.shape[1]))), columns)
    return of_cells(*_plain_reader(None, True).encode(table, plain_encodings(x.shape[1]))[0])


def _gather(X: Any, names: Any) -> tuple[list[str], list[Column]]:
    if not X.shape[0]:
        raise ValueError(f"Found a frame with 0 sample(s) (shape={X.shape}); 1 is the minimum.")
    if library := library_of(X):
        return list(map(str, names_of(X, library))), list(_COLUMNS[library](X))
    labels = list(map(str, range(X.shape[1]) if names is None else names))
    return labels, list(map(_columns.of_array, labels, np.asarray(X).T))


def _table(
    X: Any, names: list[str], columns: Iterable[Column]
) -> tuple[int, list[str], list[Column], int]:
    columns = list(columns)
    return (
        X.shape[0],
        names,
        columns,
        sum(len(own.words) for own in columns if isinstance(own, Text)),
    )


def _as_numpy_counts(columns: list[Column], library: Library | None) -> list[int]:
    """Counts dates and times as they are counted where scikit-learn makes numbers of this frame.

    Returns the features in which it then has the least int64 for a missing value.
    """
    instants = {at: own for at, own in enumerate(columns) if isinstance(own, Instants)}
    others = [own for own in columns if not isinstance(own, Instants)]
    if library == "pyarrow":
        return list(instants) if all(map(_holds_numbers, others)) else []
    kinds = {own.are_times for own in instants.values()}
    # NumPy gives all dates the finest of their units, and all durations, which integers may join.
    are_whole = all(
        isinstance(own, Numbers) and own.values.dtype.kind in "iu" and own.missing is None
        for own in others
    )
    if len(kinds) != 1 or (others and not (library == "polars" and kinds == {True} and are_whole)):
        return []
    finest = max((own.unit for own in instants.values()), key=_columns.UNITS.index)
    for at, own in instants.items():
        counts = own.counts.view(f"m8[{own.unit}]").astype(f"m8[{finest}]", copy=False)
        if not np.array_equal(counts.astype(f"m8[{own.unit}]").view(np.int64), own.counts):
            continue  # It would overflow, and NumPy's own numbers are then wrong too.
        columns[at] = own._replace(counts=counts.view(np.int64), unit=finest)
    return list(instants)


def _is_numbers_to_others(X: Any, columns: list[Column], library: Library | None) -> bool:
    """Whether other tools may take this frame as it is. They must then find the trees' features."""
    dates = sum(isinstance(own, Instants) and not own.are_times for own in columns)
    # Dates beside other columns become numbers only by way of Polars or Arrow.
    if library == "pandas" and 0 < dates < len(columns):
        arrow = sys.modules["pandas"].ArrowDtype
        if not any(isinstance(each, arrow) and each.kind == "M" for each in X.dtypes):
            return False
    return all(map(_holds_numbers, columns))


def _holds_numbers(column: Column) -> bool:
    words = column.words if isinstance(column, Text) else ()
    return all(word in _categories.BOOLEANS or _columns.is_number(word) for word in words)
