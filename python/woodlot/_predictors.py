"""A histogram booster's trees and bins as scikit-learn's own has them."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot import _core, _sklearn
from woodlot._sklearn import BITS, Categories

_PAST_FLOAT32 = 2.0**128
NO_THRESHOLD = (
    "this model has subset splits, which have no threshold, so a tool that reads only thresholds "
    "would get another model; fit with categorical_features=None"
)


class SubsetPredictor:
    """An exported tree whose nodes no tool can mistake for thresholds. Its pickle is plain."""

    def __init__(self, plain: Any) -> None:
        self._plain = plain

    def __getattr__(self, name: str) -> Any:
        if name == "nodes":
            raise ValueError(NO_THRESHOLD)
        return getattr(self._plain, name)

    def __reduce__(self) -> Any:
        return next, (iter([self._plain]),)

    def __deepcopy__(self, memo: dict[int, Any]) -> "SubsetPredictor":
        return SubsetPredictor(deepcopy(self._plain, memo))


def categories_of(model: _core.Model) -> Categories:
    """The categories that the trees name. All others go where missing values go."""
    named: dict[int, set[float]] = {}
    for index in range(model.trees if model.has_subsets else 0):
        table = model.tree(index).tree_table()
        for node, values in table["subsets"].items():
            named.setdefault(int(table["feature"][node]), set()).update(values)
    if any(len(own) >= BITS for own in named.values()):
        raise ValueError(f"scikit-learn holds at most {BITS - 1} categories of one feature")
    return {at: np.array(sorted(own), np.float32) for at, own in sorted(named.items())}


def convert(model: _core.Model, categories: Categories) -> tuple[list[list[Any]], Any]:
    """The predictors of each round, and a bin mapper with the thresholds that they use."""
    trees = [_nodes(model.tree(index).tree_table(), categories) for index in range(model.trees)]
    cuts = np.concatenate([nodes[_is_cut(nodes)] for nodes, _ in trees])
    cuts = cuts[np.isfinite(cuts["num_threshold"])]
    cuts = cuts[np.argsort(cuts["feature_idx"], kind="stable")]
    starts = np.searchsorted(cuts["feature_idx"], np.arange(1, model.features))
    thresholds = list(map(np.unique, np.split(cuts["num_threshold"], starts)))
    for nodes, _ in trees:
        for node in np.flatnonzero(_is_cut(nodes)):
            place = np.searchsorted(
                thresholds[nodes["feature_idx"][node]], nodes["num_threshold"][node]
            )
            nodes["bin_threshold"][node] = min(place, BITS - 2)
    for feature, values in categories.items():
        thresholds[feature] = np.arange(len(values), dtype=np.float64)
    predictors, width = [_sklearn.new_predictor(*own) for own in trees], len(model.baseline)
    rounds = [predictors[first : first + width] for first in range(0, len(trees), width)]
    return rounds, _sklearn.new_bin_mapper(thresholds, list(categories))


def complete(plain: Any, model: _core.Model, categories: Categories) -> None:
    """Gives an exported booster what its predictions need.

    It gets no seed, so a warm start fails: scikit-learn would put the rows in bins of its own, and
    send them down these trees by the numbers of those.
    """
    plain._predictors, plain._bin_mapper = convert(model, categories)
    if categories:
        plain._predictors = [list(map(SubsetPredictor, own)) for own in plain._predictors]
    plain._baseline_prediction, plain._n_features = np.array([model.baseline]), model.features
    is_categorical = plain._bin_mapper.is_categorical_ > 0
    plain.is_categorical_ = plain._is_categorical_remapped = is_categorical if categories else None
    plain._preprocessor = _sklearn.in_place_codes(categories, model.features)


def _is_cut(nodes: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((nodes["is_leaf"] | nodes["is_categorical"]) == 0)


def _nodes(table: dict[str, Any], categories: Categories) -> tuple[NDArray[Any], NDArray[Any]]:
    """A tree's nodes, and the bitset of the codes that each subset split sends left."""
    left, right, is_leaf = table["left"], table["right"], table["left"] < 0
    nodes, costs = _sklearn.new_predictor_nodes(len(left)), table["impurity"] * table["weight"]
    nodes["value"], nodes["count"], nodes["is_leaf"] = table["values"], table["rows"], is_leaf
    nodes["left"], nodes["right"] = np.maximum(left, 0), np.maximum(right, 0)
    nodes["feature_idx"] = np.maximum(table["feature"], 0)
    nodes["missing_go_to_left"] = table["missing_left"]
    nodes["gain"] = np.where(is_leaf, -1, costs - costs[left] - costs[right])
    for node in np.flatnonzero(~is_leaf):
        nodes["depth"][[left[node], right[node]]] = nodes["depth"][node] + 1
    thresholds, exact = _for_float64(table["threshold"]), table["exact_splits"]
    thresholds[exact] = table["threshold"][exact]
    nodes["num_threshold"] = np.where(is_leaf | np.isnan(thresholds), 0, thresholds)
    bitsets = np.zeros((len(table["subsets"]), BITS), bool)
    for index, (node, subset) in enumerate(table["subsets"].items()):
        values = categories[table["feature"][node]]
        bitsets[index, : len(values)] = np.isin(values, np.float32(subset))
        bitsets[index] ^= table["missing_left"][node]
        nodes["is_categorical"][node], nodes["bitset_idx"][node] = 1, index
    return nodes, np.packbits(bitsets, axis=1, bitorder="little").view("<u4")


def _for_float64(thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    """scikit-learn compares float64, where woodlot first rounds it to float32. Each threshold
    becomes the greatest float64 that is rounded to the left of it."""
    with np.errstate(over="ignore"):
        near = thresholds.astype(np.float32)
        below = np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near)
        ends = np.array([below, np.nextafter(below, np.float32(np.inf))], np.float64)
        middle = ends.clip(-_PAST_FLOAT32, _PAST_FLOAT32).mean(axis=0)
        last = np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)
    return np.where(thresholds == np.inf, np.inf, last)
