"""Targets and weights as the core takes them."""

import sys
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from woodlot import _core
from woodlot._dlpack import on_host
from woodlot._features import packed

Floats = NDArray[np.float64]

# Whole-number labels that lie closer together than this are counted instead of sorted.
_COUNTED_SPAN = 1 << 16


@dataclass
class Target:
    """What a fit learns to predict."""

    y: NDArray[Any]
    """A column for each output: float64 values, or uint32 positions in `classes`."""
    classes: list[NDArray[Any]]
    """The sorted labels of each output; empty for regression."""
    names: list[str] = field(default_factory=list)
    """The name of each output, or empty."""


def read_y(y: Any, estimator: object) -> NDArray[Any]:
    """`y` as a finite NumPy array of one or two dimensions."""
    if y is None:
        raise ValueError(
            f"This {type(estimator).__name__} estimator requires y to be passed, but the target y "
            "is None."
        )
    options = {"ensure_2d": False, "dtype": None, "estimator": estimator, "input_name": "y"}
    checked: NDArray[Any] = check_array(on_host(y), ensure_all_finite=False, **options)
    if checked.dtype == object:
        _refuse_missing(checked)
    assert_all_finite(checked, estimator_name=type(estimator).__name__, input_name="y")
    return checked


def names_of(y: Any) -> list[str]:
    """The name of a series, or those of a frame's columns, if they are distinct text."""
    names = (
        list(getattr(y, "column_names", ()))
        if hasattr(y, "schema") and not hasattr(y, "dtypes")
        else None
    )
    if names is None:
        names = (
            list(y.columns)
            if len(getattr(y, "shape", ())) == 2 and hasattr(y, "columns")
            else [getattr(y, "name", None)]
        )
    are_named = all(isinstance(name, str) and name.strip() for name in names)
    return names if are_named and len(set(names)) == len(names) else []


def _refuse_missing(y: NDArray[Any]) -> None:
    """Labels that are Python objects may be missing in ways that only fail to sort."""
    na = getattr(sys.modules.get("pandas"), "NA", None)
    kinds = {type(None), type(na), float}
    if kinds.isdisjoint(map(type, y.flat)):
        return
    for place, label in np.ndenumerate(y):
        if label is None or label is na or label != label:
            raise ValueError(
                f"Input contains NaN: y is missing at row {place[0]} (counted from 0); leave out "
                "the rows that have no target"
            )


def encode_values(y: NDArray[Any]) -> Target:
    """A regressor's target."""
    return Target(packed(y, np.float64).reshape(len(y), -1), [])


def encode_labels(y: NDArray[Any]) -> Target:
    """A classifier's target."""
    columns = y.reshape(len(y), -1).T
    classes, codes = zip(*(_count(column) or _sort(column) for column in columns), strict=True)
    if y.dtype.kind != "S" and max(map(len, classes)) > len(y) / 2:
        check_classification_targets(y)  # Warns that this looks like a regression.
    stacked = codes[0][:, np.newaxis] if len(codes) == 1 else np.column_stack(codes)
    return Target(stacked, list(classes))


def _count(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.uint32]] | None:
    """The classes and codes of small whole numbers, in a few passes; None for other labels."""
    if labels.dtype.kind not in "biuf":
        return None
    low, high = int(labels.min()), int(labels.max())
    if high - low >= _COUNTED_SPAN or max(-low, high) >= 1 << 31:
        return None
    whole = labels.astype(np.int32)
    if labels.dtype.kind == "f" and not np.array_equal(whole.astype(labels.dtype), labels):
        return None
    if low:
        whole -= low
    present = np.bincount(whole) > 0 if high - low > 1 else np.ones(high - low + 1, bool)
    if not present.all():
        whole = (present.cumsum(dtype=np.int32) - 1)[whole]
    return (np.flatnonzero(present) + low).astype(labels.dtype), whole.view(np.uint32)


def _sort(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    """The classes and codes of any labels."""
    # Hashing Python objects is many times faster than sorting them.
    hashed = labels.dtype == object and isinstance(labels[0], str)
    classes = np.array(sorted(set(labels)), object) if hashed else np.unique(labels)
    # scikit-learn's trees take bytes, such as HDF5's strings, though `type_of_target` does not.
    is_bytes = labels.dtype.kind == "S"
    if not is_bytes and type_of_target(classes, input_name="y") not in ("binary", "multiclass"):
        check_classification_targets(classes)  # Raises the error that scikit-learn's users know.
    if not hashed:
        return classes, np.searchsorted(classes, labels).astype(np.uint32)
    code_of = {label: code for code, label in enumerate(classes)}
    return classes, np.fromiter(map(code_of.__getitem__, labels), np.uint32, len(labels))


def read_weights(sample_weight: Any, target: Target) -> Floats | None:
    """One float64 weight for each row, if any were given."""
    if sample_weight is None:
        return None
    rows = len(target.y)
    given = np.full(rows, sample_weight) if isinstance(sample_weight, Number) else sample_weight
    weights = check_array(
        on_host(given), ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.ndim != 1:
        raise ValueError(f"Sample weights must be 1D array or scalar, not of shape {weights.shape}")
    if len(weights) != rows:
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(rows,)}!")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return packed(weights, np.float64)


def with_class_weights(
    weights: Floats | None, class_weight: Any, target: Target, *, by_weight: bool = False
) -> Floats | None:
    """`weights` times each row's class weights. "balanced" evens out rows, or else `by_weight`."""
    if class_weight is None:
        return weights
    outputs = len(target.classes)
    if isinstance(class_weight, dict) and outputs > 1:
        raise ValueError(
            "For multi-output, class_weight should be a list of dicts, or the string 'balanced'."
        )
    rules = class_weight if isinstance(class_weight, list) else [class_weight] * outputs
    if len(rules) != outputs:
        raise ValueError(
            "For multi-output, number of elements in class_weight should match number of outputs. "
            f"Got {len(rules)} for {outputs}."
        )
    given = [
        None if rule == "balanced" else _given_weights(rule, classes)
        for rule, classes in zip(rules, target.classes, strict=True)
    ]
    return _core.with_class_weights(target.y, given, weights, by_weight)


def _given_weights(rule: Any, classes: NDArray[Any]) -> Floats:
    """Each class's weight, which is 1 unless the dict `rule` has another."""
    if rule is not None and not isinstance(rule, dict):
        raise ValueError(f"class_weight must be a dict for each output, not {rule!r}")
    rule, keys = rule or {}, {}
    for place, label in enumerate(classes.tolist()):
        # scikit-learn finds a label such as "1" by its number, so that works too.
        number = int(label) if isinstance(label, str) and label.lstrip("-").isdecimal() else label
        keys[place] = next((key for key in (label, classes[place], number) if key in rule), None)
    unweighted = [
        classes[place : place + 1].tolist()[0] for place, key in keys.items() if key is None
    ]
    if unweighted and len(set(keys.values()) - {None}) != len(rule):
        raise ValueError(f"The classes, {unweighted}, are not in class_weight")
    return np.array([1 if key is None else rule[key] for key in keys.values()], np.float64)
