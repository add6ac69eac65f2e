"""A tree's nodes as the `Tree` that scikit-learn, and the tools built on it, can read."""

from typing import Any

import numpy as np

from woodlot import _core
from woodlot._sklearn import NODE_DTYPE, Tree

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
_ARRAYS = {*_FIELDS, "children_left", "children_right", "value"} - {"left_child", "right_child"}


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


def _read_only(name: str) -> property:
    def get(tree: Tree) -> Any:
        array = getattr(Tree, name).__get__(tree)
        array.flags.writeable = False
        return array

    return property(get)


for _name in _ARRAYS:
    setattr(ReadOnlyTree, _name, _read_only(_name))


def sklearn_tree(model: _core.Model, kind: Any = Tree) -> Any:
    """A new `Tree`, or one of this `kind`, that holds the nodes of a model of one tree."""
    table = model.tree_table()
    nodes = np.zeros(model.nodes, NODE_DTYPE)
    for field, column in _FIELDS.items():
        nodes[field] = table[column]
    widths = np.array(model.classes or [1] * model.outputs, np.intp)
    # Each output gets as many columns as the widest has classes.
    used = np.arange(widths.max()) < widths[:, np.newaxis]
    if used.all():
        values = table["values"].reshape(model.nodes, *used.shape)
    else:
        values = np.zeros((model.nodes, *used.shape))
        values[:, used] = table["values"].reshape(model.nodes, -1)
    tree = kind(model.features, widths, model.outputs)
    Tree.__setstate__(
        tree,
        {"max_depth": table["depth"], "node_count": model.nodes, "nodes": nodes, "values": values},
    )
    return tree
