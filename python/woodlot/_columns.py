"""The columns of pandas, Polars and Arrow, as the three kinds that the core's `Frame` takes."""

import datetime
import sys
from collections.abc import Iterator
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

_NOT_A_TIME = np.iinfo(np.int64).min
# From here on float64 drops digits, which a model that has the column as text would miss.
_INEXACT = 2**53
_BOOLEANS = bool | np.bool_
_NUMBERS = Real | Decimal
_INSTANTS = datetime.date | datetime.time | np.datetime64


class Numbers(NamedTuple):
    """NaN is missing."""

    values: NDArray[Any]


class Text(NamedTuple):
    """Each row's place among `words`; -1 is missing."""

    words: list[str]
    places: NDArray[Any]
    are_categories: bool = False
    """Whether they stay text even if they spell numbers or dates."""


class Instants(NamedTuple):
    """Dates since 1970 in UTC, or times since midnight. The least int64 is missing."""

    counts: NDArray[Any]
    unit: str
    are_times: bool = False


Column: TypeAlias = Numbers | Text | Instants


def _unsupported(name: object, dtype: object) -> TypeError:
    return TypeError(
        f"column {name!r} holds {dtype}, which cannot be a feature; convert it to numbers, "
        "booleans, text, dates or times, or leave it out"
    )


def _is_inexact(*extremes: Any) -> bool:
    return any(isinstance(each, Integral) and abs(int(each)) >= _INEXACT for each in extremes)


def _of_objects(name: object, values: list[Any], places: Any, are_categories: bool) -> Column:
    """From distinct Python objects. Categories may be of any type, such as `pandas.cut`'s."""
    types = set(map(type, values))
    are_numbers = bool not in types and all(issubclass(each, _NUMBERS) for each in types)
    if are_numbers and not _is_inexact(*values):
        return Numbers(np.array([*values, np.nan], np.float64)[places])
    words = [each for each in types if not issubclass(each, _BOOLEANS | _NUMBERS | _INSTANTS)]
    if not are_categories and (others := [each for each in words if not issubclass(each, str)]):
        raise _unsupported(name, f"objects of type {others[0].__name__}")
    return Text(list(map(str, values)), places, are_categories and bool(words))


def of_pandas(frame: Any) -> Iterator[Column]:
    """Each column of a pandas frame."""
    pd = sys.modules["pandas"]
    for name, column in frame.items():
        dtype = column.dtype
        if isinstance(dtype, pd.ArrowDtype):
            yield _of_arrow(name, column.array.__arrow_array__())
        elif isinstance(dtype, pd.CategoricalDtype):
            yield _of_objects(name, dtype.categories.tolist(), column.array.codes, True)
        elif dtype.kind == "f" or (
            dtype.kind in "iu" and not _is_inexact(column.min(), column.max())
        ):
            yield Numbers(column.to_numpy(np.float64, na_value=np.nan))
        elif dtype.kind == "M":
            instants = column.to_numpy(f"datetime64[{column.dt.unit}]")
            yield Instants(instants.view(np.int64), column.dt.unit)
        elif dtype.kind in "biu" or dtype == np.object_ or isinstance(dtype, pd.StringDtype):
            try:
                places, values = column.factorize()
            except TypeError as error:
                raise _unsupported(name, f"objects that cannot be hashed ({error})") from None
            yield _of_objects(name, values.tolist(), places, False)
        else:
            raise _unsupported(name, dtype)


def of_polars(frame: Any) -> Iterator[Column]:
    """Each column of a Polars frame."""
    pl = sys.modules["polars"]
    for column in frame.iter_columns():
        dtype = column.dtype
        are_categories = dtype in (pl.Categorical, pl.Enum)
        if dtype.is_float() or (dtype.is_integer() and not _is_inexact(column.min(), column.max())):
            yield Numbers(column.cast(pl.Float64).to_numpy())
        elif dtype in (pl.Date, pl.Datetime, pl.Time):
            counts = column.to_physical().cast(pl.Int64).fill_null(_NOT_A_TIME).to_numpy()
            unit = "D" if dtype == pl.Date else getattr(dtype, "time_unit", "ns")
            yield Instants(counts, unit, dtype == pl.Time)
        elif are_categories or dtype.is_numeric() or dtype in (pl.String, pl.Boolean, pl.Null):
            text = column.cast(pl.String)
            words = text.unique().drop_nulls()
            places = text.cast(pl.Enum(words)).to_physical().cast(pl.Int64).fill_null(-1)
            yield Text(words.to_list(), places.to_numpy(), are_categories)
        else:
            raise _unsupported(column.name, dtype)


def of_arrow(table: Any) -> Iterator[Column]:
    """Each column of an Arrow table or record batch."""
    table = sys.modules["pyarrow"].table(table)
    return map(_of_arrow, table.column_names, table.columns)


def _of_arrow(name: object, column: Any) -> Column:
    import pyarrow as pa
    import pyarrow.compute as pc

    def filled(column: Any, dtype: Any, missing: float) -> Any:
        return np.asarray(column.cast(dtype).fill_null(missing))

    types = pa.types
    if are_categories := types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    dtype = column.type
    if types.is_floating(dtype) or (
        types.is_integer(dtype) and not _is_inexact(*pc.min_max(column).as_py().values())
    ):
        return Numbers(filled(column, pa.float64(), np.nan))
    if types.is_timestamp(dtype) or types.is_date(dtype) or types.is_time(dtype):
        counts = column.cast(pa.int32()) if dtype.bit_width == 32 else column
        unit = getattr(dtype, "unit", "D" if types.is_date32(dtype) else "ms")
        return Instants(filled(counts, pa.int64(), _NOT_A_TIME), unit, types.is_time(dtype))
    is_text = dtype in (pa.string(), pa.large_string(), pa.string_view())
    spelled = types.is_boolean, types.is_integer, types.is_decimal, types.is_null
    if not is_text and not any(test(dtype) for test in spelled):
        raise _unsupported(name, dtype)
    coded = column.cast(pa.large_string()).combine_chunks().dictionary_encode()
    places = filled(coded.indices, pa.int64(), -1)
    return Text(coded.dictionary.to_pylist(), places, are_categories and is_text)
