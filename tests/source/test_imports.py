"""Source files use one another in one direction only."""

from graphlib import TopologicalSorter

from imports import ROOT, graph

LAYERS = [
    "error",
    "numeric",
    "runtime",
    "data",
    "model",
    "train",
    "predict",
    "quantiles",
    "explain",
    "lib",
]
TREE = ROOT / "crates/tree/src"


def test_no_files_use_each_other_in_a_circle():
    uses = graph()
    assert TREE / "data/matrix.rs" in uses[TREE / "data/dataset.rs"]
    assert ROOT / "python/woodlot/_estimator.py" in uses[ROOT / "python/woodlot/_trees.py"]
    assert set(TopologicalSorter(uses).static_order()) >= set(uses)


def test_a_layer_of_the_tree_crate_uses_only_those_before_it():
    def layer(file):
        return LAYERS.index(file.relative_to(TREE).parts[0].removesuffix(".rs"))

    pairs = [(a, b) for a, used in graph().items() if a.is_relative_to(TREE) for b in used]
    assert pairs
    assert [(a, b) for a, b in pairs if layer(a) < layer(b)] == []
