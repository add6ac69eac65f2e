"""A model's encodings as a transformer that needs only scikit-learn and pandas."""

import json
import re
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from woodlot import _core

_CALENDAR = {"weekday": "dt.dayofweek", "month": "dt.month", "hour": "dt.hour"}
_SPACES = re.compile("[\t\r\n\u00a0\u200b\ufeff]")
_AS_FLOATS = methodcaller("to_numpy", "float64", na_value=np.nan)
_AS_COLUMN = methodcaller("reshape", -1, 1)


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
        steps = [*_steps(encodings, features[column], rule), _AS_FLOATS, _AS_COLUMN]
        own = make_pipeline(*map(FunctionTransformer, steps))
        parts.append((str(number), own, column))
    row = pd.DataFrame(np.full((1, len(columns)), np.nan))
    row.columns = row.columns if names is None else names
    encode = ColumnTransformer(parts).set_output(transform="default").fit(row)
    vars(plain).pop("feature_names_in_", None)
    return Pipeline([("encode", encode), ("model", plain)])


def _steps(encodings: _core.Encodings, encoding: dict[str, Any], rule: dict[str, Any]) -> list[Any]:
    """From a column to one feature. Text that could be read in two ways raises an error."""
    import pandas as pd

    numbers, dates = encodings.missing()
    missing_numbers = [methodcaller("replace", numbers, np.nan)] * bool(numbers)
    # By way of Python's own objects, every type of column is spelled alike.
    as_text: list[Any] = [methodcaller("astype", object), methodcaller("astype", "string")]
    if lookup := encodings.lookup(rule["column"]):
        places, features = lookup
        trimmed = {_SPACES.sub(" ", word).strip(): place for word, place in places.items()}
        if set(trimmed.values()) == set(places.values()):
            places, strings = trimmed, attrgetter("str")
            as_text += [strings, methodcaller("replace", _SPACES.pattern, " ", regex=True)]
            as_text += [strings, methodcaller("strip")]
        if rule["type"] == "effect":
            effects = np.array(rule["values"], np.float32).tolist()
            table = {word: effects[place] for word, place in places.items()}
            return [*as_text, methodcaller("map", table), methodcaller("fillna", 0.0)]
        table = {word: features[place] for word, place in places.items()}
        if encoding.get("order") != "numbers":
            return [*as_text, methodcaller("map", table)]
        # A number that was not seen is still that number.
        nudged = {word: repr(own) for word, own in table.items() if own != float(word)}
        parse = partial(pd.to_numeric, errors="coerce")
        return [*as_text, methodcaller("replace", nudged), parse, *missing_numbers]
    if encoding["type"] == "number":
        # Where the fit had 1.234,5, pandas would misread 1.234. Text cannot be multiplied.
        guard = [methodcaller("mul", 1.0)] * (encoding.get("decimal") == "comma")
        return [*guard, _AS_FLOATS, pd.Series, *missing_numbers]
    if encoding["type"] == "duration":
        steps = [*as_text, pd.to_timedelta]
    else:
        steps = [*as_text, partial(pd.to_datetime, utc=True, format="ISO8601")]
        for missing in (pd.Timestamp(own // 1000, unit="us", tz="UTC") for own in dates):
            steps.append(methodcaller("replace", missing, pd.NaT))
        if rule["type"]:
            return [*steps, attrgetter(_CALENDAR[rule["type"]])]
        steps.append(methodcaller("sub", pd.Timestamp(0, unit="s", tz="UTC")))
    return [*steps, methodcaller("div", np.timedelta64(1, encoding["unit"]))]
