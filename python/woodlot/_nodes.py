"""A tree's nodes as the `Tree` that scikit-learn, and the tools built on it, can read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from woodlot import _core, _sklearn
from woodlot._features import Features, read_features
from woodlot._sklearn import BITS, Categories, Tree

# The column of the core's table for each field of a node.
_FIELDS = {
    "left_child": "left",
    "right_child": "right",
    "feature": "feature",
    "threshold": "threshold",
    "impurity": "impurity",
    "n_node_samples": "rows",
    "weighted_n_node_samples": "weight",
    "missing_go_to_left": "missing_left",
}


READ_ONLY = (
    "tree_ is a copy of the model, so it cannot be changed; to edit a tree, edit to_sklearn()"
)
_NO_THRESHOLD = (
    "this tree has subset splits, which have no threshold, so a tool that reads only thresholds "
    "would get another model; `woodlot show` prints such a tree, and for other tools fit "
    "without categorical_features"
)
_ARRAYS = {*_FIELDS, "children_left", "children_right", "value", "split_kind"}


class ReadOnlyTree(Tree):
    """A `Tree` that refuses edits, which the model would not follow. Its copies are plain ones."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(READ_ONLY)

    def __setstate__(self, state: object) -> None:
        raise AttributeError(READ_ONLY)

    def __getstate__(self) -> dict[str, Any]:
        return {
            key: np.copy(own) if isinstance(own, np.ndarray) else own
            for key, own in super().__getstate__().items()
        }


def _frozen(tree: Any, name: str) -> Any:
    array = getattr(Tree, name).__get__(tree)
    array.flags.writeable = False
    return array


def _read_only(name: str) -> property:
    return property(lambda tree: _frozen(tree, name))


for _name in _ARRAYS.intersection(dir(Tree)):
    setattr(ReadOnlyTree, _name, _read_only(_name))


class Thresholds:
    """Gives the thresholds that exist, by index, and refuses to be an array of them all."""

    def __init__(self, values: NDArray[np.float64]) -> None:
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Thresholds({self._values})"

    def __getitem__(self, nodes: Any) -> Any:
        if np.isnan(found := self._values[nodes]).any():
            raise ValueError(_NO_THRESHOLD)
        return found

    def __getattr__(self, name: str) -> Any:
        if name == "__array_struct__" or hasattr(np.ndarray, name):
            raise ValueError(_NO_THRESHOLD)
        raise AttributeError(name)

    def __eq__(self, other: object) -> bool:
        raise ValueError(_NO_THRESHOLD)


class BitsetTree(Tree):
    """An exported `Tree` with subset splits, which a tool cannot mistake for thresholds.

    Its pickle is a plain `Tree`, and needs no woodlot.
    """

    @property
    def threshold(self) -> Thresholds:
        return Thresholds(_frozen(self, "threshold"))

    def __getstate__(self) -> dict[str, Any]:
        raise ValueError(_NO_THRESHOLD)

    def __reduce__(self) -> Any:
        return Tree, *_sklearn.tree_recipe(self)

    def __deepcopy__(self, _: object) -> "BitsetTree":
        arguments, state = _sklearn.tree_recipe(self)
        copy = BitsetTree(*arguments)
        copy.__setstate__(state)
        return copy


class SubsetTree(BitsetTree, ReadOnlyTree):
    """The `tree_` of a tree with subset splits. The core walks it, so every release can have it."""

    subsets: dict[int, NDArray[np.float32]]
    """For each subset split, the categories that do not go where missing values go."""
    _model: _core.Model
    _has_bitsets: bool

    def apply(self, X: Any) -> NDArray[np.intp]:
        return _core.apply(self._model, read_features(X, "csr", None), _on_cpu())

    def decision_path(self, X: Any) -> Any:
        return paths(self._model, read_features(X, "csr", None), _on_cpu())[0]

    def compute_partial_dependence(self, grid: Any, features: Any, out: Any) -> None:
        out += _core.partial_dependence(self._model, np.asarray(grid), list(features))

    def __reduce__(self) -> Any:
        return read_only_tree, (self._model, {})

    def __deepcopy__(self, _: object) -> "SubsetTree":
        return self


def _bitsets(tree: SubsetTree) -> Any:
    if not tree._has_bitsets:
        raise ValueError(
            f"a bitset holds only the categories 0 to {BITS - 1}, and this tree splits on others; "
            "read tree_.subsets"
        )
    return _frozen(tree, _sklearn.BITSET_ARRAY)


if _sklearn.HAS_BITSETS:
    setattr(SubsetTree, _sklearn.BITSET_ARRAY, property(_bitsets))


def _on_cpu() -> _core.Options:
    return _core.Options("cpu", "auto", None, None, None)


def paths(model: _core.Model, x: Features, options: _core.Options) -> tuple[Any, NDArray[np.intp]]:
    """The nodes that each row passes, and the column at which each tree starts."""
    offsets, nodes, roots = (part.view(np.intp) for part in _core.decision_paths(model, x, options))
    # liblinear, libsvm and others refuse 64-bit indices.
    index = np.int32 if max(len(nodes), roots[-1]) < 1 << 31 else np.intp
    places = nodes.astype(index, copy=False), offsets.astype(index, copy=False)
    passed = csr_array((np.ones_like(nodes), *places), (len(offsets) - 1, roots[-1]))
    return _sklearn.as_configured_sparse(passed), roots


def read_only_tree(model: _core.Model, counts: dict[int, int]) -> Any:
    """The `tree_` of a model of one tree, whose categorical features have these `counts` of codes.

    In a bitset, the bit of a category is its value.
    """
    table = model.tree_table()
    subsets = {node: np.array(own, np.float32) for node, own in table["subsets"].items()}
    counts = dict.fromkeys(table["feature"][list(subsets)].tolist(), BITS) | counts
    codes = {feature: np.arange(count, dtype=np.float32) for feature, count in counts.items()}
    if not subsets:
        return _tree(ReadOnlyTree, model, table, codes)
    has_bitsets = _sklearn.HAS_BITSETS and all(
        np.isin(own, codes[table["feature"][node]][:BITS]).all() for node, own in subsets.items()
    )
    tree = _tree(SubsetTree, model, table, codes, has_bitsets)
    vars(tree).update(subsets=subsets, _model=model, _has_bitsets=has_bitsets)
    return tree


def exported_categories(model: _core.Model, is_categorical: Any) -> Categories:
    """The categories that the trees name, which are all that an export must tell apart."""
    named: dict[int, set[float]] = {}
    ordered: set[int] = set()
    for index in range(model.trees if model.has_subsets or is_categorical is not None else 0):
        table = model.tree(index).tree_table()
        ordered.update(np.unique(table["feature"][~np.isnan(table["threshold"])]).tolist())
        for node, values in table["subsets"].items():
            named.setdefault(int(table["feature"][node]), set()).update(values)
    if both := ordered.intersection(named):
        raise ValueError(
            f"some trees split feature {min(both)} by subsets and others by thresholds, which one "
            "forest of scikit-learn's cannot hold"
        )
    if _sklearn.HAS_BITSETS and is_categorical is not None:
        for feature in set(np.flatnonzero(is_categorical).tolist()) - ordered:
            named.setdefault(feature, {0.0})
    categories = {at: np.array(sorted(own) or [0], np.float32) for at, own in named.items()}
    _sklearn.check_holds(categories)
    return categories


def exported_tree(model: _core.Model, categories: Categories) -> Any:
    """A new `Tree` that holds the nodes of a model of one tree."""
    kind = BitsetTree if model.has_subsets else Tree
    return _tree(kind, model, model.tree_table(), categories, True)


def _tree(
    kind: Any, model: _core.Model, table: Any, categories: Categories, has_bitsets: bool = False
) -> Any:
    widths = np.array(model.classes or [1] * model.outputs, np.intp)
    # Each output gets as many columns as the widest has classes.
    used = np.arange(widths.max()) < widths[:, np.newaxis]
    if used.all():
        values = table["values"].reshape(model.nodes, *used.shape)
    else:
        values = np.zeros((model.nodes, *used.shape))
        values[:, used] = table["values"].reshape(model.nodes, -1)
    bitsets = {
        node: np.isin(categories[table["feature"][node]][:BITS], np.float32(own))
        != bool(table["missing_left"][node])
        for node, own in (table["subsets"] if has_bitsets else {}).items()
    }
    fields = {field: table[column] for field, column in _FIELDS.items()}
    counts = _sklearn.category_counts(model.features, categories)
    return _sklearn.new_tree(kind, fields, values, table["depth"], widths, counts, bitsets)
