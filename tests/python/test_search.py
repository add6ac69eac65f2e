"""The searches and cross-validation, beside scikit-learn's own on the same estimators."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import model_selection
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import woodlot
from support import data, make, sales
from woodlot import _core, _folds

NESTED = {"max_depth": [2, None], "min_samples_split": [2, 30], "n_estimators": [5, 2]}


def assert_same(ours, theirs):
    assert list(ours) == list(theirs)
    for key in ours:
        if "test_" in key or "train_" in key:
            assert_allclose(ours[key], theirs[key], rtol=1e-12, atol=1e-14, err_msg=key)


def search_both(model, grid, X, y, params=(), **options):
    ours, theirs = (
        own.GridSearchCV(model, grid, **{"cv": 2, **options}).fit(X, y, **dict(params))
        for own in (woodlot, model_selection)
    )
    assert_same(ours.cv_results_, theirs.cv_results_)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert {k for k in vars(ours) if k[0] != "_"} == {k for k in vars(theirs) if k[0] != "_"}
    assert (ours.best_params_, ours.n_splits_) == (theirs.best_params_, theirs.n_splits_)
    assert ours.best_estimator_.fingerprint() == theirs.best_estimator_.fingerprint()
    return ours


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("RandomForestClassifier", NESTED | {"class_weight": [None, "balanced"]}),
        ("ExtraTreesRegressor", {"max_leaf_nodes": [4, 9, None], "ccp_alpha": [0, 0.01]}),
        ("RandomForestRegressor", {"min_impurity_decrease": [0, 0.01], "oob_score": [False, True]}),
        ("DecisionTreeClassifier", [{"max_depth": [1, 3]}, {"min_samples_leaf": [0.1, 4]}]),
        ("HistGradientBoostingClassifier", {"max_iter": [2, 4], "learning_rate": [0.1, 0.5]}),
        ("GradientBoostingRegressor", {"n_estimators": [4, 2], "subsample": [0.5]}),
        ("RandomForestQuantileRegressor", {"max_depth": [2, 4], "n_estimators": [4]}),
    ],
)
def test_a_grid_gets_scikit_learns_scores(name, grid):
    X, y = data(model := make(name))
    search_both(model, grid, X, y, return_train_score=True)
    search_both(model, grid, X, y, {"sample_weight": np.arange(len(y)) % 3})


def test_frames_sparse_rows_groups_and_folds_that_do_not_rise():
    model, grid = make("RandomForestRegressor"), {"max_depth": [3, 6]}
    frame, y = sales(400, 20)
    found = search_both(model, grid, frame, pd.Series(y, name="sold"))
    assert_array_equal(pickle.loads(pickle.dumps(found)).predict(frame), found.predict(frame))
    X, y = data(model)
    numbers = pd.DataFrame(X).add_prefix("x").assign(key=2**40 + np.arange(len(y)))
    search_both(model, grid, numbers, y, cv=ShuffleSplit(2, random_state=0))
    search_both(model, grid, numbers, np.c_[y, -y], {"groups": y > 1}, cv=GroupKFold(2))
    search_both(model, grid, csr_array(X), list(y))


def test_several_scores_a_rare_class_and_a_random_search():
    X, y = data(model := make("RandomForestClassifier"))
    y[0] = 7
    scoring = {"right": "accuracy", "nodes": lambda own, X, y: own[0].tree_.node_count}
    search_both(model, NESTED, X, y, scoring=scoring, refit="right")
    ours, theirs = (
        own.RandomizedSearchCV(model, NESTED, n_iter=4, cv=2, random_state=0).fit(X, y)
        for own in (woodlot, model_selection)
    )
    assert_same(ours.cv_results_, theirs.cv_results_)


def test_a_grid_ranks_once_and_grows_only_its_largest_candidates(monkeypatch):
    calls, original = [], _core.Ranked

    class Counted:
        def __init__(self, *arguments):
            calls.append("rank")
            self.own = original(*arguments)

        def fit(self, *arguments):
            calls.append("fit")
            return self.own.fit(*arguments)

    monkeypatch.setattr(_core, "Ranked", Counted)
    X, y = data(model := make("RandomForestClassifier", random_state=None))
    woodlot.GridSearchCV(model, NESTED | {"min_samples_leaf": [1, 3]}, cv=3, n_jobs=-1).fit(X, y)
    assert calls == ["rank"] + ["fit"] * 6


def test_fits_that_fail_get_the_error_score():
    X, y = data(model := make("DecisionTreeRegressor"))
    grid = {"max_depth": [-1, "deep", 2]}
    with pytest.warns(FitFailedWarning, match="4 fits failed out of a total of 6"):
        found = search_both(model, grid, X, y, error_score=-9, scoring=["r2"], refit="r2")
    assert list(found.cv_results_["mean_test_r2"][:2]) == [-9, -9]
    with pytest.raises(ValueError, match="max_depth"):
        woodlot.GridSearchCV(model, grid, error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        woodlot.cross_val_score(model, X * np.inf, y)
    with pytest.raises(ValueError, match="Invalid parameter 'depth'"):
        woodlot.GridSearchCV(model, {"depth": [1]}).fit(X, y)


def test_cross_validation_gives_what_scikit_learns_does():
    X, y = data(model := make("RandomForestClassifier"))
    X, asked = pd.DataFrame(X).add_prefix("x"), ("train_score", "estimator", "indices")
    options = {f"return_{name}": True for name in asked} | {"cv": 3}
    options |= {"scoring": ["accuracy", "roc_auc_ovr"], "params": {"sample_weight": 1.5 + y}}
    ours, theirs = (
        own.cross_validate(model, X, y, **options) for own in (woodlot, model_selection)
    )
    assert_same(ours, theirs)
    assert_array_equal(ours["indices"]["test"][2], theirs["indices"]["test"][2])
    for own, other in zip(ours["estimator"], theirs["estimator"], strict=True):
        assert (own.fingerprint(), list(own.feature_names_in_)) == (other.fingerprint(), list(X))
        assert_array_equal(own.estimators_samples_[0], other.estimators_samples_[0])
    for own in model, make_pipeline(StandardScaler(), model):
        expected = model_selection.cross_val_score(own, X, y, cv=2)
        assert_array_equal(woodlot.cross_val_score(own, X, y, cv=2), expected)
    pipeline = make_pipeline(StandardScaler(), model)
    grids = (woodlot.GridSearchCV, model_selection.GridSearchCV)
    grid = {"randomforestclassifier__max_depth": [1, 2]}
    assert_same(*(own(pipeline, grid, cv=2).fit(X, y).cv_results_ for own in grids))


@pytest.mark.parametrize(
    "name", ["GridSearchCV", "RandomizedSearchCV", "cross_validate", "cross_val_score"]
)
def test_the_signatures_are_scikit_learns(name):
    ours, theirs = (inspect.signature(getattr(own, name)) for own in (woodlot, model_selection))
    assert [(k, own.kind, repr(own.default)) for k, own in ours.parameters.items()] == [
        (k, own.kind, repr(own.default)) for k, own in theirs.parameters.items()
    ]


def test_a_job_for_a_gpu_starts_no_processes():
    for device, jobs in ("cuda", None), ("cpu", -1), ("auto", -1):
        pipeline = make_pipeline(StandardScaler(), make("RandomForestClassifier", device=device))
        assert _folds.jobs_for(pipeline, np.eye(9), -1) == jobs


@pytest.mark.gpu
def test_the_gpu_gives_the_same_scores_and_keeps_nothing():
    X, y = data(make("RandomForestClassifier"), 60)
    before = _core.device_bytes()
    results = [
        woodlot.GridSearchCV(
            make("RandomForestClassifier", n_estimators=2, device=device),
            {"max_depth": [1, 3]},
            cv=2,
            refit=False,
        )
        .fit(X, y)
        .cv_results_
        for device in ("cuda", "cpu")
    ]
    assert_same(*results)
    assert _core.device_bytes() <= before


def test_a_search_warns_once_of_categories_that_a_fold_lacks():
    with pytest.warns(UserWarning, match="not seen in training") as warned:
        woodlot.GridSearchCV(make("DecisionTreeRegressor"), {"max_depth": [1, 2]}).fit(*sales(200))
    assert len(warned) == 1
