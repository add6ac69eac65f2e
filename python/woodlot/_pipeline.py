"""A model's encodings as a transformer that needs only scikit-learn and pandas."""

import json
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from woodlot import _core

_CALENDAR = {"weekday": "dt.dayofweek", "month": "dt.month", "hour": "dt.hour"}


def with_encodings(plain: Any, encodings: _core.Encodings, names: list[str] | None) -> Pipeline:
    """A pipeline that takes a pandas frame of the fit's columns, and ends in the model `plain`."""
    import pandas as pd

    whole, columns = json.loads(encodings.__getnewargs__()[1]), range(encodings.columns)
    features = whole["features"]
    if any(own["type"] in ("date", "time") for own in features):
        raise ValueError("this model's dates are ranked, as in woodlot 0.1.0; fit it again")
    rules = [{"column": column, "type": None} for column in columns] + whole.get("derived", [])
    parts = []
    for number, rule in enumerate(rules):
        column = rule["column"]
        steps = _steps(encodings, features[column], rule)
        steps += [
            methodcaller("to_numpy", "float64", na_value=np.nan),
            methodcaller("reshape", -1, 1),
        ]
        own = make_pipeline(*map(FunctionTransformer, steps))
        parts.append((str(number), own, column if names is None else names[column]))
    dtypes = {"timestamp": "M8[us]", "duration": "m8[us]", "number": float}
    row = pd.DataFrame(
        {at: pd.Series([None], dtype=dtypes.get(features[at]["type"], object)) for at in columns}
    )
    row.columns = row.columns if names is None else names
    encode = ColumnTransformer(parts).set_output(transform="default").fit(row)
    vars(plain).pop("feature_names_in_", None)
    return Pipeline([("encode", encode), ("model", plain)])


def _steps(encodings: _core.Encodings, encoding: dict[str, Any], rule: dict[str, Any]) -> list[Any]:
    """From a column to one feature. Numbers and dates must be such: woodlot alone parses text."""
    import pandas as pd

    numbers, dates = encodings.missing()
    as_numbers = [methodcaller("mul", 1.0), methodcaller("astype", "float64")]
    missing_numbers = [methodcaller("replace", numbers, np.nan)] * bool(numbers)
    if lookup := encodings.lookup(rule["column"]):
        places, features = lookup
        steps: list[Any] = [methodcaller("astype", "string")]
        if all(places.get(word.strip()) == place for word, place in places.items()):
            steps += [attrgetter("str"), methodcaller("strip")]
        if rule["type"] == "effect":
            effects = np.array(rule["values"], np.float32).tolist()
            table = {word: effects[place] for word, place in places.items()}
            return [*steps, methodcaller("map", table), *as_numbers, methodcaller("fillna", 0.0)]
        table = {word: features[place] for word, place in places.items()}
        if encoding.get("order") != "numbers":
            return [*steps, methodcaller("map", table)]
        # A number that was not seen is still that number.
        nudged = {word: repr(own) for word, own in table.items() if own != float(word)}
        parse = partial(pd.to_numeric, errors="coerce")
        return [*steps, methodcaller("replace", nudged), parse, *missing_numbers]
    if encoding["type"] == "number":
        return as_numbers + missing_numbers
    steps = [attrgetter("dt"), methodcaller("as_unit", "us")]
    if encoding["type"] == "timestamp":
        steps.append(partial(pd.to_datetime, utc=True))
        steps += [
            methodcaller("replace", pd.Timestamp(own // 1000, unit="us", tz="UTC"), pd.NaT)
            for own in dates
        ]
        if rule["type"]:
            return [*steps, attrgetter(_CALENDAR[rule["type"]])]
        steps.append(methodcaller("sub", pd.Timestamp(0, unit="us", tz="UTC")))
    unit = encoding["unit"]
    steps.append(methodcaller("div", np.timedelta64(1, "us" if unit == "ns" else unit)))
    return steps + [methodcaller("mul", 1000)] * (unit == "ns")
