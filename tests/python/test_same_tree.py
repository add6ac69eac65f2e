"""Where no two splits tie, the tree is scikit-learn's."""

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import woodlot

CLASSIFYING = ["gini", "entropy", "log_loss"]
CRITERIA = [*CLASSIFYING, "squared_error", "poisson", "absolute_error"]

# Small nodes tie between features, so most cases stop above them.
PARAMETERS = {
    "max_depth": {"max_depth": 3, "min_samples_leaf": 9},
    "min_samples_leaf": {"min_samples_leaf": 25},
    "share_in_leaf": {"min_samples_leaf": 0.061},
    "min_samples_split": {"min_samples_split": 90, "min_samples_leaf": 9},
    "share_to_split": {"min_samples_split": 0.251, "min_samples_leaf": 9},
    "min_weight_fraction_leaf": {"min_weight_fraction_leaf": 0.07},
    "max_leaf_nodes": {"max_leaf_nodes": 9, "min_samples_leaf": 9},
    "min_impurity_decrease": {"min_impurity_decrease": 0.008, "min_samples_leaf": 9},
    "ccp_alpha": {"ccp_alpha": 0.01, "min_samples_leaf": 9},
    "monotonic_cst": {"monotonic_cst": [1, -1, 0], "min_samples_leaf": 20},
}


def problem(criterion, seed, features=3, outputs=1, classes=3, change=lambda X: X):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, features)).astype(np.float32)
    y = (X[:, 0] + np.sin(2 * X[:, -1]))[:, np.newaxis] + rng.normal(size=(400, outputs))
    y = np.digitize(y, np.arange(classes - 1)) if criterion in CLASSIFYING else np.exp(y / 2)
    # These weights add up exactly. With others, rounding makes scikit-learn split pure nodes.
    return change(X), y.squeeze(), rng.integers(2**19, 2**21, 400) / 2**20


def pair(criterion, parameters, **shape):
    """Both libraries' trees, on the first problem where scikit-learn's seed makes no difference."""
    name = "DecisionTree" + ("Classifier" if criterion in CLASSIFYING else "Regressor")
    for seed in range(20):
        X, y, weights = problem(criterion, seed, **shape)
        first, *others = (
            getattr(sklearn.tree, name)(criterion=criterion, random_state=k, **parameters).fit(
                X, y, weights
            )
            for k in range(10)
        )
        if all(np.array_equal(other.tree_.threshold, first.tree_.threshold) for other in others):
            ours = getattr(woodlot, name)(criterion=criterion, random_state=0, **parameters)
            return ours.fit(X, y, weights), first, (X, y, weights)
    pytest.fail("every problem has a tie")


def assert_same(ours, theirs, fit_arguments):
    X, a, b = fit_arguments[0], ours.tree_, theirs.tree_
    assert b.node_count > 4
    for name in ["children_left", "children_right", "feature", "threshold", "n_node_samples"]:
        assert_array_equal(getattr(a, name), getattr(b, name), name)
    for name in ["value", "impurity", "weighted_n_node_samples"]:
        assert_allclose(getattr(a, name), getattr(b, name), 1e-8, 1e-9, err_msg=name)
    splits = b.children_left >= 0
    assert_array_equal(a.missing_go_to_left[splits], b.missing_go_to_left[splits])
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert_array_equal(ours.apply(X), theirs.apply(X), strict=True)
    assert_array_equal(
        ours.decision_path(X).toarray(), theirs.decision_path(X).toarray(), strict=True
    )


@pytest.mark.parametrize("case", PARAMETERS)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_with_each_parameter(criterion, case):
    assert_same(*pair(criterion, PARAMETERS[case], classes=2 if case == "monotonic_cst" else 3))


def with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.15, np.nan, X)


@pytest.mark.parametrize(
    "shape",
    [
        {"outputs": 3},
        {"change": with_gaps},
        {"change": lambda X: np.round(3 * X)},
        {"change": lambda X: csr_array(X * (abs(X) > 0.6))},
    ],
    ids=["outputs", "missing", "repeated", "sparse"],
)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_with_each_kind_of_data(criterion, shape):
    assert_same(*pair(criterion, {"min_samples_leaf": 25}, **shape))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_grown_until_pure(criterion):
    assert_same(*pair(criterion, {}, features=1))


@pytest.mark.parametrize(
    ("class_weight", "outputs"),
    [("balanced", 1), ("balanced", 2), ({0: 3, 2: 0.25}, 1), ([{0: 3}, {1: 0.5}], 2)],
)
def test_with_class_weights(class_weight, outputs):
    parameters = {"class_weight": class_weight, "min_samples_leaf": 25}
    assert_same(*pair("gini", parameters, outputs=outputs))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_pruning_path(criterion):
    ours, theirs, arguments = pair(criterion, {"min_samples_leaf": 15})
    a, b = (model.cost_complexity_pruning_path(*arguments) for model in (ours, theirs))
    assert_allclose(a.ccp_alphas, b.ccp_alphas, atol=1e-10)
    assert_allclose(a.impurities, b.impurities, atol=1e-10)


@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample"])
def test_a_forest_without_chance(class_weight):
    X, y, weights = problem("gini", 0)
    parameters = {"bootstrap": False, "max_features": None, "max_depth": 3}
    ours, theirs = (
        library.RandomForestClassifier(3, class_weight=class_weight, **parameters).fit(
            X, y, weights
        )
        for library in (woodlot, sklearn.ensemble)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    assert_array_equal(ours.apply(X), theirs.apply(X), strict=True)
    (paths, roots), (their_paths, their_roots) = ours.decision_path(X), theirs.decision_path(X)
    assert type(paths) is type(their_paths)
    assert_array_equal(paths.toarray(), their_paths.toarray())
    assert_array_equal(roots, their_roots, strict=True)
    assert_array_equal(ours[0].predict(X), theirs[0].predict(X), strict=True)
