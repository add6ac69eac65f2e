"""Small inputs that have tripped other libraries."""

import ctypes
import gc
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.ensemble import AdaBoostClassifier

import woodlot
from support import NAMES, data, make
from woodlot import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier


def column(*cells):
    return np.array(cells, float).reshape(-1, 1)


def test_a_tree_thousands_deep_fits_predicts_saves_and_loads(tmp_path):
    X, y = np.arange(4096).reshape(-1, 1), np.arange(4096) % 2
    woodlot.save(DecisionTreeClassifier().fit(X, y), tmp_path / "deep")
    model = woodlot.load(tmp_path / "deep")
    assert model.score(X, y) == 1
    assert model.get_depth() > 2000


def test_a_default_forest_learns_random_labels():
    rng = np.random.default_rng(0)
    X, y = rng.random((1000, 8)), rng.integers(0, 2, 1000)
    assert RandomForestClassifier(random_state=0).fit(X, y).score(X, y) > 0.99


def test_a_leaf_takes_no_row_as_wide_as_the_classes():
    X, y = np.random.default_rng(0).random((2000, 3)), np.arange(2000) % 1000
    model = DecisionTreeClassifier().fit(X, y)
    assert model.score(X, y) == 1
    assert model._model.bytes < 32 * model._model.nodes


def test_any_two_distinct_values_can_be_split():
    assert DecisionTreeClassifier().fit(column(0, 1e-7), [0, 1]).tree_.node_count == 3


@pytest.mark.parametrize("y", [1e9 + np.array([0, 0, 1, 1]), [0, 0, 1e-8, 1e-8]])
def test_targets_with_a_large_offset_or_a_tiny_scale_split(y):
    tree = DecisionTreeRegressor().fit(column(0, 1, 2, 3), y).tree_
    assert (tree.node_count, tree.threshold[0]) == (3, 1.5)


def test_an_outlier_costs_no_precision():
    X, y = column(0, 1, 2, 3, 4), [0, 0, 1, 1, 1e15]
    assert_array_equal(DecisionTreeRegressor().fit(X, y).predict(X), y)


def test_nan_is_split_from_a_single_value():
    X, y = column(5, 5, 5, np.nan, np.nan), [0, 0, 0, 1, 1]
    model = DecisionTreeClassifier().fit(X, y)
    assert (model.tree_.node_count, model.tree_.threshold[0]) == (3, np.inf)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("max_features", [1, 2])
def test_equal_columns_share_their_importance(max_features):
    model = RandomForestClassifier(200, max_features=max_features, random_state=0)
    X, y = data(model, features=1)
    assert_allclose(model.fit(np.hstack([X, X]), y).feature_importances_, 0.5, atol=0.05)


def test_boosting_drops_no_row_that_has_a_weight():
    dropped = []

    class Watched(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None, check_input=True):
            super().fit(X, y, sample_weight)
            dropped.append(np.count_nonzero(sample_weight) - self.tree_.n_node_samples[0])
            return self

    X, y = load_digits(return_X_y=True)
    boosted = AdaBoostClassifier(Watched(max_depth=5), n_estimators=50, random_state=0).fit(X, y)
    assert dropped == [0] * 50
    assert boosted.score(X, y) > 0.99


def test_poisson_splits_off_a_huge_count():
    tree = DecisionTreeRegressor(criterion="poisson").fit(column(0, 1, 2), [0, 1, 1e15]).tree_
    assert tree.threshold[0] == 1.5


@pytest.mark.parametrize("name", [name for name in NAMES if name.endswith("Classifier")])
def test_a_classifier_refuses_a_continuous_target(name):
    with pytest.raises(ValueError, match="Unknown label type: continuous"):
        make(name).fit(column(0, 1, 2), [0.5, 1.25, 2.0])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat_over_many_fits():
    def pages_after(fits):
        for k in range(fits):
            model.set_params(criterion=["gini", "entropy"][k % 2]).fit(X, y)
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        return int(Path("/proc/self/statm").read_text().split()[1])

    model = make("RandomForestClassifier", n_estimators=10, device="cpu")
    X, y = data(model, rows=4000)
    before = pages_after(40)
    # The model of one fit in eight, if it were leaked, would be this much.
    assert (pages_after(160) - before) * 4096 < 20 * model._model.bytes


def test_an_int8_constraint_array_is_left_alone():
    signs = np.array([1, 0, 0, 0, -1], np.int8)
    model = make("RandomForestClassifier", monotonic_cst=signs)
    X, y = data(model)
    assert model.fit(X, y > 0).fingerprint() == model.fit(X, y > 0).fingerprint()
    assert_array_equal(signs, [1, 0, 0, 0, -1])


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "RandomForestClassifier"])
def test_a_class_weight_finds_a_label_that_is_digits(name):
    whole = {"bootstrap": False} if name == "RandomForestClassifier" else {}
    for labels in ["0", "1"], np.array(["0", "1"], object), ["00", "1"]:
        model = make(name, class_weight={"1": 3}, **whole).fit([[0], [0]], labels)
        assert model.predict_proba([[0]]).tolist() == [[0.25, 0.75]]
