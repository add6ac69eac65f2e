"""scikit-learn's own fitted trees and ensembles, as models that the core can explain."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.validation import check_is_fitted

import woodlot
from woodlot import _core, _sklearn
from woodlot._features import packed


class Nodes(NamedTuple):
    """A tree's columns, as the core takes them."""

    left: NDArray[np.int64]
    right: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    weight: NDArray[np.float64]
    values: NDArray[np.float64]
    subsets: dict[int, list[int]]


def _nodes(left_codes: dict[int, NDArray[np.bool_]], *columns: Any) -> Nodes:
    dtypes = (np.int64, np.int64, np.int64, np.float64, np.bool_, np.float64, np.float64)
    lists: Any = [packed(own, dtype).ravel() for own, dtype in zip(columns, dtypes, strict=True)]
    subsets = {at: np.flatnonzero(own != lists[4][at]).tolist() for at, own in left_codes.items()}
    return Nodes._make([*lists, subsets])


def _is(estimator: Any, *kinds: str) -> bool:
    """Whether it is of scikit-learn's own class, even under the patch."""
    names = (kind + task for kind in kinds for task in ("Classifier", "Regressor"))
    return any(getattr(woodlot, name)._original in type(estimator).__mro__ for name in names)


def model_of(estimator: Any) -> _core.Model:
    """It predicts a booster's scores, and any other's values or probabilities."""
    kinds = (
        "DecisionTree",
        "RandomForest",
        "ExtraTrees",
        "GradientBoosting",
        "HistGradientBoosting",
    )
    if not _is(estimator, *kinds):
        raise TypeError(
            "TreeExplainer takes a tree, a forest or a gradient booster, of woodlot or of "
            f"scikit-learn, not {type(estimator).__name__}. Of a pipeline or a search, give it the "
            "fitted estimator inside"
        )
    check_is_fitted(estimator)
    baseline: list[float] = []
    if has_bins := _is(estimator, "HistGradientBoosting"):
        baseline, parts = _sklearn.parts_of_histogram_booster(estimator)
        trees = [_of_predictor(*own, _sklearn.columns_of(estimator)) for own in parts]
    elif _is(estimator, "GradientBoosting"):
        check_constant_start(estimator.init_)
        baseline = _sklearn.first_scores(estimator)
        trees = [_of_tree(own, estimator.learning_rate) for own in estimator.estimators_.flat]
    else:
        trees = [_of_tree(own, 1) for own in getattr(estimator, "estimators_", [estimator])]
    return _core.model_of_trees(estimator.n_features_in_, trees, baseline, has_bins)


def check_constant_start(init: Any) -> None:
    """Refuses an exact booster whose first scores depend on the row."""
    is_dummy = isinstance(init, DummyRegressor) or (
        isinstance(init, DummyClassifier) and init.strategy != "stratified"
    )
    if not (is_dummy or isinstance(init, str)):
        raise ValueError(
            f"TreeExplainer cannot explain the {type(init).__name__} that was given as init"
        )


def _of_tree(estimator: Any, rate: float) -> Nodes:
    tree = estimator.tree_
    # Each output has as many columns as the widest has classes.
    is_used = np.arange(tree.max_n_classes) < np.asarray(tree.n_classes)[:, np.newaxis]
    return _nodes(
        _sklearn.left_codes(tree, estimator),
        tree.children_left,
        tree.children_right,
        tree.feature,
        _sklearn.Tree.threshold.__get__(tree),
        tree.missing_go_to_left,
        tree.weighted_n_node_samples,
        tree.value[:, is_used] * rate,
    )


def _of_predictor(nodes: NDArray[Any], bitsets: NDArray[Any], columns: NDArray[np.intp]) -> Nodes:
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
    subsets = np.flatnonzero(nodes["is_categorical"] & (left >= 0)).tolist()
    left_codes = {at: _sklearn.bits_of(bitsets[nodes["bitset_idx"][at]]) for at in subsets}
    others = (nodes[field] for field in ("num_threshold", "missing_go_to_left", "count", "value"))
    return _nodes(left_codes, left, nodes["right"], columns[nodes["feature_idx"]], *others)
