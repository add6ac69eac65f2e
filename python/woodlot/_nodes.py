"""A tree's nodes as the `Tree` that scikit-learn, and the tools built on it, can read."""

from typing import Any

import numpy as np
from sklearn.tree._tree import NODE_DTYPE, Tree

from woodlot import _core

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


def sklearn_tree(model: _core.Model) -> Any:
    """A new `Tree` that holds the nodes of a model of one tree."""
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
    tree = Tree(model.features, widths, model.outputs)
    tree.__setstate__(
        {"max_depth": table["depth"], "node_count": model.nodes, "nodes": nodes, "values": values}
    )
    return tree
