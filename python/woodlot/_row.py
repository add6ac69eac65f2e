"""The one row of a frame as plain Python values, which is far quicker than reading its columns.

A date or a time is its count, its unit and whether it is a time. The core declines a cell of any
other type, and the frame is then read as any other is.
"""

import datetime
from typing import Any

import numpy as np

from woodlot._columns import unit_in_arrow, unit_in_polars

_TEMPORAL = {datetime.date, datetime.datetime, datetime.time, datetime.timedelta}
_PLAIN = {str, int, float, bool, type(None)}


def of_pandas(frame: Any) -> list[Any]:
    """Reads its blocks, as pandas takes longer to make a column than a forest to predict."""
    cells: list[Any] = [...] * frame.shape[1]
    for block in getattr(getattr(frame, "_mgr", None), "blocks", ()):
        values = block.values
        if type(values) is np.ndarray:
            own = values[:, 0].tolist()
        elif (arrow := getattr(values, "_pa_array", None)) is not None:
            own = [_of_arrow(arrow)]
        elif values.dtype.kind in "mM":
            own = [
                (count, values.unit, values.dtype.kind == "m")
                for count in values.asi8.ravel().tolist()
            ]
        elif hasattr(values, "categories"):
            own = [None if (code := values.codes.item()) < 0 else _plain(values.categories[code])]
        else:
            own = [None if values.isna()[0] else _plain(values[0])]
        for place, cell in zip(block.mgr_locs.as_array.tolist(), own, strict=True):
            cells[place] = cell
    return cells


def of_polars(frame: Any) -> list[Any]:
    """Python's own dates and times have no nanoseconds, so those are read as counts."""
    cells = list(frame.row(0))
    if not _TEMPORAL.isdisjoint(map(type, cells)):
        for place, dtype in enumerate(frame.dtypes):
            if type(cells[place]) in _TEMPORAL and dtype.is_temporal():
                cells[place] = (frame.to_series(place).to_physical().item(), *unit_in_polars(dtype))
    return cells


def of_arrow(table: Any) -> list[Any]:
    """The row of a table or a record batch."""
    return [_of_arrow(column) for column in table.columns]


def _of_arrow(column: Any) -> Any:
    [cell] = column.to_pylist()
    if type(cell) in _PLAIN or not isinstance(count := getattr(column[0], "value", None), int):
        return cell
    return (count, *unit_in_arrow(column.type))


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_) else value
