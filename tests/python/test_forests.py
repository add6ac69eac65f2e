"""What only forests have: members, bootstrap, out-of-bag rows and warm starts."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_array
from sklearn.base import clone, is_classifier
from sklearn.ensemble._forest import _generate_sample_indices
from sklearn.exceptions import NotFittedError
from sklearn.utils import compute_sample_weight

from support import FORESTS, data, fitted, make, values


def mean_of(trees, X):
    return np.mean([values(tree, X) for tree in trees], axis=0)


@pytest.mark.parametrize("name", FORESTS)
def test_a_member_is_the_single_tree_of_its_seed_and_rows(name):
    forest = make(name, bootstrap=True, max_samples=0.7, max_features=2)
    X, y = data(forest)
    forest.fit(X, y, np.arange(len(y)) % 3).set_params(max_depth=1)
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        assert len(rows) == int(0.7 * (np.arange(len(y)) % 3).sum())
        assert (rows % 3 > 0).all()
        alone = clone(tree).fit(X, y, np.bincount(rows, minlength=len(y)))
        assert alone.fingerprint() == tree.fingerprint()
    assert_allclose(values(forest, X), mean_of(forest, X))


def test_balanced_subsample_balances_each_tree_s_own_rows():
    forest, X, y = fitted("RandomForestClassifier", class_weight="balanced_subsample", max_depth=2)
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        weights = np.bincount(rows, minlength=len(y)) * compute_sample_weight(
            "balanced", y, indices=rows
        )
        assert_allclose(tree.tree_.value, clone(tree).fit(X, y, weights).tree_.value)


@pytest.mark.parametrize("form", [np.asarray, csc_array])
@pytest.mark.parametrize("name", FORESTS)
def test_out_of_bag_rows_are_judged_by_the_trees_that_missed_them(name, form):
    forest = make(name, n_estimators=40, bootstrap=True, oob_score=True)
    X, y = data(forest)
    forest.fit(form(X), y, np.linspace(1, 2, len(y)))
    missed = [~np.isin(np.arange(len(y)), rows) for rows in forest.estimators_samples_]
    each = np.array([values(tree, X) for tree in forest])
    expected = [each[trees, row].mean(axis=0) for row, trees in enumerate(np.transpose(missed))]
    if is_classifier(forest):
        assert_allclose(forest.oob_decision_function_, expected)
        assert forest.oob_score_ == np.mean(np.argmax(expected, axis=1) == y)
    else:
        assert_allclose(forest.oob_prediction_, expected)
        assert forest.oob_score_ == pytest.approx(1 - np.mean((y - expected) ** 2) / y.var())
    assert not hasattr(forest.set_params(oob_score=False).fit(X, y), "oob_score_")


@pytest.mark.parametrize("name", FORESTS)
def test_a_forest_grown_in_steps_equals_the_forest_grown_at_once(name):
    forest, X, y = fitted(name, n_estimators=2, warm_start=True)
    forest = pickle.loads(pickle.dumps(forest)).set_params(n_estimators=7).fit(X, y)
    assert forest.fingerprint() == fitted(name, n_estimators=7)[0].fingerprint()


def test_members_keep_the_parameters_that_they_were_grown_with():
    forest, X, y = fitted("RandomForestClassifier", n_estimators=2, max_depth=1, warm_start=True)
    forest.set_params(n_estimators=3, max_depth=2, max_features=4).fit(X, y)
    grown = [(tree.max_depth, tree.get_depth(), tree.max_features_) for tree in forest]
    assert grown == [(1, 1, 2), (1, 1, 2), (2, 2, 4)]


def test_a_warm_start_refuses_other_classes():
    forest, X, y = fitted("RandomForestClassifier", warm_start=True)
    with pytest.raises(ValueError, match="same features, outputs and classes"):
        forest.set_params(n_estimators=6).fit(X, y + 1)


def sliced(forest, other):
    forest.estimators_ = forest.estimators_[1:3]


def merged(forest, other):
    forest.estimators_ += other.estimators_


def popped(forest, other):
    forest.estimators_.pop(0)


def swapped(forest, other):
    forest.estimators_[2] = other[0]


def refitted(forest, other):
    forest[0].fit(*data(forest, seed=1))


@pytest.mark.parametrize("edit", [sliced, merged, popped, swapped, refitted])
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_the_forest_follows_edits_to_its_members(task, edit):
    forest, X, _ = fitted("RandomForest" + task)
    untouched, before = copy.deepcopy(forest), forest.fingerprint()
    edit(forest, fitted("ExtraTrees" + task)[0])
    trees = list(forest.estimators_)
    for model in (pickle.loads(pickle.dumps(forest)), forest, forest.to_sklearn()):
        assert_allclose(values(model, X), mean_of(trees, X))
        assert [tree.get_params()["splitter"] for tree in model] == [t.splitter for t in trees]
        assert model.apply(X).shape == (len(X), len(model)) == (len(X), len(trees))
    assert forest.fingerprint() != before == untouched.fingerprint()


def test_a_forest_cut_short_grows_back_and_scores_its_out_of_bag_rows():
    forest, X, y = fitted("RandomForestRegressor", n_estimators=40, warm_start=True)
    whole = forest.fingerprint()
    del forest.estimators_[30:]
    with pytest.warns(UserWarning, match="does not fit new trees"):
        forest.set_params(n_estimators=30, oob_score=True).fit(X, y)
    direct = fitted("RandomForestRegressor", n_estimators=30, oob_score=True)[0]
    assert forest.oob_score_ == direct.oob_score_
    assert forest.set_params(n_estimators=40).fit(X, y).fingerprint() == whole


def test_a_forest_can_be_put_together_from_trees():
    source, X, _ = fitted("RandomForestRegressor")
    forest = make("RandomForestRegressor")
    forest.estimators_ = source.estimators_
    assert_array_equal(forest.predict(X), source.predict(X))
    forest.estimators_ = []
    with pytest.raises(NotFittedError):
        forest.predict(X)


def test_members_that_cannot_belong_are_refused():
    forest, X, y = fitted("RandomForestClassifier")
    forest.estimators_[0] = sklearn.tree.DecisionTreeClassifier().fit(X, y)
    with pytest.raises(TypeError, match="only woodlot's trees"):
        forest.predict(X)
    forest.estimators_[0] = make("DecisionTreeClassifier").fit(X, y > 0)
    with pytest.raises(ValueError, match="has the classes"):
        forest.predict(X)


def test_verbose_draws_a_bar(capsys):
    fitted("ExtraTreesRegressor")
    assert capsys.readouterr() == ("", "")
    fitted("ExtraTreesRegressor", verbose=1)
    assert "#] 5/5 trees" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["RandomForestRegressor", "RandomForestClassifier"])
def test_rows_that_every_tree_drew_are_nan_and_leave_the_score(name):
    forest = make(name, n_estimators=3, oob_score=True)
    X, y = data(forest)
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest.fit(X, y + 1000)
    drawn = np.all([np.isin(range(200), rows) for rows in forest.estimators_samples_], axis=0)
    if is_classifier(forest):
        estimates = forest.oob_decision_function_
        expected = np.mean(estimates[~drawn].argmax(axis=1) == y[~drawn])
    else:
        estimates = forest.oob_prediction_[:, None]
        expected = 1 - np.mean((estimates[~drawn, 0] - 1000 - y[~drawn]) ** 2) / y[~drawn].var()
    assert_array_equal(np.isnan(estimates).all(axis=1), drawn)
    assert drawn.any()
    assert forest.oob_score_ == pytest.approx(expected)


def test_a_class_that_weights_leave_with_no_out_of_bag_row_is_named():
    forest = make("RandomForestClassifier", n_estimators=50, oob_score=True)
    with pytest.warns(UserWarning, match=r"every row of the classes \['rare'\]"):
        forest.fit(data(forest)[0], ["rare"] + ["usual"] * 199, [200] + [1] * 199)


def test_a_warm_start_scores_only_the_rows_that_its_earlier_trees_were_grown_on():
    rng = np.random.default_rng(0)
    X, y, order = rng.random((300, 4)), rng.integers(2, size=300), rng.permutation(300)
    forest = make("RandomForestClassifier", n_estimators=40, oob_score=True, warm_start=True)
    before = forest.fit(X, y).fingerprint()
    forest.set_params(n_estimators=41)
    for other in (X[order], y[order]), (X[:200], y[:200]), (X, y, np.arange(300) % 3):
        with pytest.raises(ValueError, match="oob_score needs every tree to be grown on these"):
            forest.fit(*other)
    assert forest.fingerprint() == before
    assert 0.4 < forest.fit(X, y).oob_score_ < 0.6
    forest.set_params(n_estimators=42, oob_score=False).fit(X[:200], y[:200])
    assert not hasattr(forest, "estimators_samples_")


def test_trees_with_other_categories_or_columns_cannot_join():
    def grown(towns, columns=("town", "size")):
        X = pd.DataFrame({"town": towns * 5, "size": range(5 * len(towns))})[list(columns)]
        return make("RandomForestRegressor").fit(X, range(len(X)))

    forest = grown(["Bath", "York"])
    before = forest.fingerprint()
    with pytest.raises(
        ValueError, match="other categories, units or derived features in column 'town'"
    ):
        merged(forest, grown(["York", "Zug"]))
    with pytest.raises(ValueError, match="was fitted on the columns"):
        merged(forest, grown(["Bath", "York"], ("size", "town")))
    assert (forest.fingerprint(), len(forest)) == (before, 5)
    merged(forest, grown(["York", "Bath"]))
    assert len(forest) == 10


@pytest.mark.parametrize("weights", [None, np.arange(200) % 3])
def test_a_tool_that_draws_a_tree_s_rows_again_gets_that_tree_s(weights):
    forest = make("RandomForestRegressor")
    forest.fit(*data(forest), weights)
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        again = _generate_sample_indices(tree.random_state, 200, len(rows), weights)
        assert_array_equal(again, rows)
    with pytest.raises(ValueError, match="Seed must be"):
        _generate_sample_indices(forest.to_sklearn()[0].random_state, 200, 200, None)


def test_nodes_refuse_an_edit_that_the_model_would_ignore():
    tree = fitted("RandomForestRegressor")[0][0]
    for name in "threshold", "children_left", "children_right", "feature", "value":
        with pytest.raises(ValueError, match="read-only"):
            getattr(tree.tree_, name)[0] = 9
    with pytest.raises(AttributeError, match="edit to_sklearn"):
        tree.tree_.max_depth = 1
    plain = tree.to_sklearn()
    plain.tree_.children_left[0] = plain.tree_.children_right[0] = -1
    assert len(set(plain.predict(data(tree)[0]))) == 1


def test_a_share_of_a_huge_weight_is_refused_by_name():
    forest = make("RandomForestRegressor", max_samples=0.5)
    with pytest.raises(ValueError, match=r"max_samples=0\.5 of a total weight of 1e\+30"):
        forest.fit([[0], [1]], [0, 1], [1e30, 1])
