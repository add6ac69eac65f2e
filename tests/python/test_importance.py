"""Permutation importance, on held-out rows and out of bag."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import inspection
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression

import woodlot
from support import BOOSTERS, data, make, sales


def check(model, X, y, **options):
    options = {"n_repeats": 2, "random_state": 0, **options}
    ours, theirs = (
        own.permutation_importance(model, X, y, **options) for own in (woodlot, inspection)
    )
    for name in [None] if "importances" in theirs else theirs:
        own, other = (ours, theirs) if name is None else (ours[name], theirs[name])
        assert list(own) == list(other)
        assert_array_equal(own.importances, other.importances)
        assert_allclose(own.importances_std, other.importances_std, atol=1e-15)
    return ours


@pytest.mark.parametrize("name", ["RandomForestClassifier", "DecisionTreeRegressor", *BOOSTERS])
def test_the_importances_are_scikit_learns(name):
    X, y = data(model := make(name))
    y = np.array(["low", "mid", "top"])[y] if is_classifier(model) else y
    assert check(model.fit(X, y), X, y).importances_mean[0] > 0.05
    scoring = ["neg_log_loss", "f1_macro"] if is_classifier(model) else "neg_mean_absolute_error"
    check(model, X, y, scoring=scoring, sample_weight=np.arange(len(y)) % 3, max_samples=0.5)
    for weights in np.linspace(0, 2, len(y)), np.arange(len(y)) % 3, np.ones(len(y), "f4") / 3:
        check(model, X, y, sample_weight=weights)
    if is_classifier(model):
        check(model.fit(X, y == "top"), X, y == "top", scoring="accuracy")


def test_text_dates_many_columns_several_outputs_and_sparse_rows():
    frame, y = sales(400, 20)
    for name in "RandomForestClassifier", "HistGradientBoostingClassifier":
        check(make(name).fit(frame, y > 1), frame, y > 1, scoring="roc_auc")
    X, y = data(model := make("DecisionTreeClassifier"), 60, 70)
    expected = check(model.fit(X, y), X, y)
    sparse = woodlot.permutation_importance(model, csr_array(X), y, n_repeats=2, random_state=0)
    assert_array_equal(sparse.importances, expected.importances)
    check(model.fit(X[:, :3], np.c_[y > 0, y > 1]), X[:, :3], np.c_[y > 0, y > 1])


def test_other_estimators_and_scorers_go_through_scikit_learn():
    X, y = data(model := make("DecisionTreeRegressor"))
    check(LinearRegression().fit(X, y), X, y)
    check(model.fit(X, y), X, y, scoring=lambda own, X, y: own.score(X, y) + X[0, 1])
    ours, theirs = (inspect.signature(own.permutation_importance) for own in (woodlot, inspection))
    assert list(ours.parameters) == list(theirs.parameters)
    with pytest.raises(ValueError, match="n_repeats"):
        woodlot.permutation_importance(model, X, y, n_repeats=0)
    with pytest.raises(ValueError, match="max_samples"):
        woodlot.permutation_importance(model, X, y, max_samples=999)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "RandomForestClassifier"])
def test_random_ids_have_no_out_of_bag_importance(name):
    frame, y = sales(1500, 20)
    frame["key"] = np.random.default_rng(0).permutation(len(y))
    model = make(name, n_estimators=40)
    y = y > 1 if is_classifier(model) else y
    found = woodlot.oob_permutation_importance(model.fit(frame, y), frame, y)
    falls = dict(zip(frame, found.importances_mean, strict=True))
    assert found.importances.shape == (5, 40)
    assert min(falls["shop"], falls["day"]) > 0.05 > 0.01 > max(abs(falls["id"]), abs(falls["key"]))
    assert model.feature_importances_[-1] > 0.02
    with pytest.raises(ValueError, match="those of the fit"):
        woodlot.oob_permutation_importance(model, frame[::-1], y[::-1])


def test_the_out_of_bag_fall_is_that_of_a_shuffle():
    # Shuffling a term of the target adds twice its variance to the squared error.
    X = np.random.default_rng(0).integers(5, size=(4000, 3)).astype(np.float32)
    y = 2 * X[:, 0] + X[:, 1]
    for rows in X, csr_array(X):
        model = make("RandomForestRegressor").fit(rows, y)
        falls = woodlot.oob_permutation_importance(model, rows, y).importances_mean
        assert_allclose(falls, [1.6, 0.4, 0], atol=0.05)
    with pytest.raises(ValueError, match="bootstrap=True"):
        woodlot.oob_permutation_importance(make("ExtraTreesRegressor").fit(X, y), X, y)
    with pytest.raises(TypeError, match="only a woodlot forest"):
        woodlot.oob_permutation_importance(make("DecisionTreeRegressor").fit(X, y), X, y)
