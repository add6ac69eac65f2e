"""`categorical_features`: the columns that get subset splits, and how their cells are read."""

import json
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from woodlot import _core, _dlpack
from woodlot._columns import Column, Instants, Numbers, is_number

# From here on float32 lacks some whole numbers.
_LARGE = 2**24
BOOLEANS = {"false", "true", "False", "True"}


def chosen(rule: Any, X: Any, library: str | None, labels: list[Any] | None) -> list[int]:
    """The rising indices of the features that `rule` names. A frame has `labels`."""
    if rule is None:
        return []
    if isinstance(rule, str):
        return [at for at, dtype in enumerate(_dtypes(X, library)) if _is_category(dtype)]
    given = np.asarray(rule)
    shape = X.shape if hasattr(X, "shape") else np.array(_dlpack.on_host(X), object).shape
    if not given.size or len(shape) != 2:
        return []  # A bad shape is refused when X is read.
    kind, features = given.dtype.kind, shape[1]
    # NumPy makes text of numbers that stand among names.
    are_names = kind in "UOT" and all(isinstance(name, str) for name in rule)
    if given.ndim != 1 or not (are_names or kind in "biu"):
        raise ValueError(
            f"categorical_features must be an array-like of bool, int or str, not {rule!r}"
        )
    if kind == "b" and len(given) != features:
        raise ValueError(
            "categorical_features as a boolean mask must have shape (n_features,), which is "
            f"({features},), not {given.shape}"
        )
    if kind in "iu" and not 0 <= given.min() <= given.max() < features:
        raise ValueError(
            f"categorical_features as indices must be in [0, n_features - 1], and X has {features} "
            f"features; got {given.tolist()}"
        )
    places = _named(given.tolist(), labels) if are_names else given
    indices: list[int] = (np.flatnonzero(given) if kind == "b" else np.unique(places)).tolist()
    refuse_sparse(X, bool(indices))
    return indices


def _named(names: list[str], labels: list[Any] | None) -> list[int]:
    if labels is None:
        raise ValueError(
            "categorical_features has names, and X is data without feature names; pass indices or "
            "a boolean mask"
        )
    if unknown := [name for name in names if name not in labels]:
        raise ValueError(
            f"categorical_features has {unknown[0]!r}, which is not a valid feature name; X has "
            f"{labels[:20]}"
        )
    return list(map(labels.index, names))


def _dtypes(X: Any, library: str | None) -> Any:
    return () if library is None else X.schema.types if library == "pyarrow" else X.dtypes


def _is_category(dtype: Any) -> bool:
    kind = type(getattr(dtype, "pyarrow_dtype", dtype)).__name__
    return kind in ("CategoricalDtype", "Categorical", "Enum", "DictionaryType")


def refuse_sparse(X: Any, has_categories: bool) -> None:
    """With the error that scikit-learn 1.10 gives."""
    if has_categories and issparse(X):
        raise NotImplementedError(
            "Categorical features not supported with sparse X; pass X.toarray()"
        )


def mask(model: _core.Model, columns: int) -> NDArray[np.bool_] | None:
    """`is_categorical_`."""
    indices = json.loads(model.params).get("categorical")
    return np.isin(np.arange(columns), indices) if indices else None


def needs_codes(X: NDArray[Any], categorical: list[int]) -> bool:
    """Whether an array holds more than numbers that can be categories as they are."""
    return X.dtype.kind not in "biufc" or any(_would_merge(X[:, at]) for at in categorical)


def _would_merge(values: NDArray[Any]) -> bool:
    """Whether float32 makes one of two distinct numbers. Such a column gets codes, as text does."""
    if values.dtype.itemsize < 4 or values.dtype == np.float32 or values.dtype.kind == "c":
        return False
    values = values[np.isfinite(values)]
    with np.errstate(over="ignore"):
        cells = values.astype(np.float32)
    is_exact = ((cells == values) & (abs(cells) < _LARGE)).all()
    return not is_exact and len(np.unique(cells)) < len(np.unique(values))


def _words_would_merge(words: list[str]) -> bool:
    """As `_would_merge`, if all of `words` are numbers."""
    if not all(map(is_number, words)):
        return False
    with np.errstate(over="ignore"):
        cells = np.array(list(map(float, words))).astype(np.float32)
    return len(np.unique(cells)) < len({Decimal(own) for own in words if float(own) == float(own)})


def is_text(column: Column) -> bool:
    """Whether a categorical column must be read as text, whatever its cells spell."""
    if isinstance(column, Numbers):
        return _would_merge(column.values)
    return isinstance(column, Instants) or not set(column.words) <= BOOLEANS


def with_codes_for_ids(encodings: _core.Encodings, texts: list[int]) -> _core.Encodings | None:
    """Other encodings, if any of the features `texts` would be ids as they are."""
    features, text = encodings.__getnewargs__()
    whole = json.loads(text)
    ids = [
        own
        for own in map(whole["features"].__getitem__, texts)
        if own.get("order") == "numbers" and _words_would_merge(own["values"])
    ]
    for own in ids:
        own.update(order="declared", values=sorted(own["values"], key=Decimal))
    return _core.Encodings(features, json.dumps(whole)) if ids else None


@lru_cache(8)
def _coded(encodings: _core.Encodings) -> tuple[dict[int, int], bool]:
    counts, has_ids = {}, False
    for feature, own in enumerate(json.loads(encodings.__getnewargs__()[1])["features"]):
        if own["type"] == "text" and own.get("order") != "numbers":
            words, counts[feature] = own["values"], len(own["values"])
            has_ids |= _words_would_merge(words)
    return counts, has_ids


def code_counts(encodings: _core.Encodings | None) -> dict[int, int]:
    """The number of categories of each feature that is a code for text."""
    return {} if encodings is None else _coded(encodings)[0]


def refuse_export(encodings: _core.Encodings | None) -> None:
    """scikit-learn would take the numbers for which a model has codes, and misread them."""
    if encodings is not None and _coded(encodings)[1]:
        raise ValueError(
            "this model has categories that float32 would merge, which scikit-learn's would get "
            "wrong; number them from 0 and fit again"
        )


def with_ids(X: Any, encodings: _core.Encodings | None) -> NDArray[Any] | None:
    """`X`, if it is an array of numbers that still has the ids for which a model has codes.

    float32 cannot hold such ids, so an array of that type is what `encode` gave.
    """
    if encodings is None or not _coded(encodings)[1]:
        return None
    host = _dlpack.on_host(X)
    array = host if isinstance(host, np.ndarray) else np.array(host, object)
    if array.dtype == np.float32 and array.shape[1:] == (encodings.width,):
        for feature, count in code_counts(encodings).items():
            codes = array[:, feature]
            if ((codes < 0) | (codes >= count) | (codes % 1 > 0)).any():
                raise ValueError(
                    f"feature {feature} has categories that float32 would merge, so a float32 "
                    "array must come from encode(X); pass integers or float64"
                )
        return None
    is_encoded = array.shape[1:] == (encodings.width,) != (encodings.columns,)
    return array if array.ndim == 2 and not is_encoded else None
