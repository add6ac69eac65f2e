"""The columns of pandas, Polars, Arrow and NumPy, as the three kinds that the core takes."""

import datetime
import sys
from collections.abc import Iterator
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

NOT_A_TIME = np.iinfo(np.int64).min
UNITS = ("D", "s", "ms", "us", "ns")
"""What the core counts dates and times in, coarsest first."""

_BOOLEANS = {bool, np.bool_}
_NUMBERS = Real | Decimal | np.bool_
_INSTANTS = datetime.date | datetime.time | datetime.timedelta | np.datetime64 | np.timedelta64

Declared: TypeAlias = Literal["strings", "categories", "levels"]
"""Strings may all spell numbers or dates, categories stay as they are, and levels have an order."""


class Numbers(NamedTuple):
    """NaN is missing, and so is each value that `missing` marks."""

    values: NDArray[Any]
    missing: NDArray[np.bool_] | None = None


class Text(NamedTuple):
    """Each row's place among `words`; -1 is missing."""

    words: list[str]
    places: NDArray[Any]
    declared: Declared = "strings"


class Instants(NamedTuple):
    """Dates since 1970 in UTC, durations, or times since midnight. `NOT_A_TIME` is missing."""

    counts: NDArray[np.int64]
    unit: str
    are_times: bool = False


Column: TypeAlias = Numbers | Text | Instants


def _unsupported(name: object, dtype: object) -> TypeError:
    return TypeError(
        f"column {name!r} holds {dtype}, which cannot be a feature; convert it to numbers, "
        "booleans, text, dates or times, or leave it out"
    )


def _is_period(kind: type) -> bool:
    return kind is getattr(sys.modules.get("pandas"), "Period", None)


def _booleans(places: NDArray[Any]) -> Text:
    return Text(["false", "true"], places)


def _spell(name: object, value: Any) -> str:
    value = value.start_time if _is_period(type(value)) else value
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise _unsupported(name, "bytes that are not UTF-8") from None
    return str(value.astype("m8[us]").item() if isinstance(value, np.timedelta64) else value)


def is_number(value: Any) -> bool:
    """Whether NumPy makes a number of it."""
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def _of_objects(name: object, values: list[Any], places: Any, declared: Declared) -> Column:
    """From distinct Python objects. Categories may be of any type, such as `pandas.cut`'s."""
    types = set(map(type, values))
    instants = {each for each in types if issubclass(each, _INSTANTS) or _is_period(each)}
    numbers = {each for each in types - instants if issubclass(each, _NUMBERS)}
    words = types - instants - numbers
    are_long = (isinstance(each, Integral) and abs(int(each)) >= 2**53 for each in values)
    if types <= numbers and not (types and types <= _BOOLEANS) and not any(are_long):
        return Numbers(np.array([*values, np.nan], np.float64)[places])
    # The core reads every digit of a number's text. Among numbers, true is 1.
    if len(types) > 1 and not types.isdisjoint(_BOOLEANS) and all(map(is_number, values)):
        values = [int(each) if type(each) in _BOOLEANS else each for each in values]
    others = [each for each in words if not issubclass(each, str | bytes)]
    if declared == "strings" and others:
        raise _unsupported(name, f"objects of type {others[0].__name__}")
    spelled = values if types == {str} else [_spell(name, value) for value in values]
    return Text(spelled, places, declared if words else "strings")


def _factorize(name: object, cells: list[Any]) -> Column:
    """From an object for each row."""
    nulls = (
        type(None),
        *(type(getattr(sys.modules.get("pandas"), n, None)) for n in ("NA", "NaT")),
    )
    found: dict[Any, int] = {}
    try:
        places = [
            -1 if isinstance(cell, nulls) or cell != cell else found.setdefault(cell, len(found))
            for cell in cells
        ]
    except (TypeError, ValueError) as error:
        raise _unsupported(name, f"objects that cannot be hashed ({error})") from None
    return _of_objects(name, list(found), np.array(places, np.int64), "strings")


def of_array(name: object, array: NDArray[Any]) -> Column:
    """A NumPy array of one dimension."""
    kind = array.dtype.kind
    array = array.astype(array.dtype.newbyteorder("="), copy=False) if kind in "iufmM" else array
    if kind == "b":
        return _booleans(array.view(np.int8))
    if kind in "iuf":
        return Numbers(array.astype(np.float64) if array.dtype.char in "eg" else array)
    if kind in "mM":
        unit, steps = np.datetime_data(array.dtype)
        if unit not in UNITS or steps != 1:
            unit = (
                "D" if unit in "YMW" else "s" if unit in "hm" else unit if unit in UNITS else "ns"
            )
            array = array.astype(f"{kind}8[{unit}]")
        return Instants(array.view(np.int64), unit, kind == "m")
    if kind in "OSTU":
        return _factorize(name, array.tolist())
    raise _unsupported(name, array.dtype)


def of_pandas(frame: Any) -> Iterator[Column]:
    """Each column of a pandas frame."""
    return (_of_series(name, column) for name, column in frame.items())


def _of_series(name: object, column: Any) -> Column:
    pd, dtype = sys.modules["pandas"], column.dtype
    if isinstance(dtype, pd.ArrowDtype):
        return _of_arrow(name, column.array.__arrow_array__())
    if isinstance(dtype, pd.CategoricalDtype):
        levels, codes = dtype.categories, column.array.codes
        if levels.dtype.kind in "mM":
            return _of_series(name, column.astype(levels.dtype))
        return _of_objects(
            name, levels.tolist(), codes, "levels" if dtype.ordered else "categories"
        )
    if isinstance(dtype, pd.PeriodDtype):
        return _of_series(name, column.dt.to_timestamp())
    if isinstance(dtype, pd.SparseDtype):
        return _of_series(name, column.sparse.to_dense())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return of_array(name, column.to_numpy(f"datetime64[{dtype.unit}]"))
    if dtype == np.object_ or isinstance(dtype, pd.StringDtype | pd.BooleanDtype):
        try:
            places, values = column.factorize()
        except TypeError as error:
            raise _unsupported(name, f"objects that cannot be hashed ({error})") from None
        return _of_objects(name, values.tolist(), places, "strings")
    if isinstance(dtype, np.dtype):
        return of_array(name, column.to_numpy())
    if dtype.kind in "iuf":
        return Numbers(column.to_numpy(dtype.numpy_dtype, na_value=0), column.isna().to_numpy())
    raise _unsupported(name, dtype)


def unit_in_polars(dtype: Any) -> tuple[str, bool]:
    """What a temporal type counts, and whether it holds times."""
    kind = type(dtype).__name__
    return "D" if kind == "Date" else getattr(dtype, "time_unit", "ns"), kind in (
        "Time",
        "Duration",
    )


def of_polars(frame: Any) -> Iterator[Column]:
    """Each column of a Polars frame."""
    pl = sys.modules["polars"]
    for column in frame.iter_columns():
        dtype = column.dtype
        if dtype.is_float():
            yield of_array(column.name, column.to_numpy())
        elif dtype.is_integer() and "128" not in str(dtype):
            missing = column.is_null().to_numpy() if column.has_nulls() else None
            yield Numbers(column.fill_null(0).to_numpy(), missing)
        elif dtype.is_temporal():
            counts = column.to_physical().cast(pl.Int64).fill_null(NOT_A_TIME).to_numpy()
            yield Instants(counts, *unit_in_polars(dtype))
        elif dtype == pl.Enum:
            places = column.to_physical().cast(pl.Int64).fill_null(-1)
            yield Text(dtype.categories.to_list(), places.to_numpy(), "levels")
        elif dtype in (pl.Object, pl.Binary) or dtype.is_numeric():
            yield _factorize(column.name, column.to_list())
        elif dtype in (pl.Categorical, pl.String, pl.Boolean, pl.Null):
            text = column.cast(pl.String)
            words = text.unique().drop_nulls()
            places = text.cast(pl.Enum(words)).to_physical().cast(pl.Int64).fill_null(-1)
            declared: Declared = "categories" if dtype == pl.Categorical else "strings"
            yield Text(words.to_list(), places.to_numpy(), declared)
        else:
            raise _unsupported(column.name, dtype)


def unit_in_arrow(dtype: Any) -> tuple[str, bool]:
    """What a temporal type counts, and whether it holds times."""
    types = sys.modules["pyarrow"].types
    unit = getattr(dtype, "unit", "D" if types.is_date32(dtype) else "ms")
    return unit, types.is_time(dtype) or types.is_duration(dtype)


def of_arrow(table: Any) -> Iterator[Column]:
    """Each column of an Arrow table or record batch."""
    table = sys.modules["pyarrow"].table(table)
    return map(_of_arrow, table.column_names, table.columns)


def _of_arrow(name: object, column: Any) -> Column:
    import pyarrow as pa

    def filled(column: Any, dtype: Any, missing: float) -> Any:
        return np.asarray(column.cast(dtype).fill_null(missing))

    types, dtype = pa.types, column.type
    if types.is_dictionary(dtype) and types.is_temporal(dtype.value_type):
        return _of_arrow(name, column.cast(dtype.value_type))
    if types.is_dictionary(dtype):
        coded = column.combine_chunks()
        values, places = coded.dictionary.to_pylist(), filled(coded.indices, pa.int64(), -1)
        if None in values:
            return _of_arrow(name, column.cast(dtype.value_type))
        return _of_objects(name, values, places, "levels" if dtype.ordered else "categories")
    if types.is_floating(dtype):
        return Numbers(filled(column, pa.float64(), np.nan))
    if types.is_integer(dtype):
        return Numbers(
            filled(column, dtype, 0), np.asarray(column.is_null()) if column.null_count else None
        )
    if types.is_temporal(dtype) and not types.is_interval(dtype):
        counts = column.cast(pa.int32()) if dtype.bit_width == 32 else column
        return Instants(filled(counts, pa.int64(), NOT_A_TIME), *unit_in_arrow(dtype))
    if types.is_decimal(dtype) or "binary" in str(dtype).partition("<")[0]:
        return _factorize(name, column.to_pylist())
    is_text = dtype in (pa.string(), pa.large_string(), pa.string_view())
    if not (is_text or types.is_boolean(dtype) or types.is_null(dtype)):
        raise _unsupported(name, dtype)
    coded = column.cast(pa.large_string()).combine_chunks().dictionary_encode()
    return Text(coded.dictionary.to_pylist(), filled(coded.indices, pa.int64(), -1))
