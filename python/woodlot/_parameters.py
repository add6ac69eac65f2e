"""scikit-learn's parameters, and the core's, which have the same names where they can."""

import json
import math
import sys
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from woodlot import _core
from woodlot._draws import TreeSeed
from woodlot._frames import column_name
from woodlot._sklearn import core_criterion
from woodlot._training import Problem

Decimal: TypeAlias = Literal["point", "comma"]
DateOrder: TypeAlias = Literal["day-first", "month-first", "year-first"]

# These mean the same on both sides.
_PLAIN: dict[str, Callable[[Any], Any]] = {
    "skip_constant_features": bool,
    "max_depth": int,
    "max_leaf_nodes": int,
    "min_weight_fraction_leaf": float,
    "min_impurity_decrease": float,
    "ccp_alpha": float,
}


class Placing(TypedDict, total=False):
    """Where an estimator runs, and how it reads its columns."""

    categorical_features: ArrayLike | Literal["from_dtype"] | None
    device: str
    memory_limit: float | str | None
    na_values: str | float | Sequence[str | float] | None
    decimal: Decimal | dict[Any, Decimal] | None
    date_order: DateOrder | dict[Any, DateOrder] | None
    first_year: int | dict[Any, int] | None
    column_types: dict[Any, Literal["number", "boolean", "text", "date", "time"]] | None


class Parameters(Placing, total=False):
    """What trees and forests take. Only classifiers take `class_weight`."""

    criterion: str
    max_depth: int | None
    min_samples_split: int | float
    min_samples_leaf: int | float
    min_weight_fraction_leaf: float
    max_features: int | float | Literal["sqrt", "log2"] | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    random_state: int | np.random.RandomState | None
    class_weight: str | dict[Any, float] | list[dict[Any, float]] | None
    ccp_alpha: float
    monotonic_cst: ArrayLike | None
    launch: Literal["auto", "host", "device"]
    skip_constant_features: bool


class TreeParameters(Parameters, total=False):
    """What a single tree takes."""

    splitter: Literal["best", "random"]


class ForestParameters(Parameters, total=False):
    """What a forest takes, besides `n_estimators`."""

    bootstrap: bool
    oob_score: bool | Callable[..., float]
    n_jobs: int | None
    verbose: int
    warm_start: bool
    max_samples: int | float | None


def to_core(estimator: Any, problem: Problem, splitter: str, forest: dict[str, Any] | None) -> str:
    """The core's `Params` for this data, as JSON."""
    rows = len(problem.target.y)
    if 2 * int(estimator.max_leaf_nodes or 0) > sys.maxsize:
        raise MemoryError(
            f"max_leaf_nodes={estimator.max_leaf_nodes} is more than memory can address; "
            "None means no limit"
        )
    signs, encodings = monotonic_signs(estimator.monotonic_cst, problem), problem.encodings
    derived = 0 if encodings is None else encodings.width - encodings.columns
    plain = {name: getattr(estimator, name) for name in _PLAIN}
    params = {name: None if value is None else _PLAIN[name](value) for name, value in plain.items()}
    params.update(
        criterion=core_criterion(estimator.criterion),
        splitter=splitter,
        max_features=_max_features(estimator.max_features),
        min_samples_split=max(2, _count_of_rows(estimator.min_samples_split, rows)),
        min_samples_leaf=_count_of_rows(estimator.min_samples_leaf, rows),
        monotonic=signs and signs + [0] * derived,
        seed=_seed(estimator.random_state),
        forest=forest,
    )
    if problem.categorical and estimator.criterion == "absolute_error":
        raise ValueError(
            "Categorical features are not supported with criterion='absolute_error'; choose "
            "another criterion, or leave out categorical_features"
        )
    if problem.categorical:
        params["categorical"] = problem.categorical
    return json.dumps(params)


def from_core(model: _core.Model) -> dict[str, Any]:
    """The parameters that grow `model` again. A forest's include `splitter`."""
    params, encodings = json.loads(model.params), model.encodings()
    same = [*_PLAIN, "criterion", "splitter", "min_samples_split", "min_samples_leaf"]
    rule = params["max_features"]
    rule = next(iter(rule.values())) if isinstance(rule, dict) else rule
    parameters = {name: params[name] for name in same} | {
        "max_features": None if rule == "all" else rule,
        "monotonic_cst": params["monotonic"][: None if encodings is None else encodings.columns]
        or None,
        "categorical_features": params.get("categorical"),
        "random_state": params["seed"],
    }
    if forest := params["forest"]:
        parameters.update(bootstrap=forest["bootstrap"], max_samples=forest["max_samples"])
        if forest["balance_classes"]:
            parameters["class_weight"] = "balanced_subsample"
    if forest or model.trees > 1:
        parameters["n_estimators"] = model.trees
    return parameters


def drawn_features(max_features: Any, features: int) -> int:
    """How many of `features` a node draws."""
    return _core.drawn_features(json.dumps(_max_features(max_features)), features)


def _max_features(rule: Any) -> str | dict[str, float]:
    if rule is None or isinstance(rule, str):
        return rule or "all"
    return {"count": int(rule)} if isinstance(rule, Integral) else {"fraction": float(rule)}


def _count_of_rows(limit: Any, rows: int) -> int:
    return int(limit) if isinstance(limit, Integral) else math.ceil(limit * rows)


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral | TreeSeed):
        return int(random_state)
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


def monotonic_signs(constraints: Any, problem: Problem) -> list[int]:
    """One for each of the user's columns, or none."""
    if constraints is None:
        return []
    signs = np.asarray(constraints)
    if signs.ndim != 1 or not signs.size or not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            "monotonic_cst must be None or an array-like of -1, 0 or 1, but got "
            f"{np.unique(signs)}, in the shape {signs.shape}"
        )
    if problem.encodings and len(signs) != problem.encodings.columns:
        raise ValueError(
            f"monotonic_cst has shape {len(signs)} but the input data X has "
            f"{problem.encodings.columns} features."
        )
    for feature in map(int, np.flatnonzero(signs)):
        if feature in problem.categorical:
            raise ValueError(
                "Categorical features cannot have monotonic constraints, and "
                f"{column_name(feature, problem.names)} is one"
            )
        if problem.encodings and not problem.encodings.is_ordered(feature):
            raise ValueError(
                "monotonic_cst needs a column with an order, and "
                f"{column_name(feature, problem.names)} is text, which is only sorted by its "
                "letters; make it an ordered categorical"
            )
    return [int(sign) for sign in signs]
