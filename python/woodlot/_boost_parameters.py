"""The boosters' parameters in scikit-learn, and the core's `BoostParams`."""

import itertools
import json
from collections.abc import Callable, Sequence
from numbers import Integral
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from woodlot import _core, _parameters, _sklearn
from woodlot._parameters import Placing
from woodlot._training import Problem

_TREE = {
    "skip_constant_features": False,
    "max_depth": None,
    "max_leaf_nodes": None,
    "max_features": None,
    "min_samples_split": 2,
    "min_samples_leaf": 1,
    "min_weight_fraction_leaf": 0.0,
    "min_impurity_decrease": 0.0,
    "ccp_alpha": 0.0,
    "random_state": None,
}
_OF_HISTOGRAMS = ("max_depth", "max_leaf_nodes", "min_samples_leaf", "monotonic_cst")


class BoosterParameters(Placing, total=False):
    """What all four boosters take."""

    learning_rate: float
    subsample: float
    max_depth: int | None
    max_leaf_nodes: int | None
    warm_start: bool
    tol: float
    verbose: int
    random_state: int | np.random.RandomState | None


class HistogramParameters(BoosterParameters, total=False):
    """Only the regressor takes `quantile`, and only the classifier `class_weight`."""

    quantile: float | None
    max_iter: int
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int
    monotonic_cst: ArrayLike | dict[str, int] | None
    interaction_cst: Literal["pairwise", "no_interactions"] | Sequence[Any] | None
    early_stopping: Literal["auto"] | bool
    scoring: str | Callable[..., float] | None
    validation_fraction: float | None
    n_iter_no_change: int
    class_weight: Literal["balanced"] | dict[Any, float] | None


class ExactParameters(BoosterParameters, total=False):
    """Only the regressor takes `alpha`."""

    loss: str
    alpha: float
    n_estimators: int
    criterion: str
    min_samples_split: int | float
    min_samples_leaf: int | float
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    max_features: int | float | Literal["sqrt", "log2"] | None
    ccp_alpha: float
    init: Any
    validation_fraction: float
    n_iter_no_change: int | None
    launch: Literal["auto", "host", "device"]
    skip_constant_features: bool


def to_core(booster: Any, problem: Problem, share: float | None) -> dict[str, Any]:
    """All but the histogram and early stopping. `share` is the quantile of a loss with one."""
    own = {name: getattr(booster, name, default) for name, default in _TREE.items()}
    if (earlier := booster._earlier()) is not None:
        own["random_state"] = json.loads(earlier.params)["seed"]
    signs = booster._monotonic(problem)
    tree = SimpleNamespace(**own, criterion="squared_error", monotonic_cst=signs)
    loss, share = named_loss(booster.loss, share)
    return {
        "loss": loss if share is None else {loss: float(share)},
        "rounds": int(getattr(booster, booster._ROUNDS)),
        "learning_rate": float(booster.learning_rate),
        "subsample": float(booster.subsample),
        "validation_fraction": None,
        "early_stopping": None,
        "histogram": None,
        "tree": json.loads(_parameters.to_core(tree, problem, "best", None)),
    }


def named_loss(loss: Any, share: float | None) -> tuple[str, float | None]:
    """The name of a loss that may be an object of scikit-learn's, and any quantile of it."""
    if not isinstance(loss, str):
        return _sklearn.name_of_loss(loss)
    if loss == "quantile" and share is None:
        raise ValueError("loss='quantile' needs quantile, a number between 0 and 1")
    return loss, share if loss in ("quantile", "huber") else None


def stopping(booster: Any) -> dict[str, Any]:
    """The core's `EarlyStopping`."""
    return {"patience": int(booster.n_iter_no_change), "tolerance": float(booster.tol)}


def interactions(rule: Any, problem: Problem) -> list[list[int]]:
    """The core's groups for `interaction_cst`. A column brings its derived features with it."""
    encodings = problem.encodings
    sources = range(problem.features) if encodings is None else encodings.sources()
    columns = problem.features if encodings is None else encodings.columns
    if isinstance(rule, str):
        rule = itertools.combinations(range(columns), 2 if rule == "pairwise" else 1)
    try:
        groups = [set(group) for group in rule or ()]
    except TypeError:
        raise ValueError(
            f"Interaction constraints must be a sequence of tuples or lists, got: {rule!r}."
        ) from None
    features: list[list[int]] = [[] for _ in range(columns if groups else 0)]
    for feature, column in enumerate(sources if groups else ()):
        features[column].append(feature)
    for group in groups:
        if not all(isinstance(own, Integral) and 0 <= int(own) < columns for own in group):
            raise ValueError(
                "Interaction constraints must consist of integer indices in [0, n_features - 1] = "
                f"[0, {columns - 1}], specifying the position of features, got invalid indices: "
                f"{group!r}"
            )
    return [sorted(own for column in group for own in features[column]) for group in groups]


def from_core(model: _core.Model) -> tuple[str, dict[str, Any]]:
    """The kind of estimator, and its parameters, that train `model` again."""
    params, tree = json.loads(model.boost_params or ""), _parameters.from_core(model)
    loss, histogram, stop = params["loss"], params["histogram"], params["early_stopping"]
    loss, share = next(iter(loss.items())) if isinstance(loss, dict) else (loss, None)
    own = {name: params[name] for name in ("learning_rate", "subsample")}
    own |= {name: tree[name] for name in ("random_state", "categorical_features")} | {"loss": loss}
    if stop:
        own.update(n_iter_no_change=stop["patience"], tol=stop["tolerance"])
    if params["validation_fraction"] or (stop and histogram):
        own["validation_fraction"] = params["validation_fraction"]
    if share is not None:
        own["quantile" if histogram else "alpha"] = share
    if not histogram:
        own |= {name: tree[name] for name in _TREE} | {"n_estimators": params["rounds"]}
        return "GradientBoosting", own
    own |= {name: tree[name] for name in _OF_HISTOGRAMS}
    groups = [[at for at in group if at < _columns(model)] for group in histogram["interactions"]]
    return "HistGradientBoosting", own | {
        "max_iter": params["rounds"],
        "max_features": tree["max_features"] or 1.0,
        "max_bins": histogram["max_bins"],
        "l2_regularization": histogram["l2_regularization"],
        "interaction_cst": groups or None,
        "early_stopping": bool(stop),
    }


def _columns(model: _core.Model) -> int:
    return model.features if (encodings := model.encodings()) is None else encodings.columns
