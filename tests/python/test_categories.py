"""`categorical_features`. scripts/test-versions runs this under other releases of scikit-learn."""

import copy
import inspect
import itertools
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone, is_classifier
from sklearn.inspection import partial_dependence

import woodlot
from support import FORESTS, NAMES, make, need, values

HAS_BITSETS = (
    "categorical_features" in inspect.signature(sklearn.tree.ExtraTreeRegressor).parameters
)
TOWNS = np.array(["Ayr", "Bath", "Cork", "Deal", "Ely", "Fife"], object)
EFFECT = np.array([0.0, 9.0, 1.0, 8.0, 2.0, 7.0])


def table(model, rows=240):
    """Codes with gaps and a number, and a target that no threshold on the codes explains."""
    rng = np.random.default_rng(0)
    code, size = rng.integers(6, size=rows), rng.normal(size=rows).round(1)
    y = EFFECT[code] + size
    X = np.c_[size, np.where(rng.random(rows) < 0.1, np.nan, code)]
    return X, (y > 4.5).astype(int) if is_classifier(model) else y


def as_frame(X):
    towns = np.append(TOWNS, None)[np.nan_to_num(X[:, 1], nan=6).astype(int)]
    return pd.DataFrame({"size": X[:, 0], "town": pd.Categorical(towns)})


def fitted(name, **parameters):
    model = make(name, categorical_features=[1], **parameters)
    X, y = table(model)
    return model.fit(X, y), X, y


def test_a_stump_finds_the_best_of_all_subsets_under_weights():
    model = make("DecisionTreeRegressor", max_depth=1, categorical_features=[0])
    X, y = table(model)
    codes, weights = np.nan_to_num(X[:, 1], nan=6), 1.0 + np.arange(len(y)) % 3

    def error(left):
        return sum(
            np.cov(y[own], aweights=weights[own], ddof=0) * weights[own].sum()
            for own in (left, ~left)
        )

    subsets = itertools.chain(*(itertools.combinations(range(7), size) for size in (1, 2, 3)))
    best = min(error(np.isin(codes, subset)) for subset in subsets)
    assert_allclose(error(model.fit(X[:, 1:], y, weights).apply(X[:, 1:]) == 1), best)


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "ExtraTreesClassifier"])
def test_every_way_to_name_and_hold_a_column_gives_one_model(name):
    model, X, y = fitted(name)
    frame = as_frame(X)
    cases = [
        (X, [False, True]),
        (X.tolist(), np.array([1], np.uint8)),
        (frame.to_numpy(), [1]),
        (frame.to_numpy().tolist(), (1, 1)),
        (frame, ["town"]),
        (frame.astype({"town": object}), pd.Index(["town"])),
        (frame, "from_dtype"),
        (need("polars").from_pandas(frame), "from_dtype"),
        (pa.table(frame), "from_dtype"),
        (pd.DataFrame(X, columns=["a", "b"]), ["b"]),
    ]
    for rows, rule in cases:
        again = make(name, categorical_features=rule).fit(rows, y)
        assert_array_equal(again.is_categorical_, [False, True], strict=True)
        assert again.fingerprint() == model.fingerprint()
        assert_array_equal(values(again, rows), values(model, X))
    for rule in None, [], [False, False], "from_dtype":
        assert make(name, categorical_features=rule).fit(X, y).is_categorical_ is None


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"categorical_features": [0.5]}, "bool, int or str"),
        ({"categorical_features": [0, "town"]}, "bool, int or str"),
        ({"categorical_features": [True]}, "boolean mask"),
        ({"categorical_features": [2]}, "has 2 features"),
        ({"categorical_features": ["city"]}, "'city'"),
        ({"categorical_features": "town"}, "from_dtype"),
        ({"criterion": "absolute_error"}, "absolute_error"),
        ({"monotonic_cst": [0, 1]}, "column 'town' is one"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    model = make("RandomForestRegressor", **{"categorical_features": [1]} | parameters)
    X, y = table(model)
    with pytest.raises(ValueError, match=message):
        model.fit(as_frame(X), y)


def test_sparse_rows_are_refused():
    model, X, y = fitted("DecisionTreeRegressor")
    for call in model.predict, lambda rows: model.fit(rows, y):
        with pytest.raises(NotImplementedError, match="sparse"):
            call(csr_array(np.nan_to_num(X)))


@pytest.mark.filterwarnings("ignore:.*not seen")
@pytest.mark.parametrize(
    "hold",
    [
        lambda ids: ids[:, None],
        lambda ids: ids[:, None].astype(float),
        lambda ids: ids[:, None].tolist(),
        lambda ids: ids[:, None].astype(str),
        lambda ids: pd.DataFrame({"id": ids}),
        lambda ids: need("polars").DataFrame({"id": ids}),
        lambda ids: pd.DataFrame({"id": ids.astype("M8[s]")}),
    ],
)
def test_ids_that_float32_would_merge_stay_apart(hold, tmp_path):
    ids, y = 2**30 + np.arange(60) % 6, np.tile(EFFECT, 10)
    model = make("DecisionTreeRegressor", categorical_features=[0]).fit(hold(ids), y)
    woodlot.save(model, tmp_path / "model")
    for own in model, woodlot.load(tmp_path / "model"):
        assert_array_equal(own.predict(hold(ids[::-1].copy())), y[::-1])
        assert_array_equal(own.predict(hold(ids[3:4])), y[3:4])
        assert_array_equal(own.tree_.predict(own.encode(hold(ids))).ravel(), y)
        assert np.isnan(own.encode(hold(ids[:1] + 6))).all()


@pytest.mark.parametrize("name", NAMES)
def test_copies_keep_the_subsets_and_an_unseen_value_is_missing(name, tmp_path):
    model, X, y = fitted(name, ccp_alpha=1e-3)
    assert_array_equal(values(model, [[0, 2.5], [0, 77]]), values(model, [[0, np.nan]] * 2))
    woodlot.save(model, tmp_path / "model")
    loaded = woodlot.load(tmp_path / "model")
    for again in loaded, pickle.loads(pickle.dumps(model)), clone(loaded).fit(X, y):
        assert again.get_params() == model.get_params()
        assert_array_equal(again.is_categorical_, model.is_categorical_)
        assert_array_equal(values(again, X), values(model, X))
    if name in FORESTS:
        assert all(tree.is_categorical_[1] and tree.categorical_features[1] for tree in loaded)
        assert_allclose(np.mean([values(tree, X) for tree in loaded], axis=0), values(model, X))


def test_a_file_that_python_did_not_write_has_the_parameter(tmp_path):
    model, X, y = fitted("RandomForestRegressor")
    model._model.save(tmp_path / "model", model._model.names, [])
    loaded = woodlot.load(tmp_path / "model")
    assert loaded.categorical_features == [1]
    assert clone(loaded).fit(X, y).fingerprint() == loaded.fingerprint() == model.fingerprint()


def test_a_warm_start_needs_the_same_categorical_features():
    model, X, y = fitted("RandomForestRegressor", warm_start=True)
    whole = fitted("RandomForestRegressor", n_estimators=7)[0]
    assert model.set_params(n_estimators=7).fit(X, y).fingerprint() == whole.fingerprint()
    with pytest.raises(ValueError, match="categorical features of the earlier fit"):
        model.set_params(n_estimators=9, categorical_features=None).fit(X, y)


def test_tree_holds_the_subsets_and_gives_no_threshold_for_them():
    model, X, _ = fitted("DecisionTreeRegressor", max_depth=4)
    for tree in model.tree_, pickle.loads(pickle.dumps(model.tree_)):
        for row, leaf in zip(np.float32(X), model.apply(X), strict=True):
            node = 0
            while tree.children_left[node] >= 0:
                value = row[tree.feature[node]]
                if node in tree.subsets:
                    left = (value in tree.subsets[node]) != tree.missing_go_to_left[node]
                else:
                    left = value <= tree.threshold[node]
                node = (tree.children_left if left else tree.children_right)[node]
            assert node == leaf
        assert_array_equal(tree.predict(np.float32(X)).ravel(), model.predict(X))
        assert (tree.decision_path(np.float32(X)) != model.decision_path(X)).nnz == 0
    if HAS_BITSETS:
        assert_array_equal(sklearn.tree._tree.Tree.apply(tree, np.float32(X)), model.apply(X))
    for read in (
        sklearn.tree.export_text,
        sklearn.tree.export_graphviz,
        lambda own: np.array(own.tree_.threshold),
        lambda own: own.tree_.__getstate__(),
    ):
        with pytest.raises(ValueError, match="subset splits"):
            read(model)


@pytest.mark.parametrize("name", NAMES)
def test_an_export_predicts_the_same_or_is_refused(name):
    model = make(name, categorical_features=[1])
    X, y = table(model)
    X[:, 1] = X[:, 1] * 100.5 - 3
    model.fit(X, y)
    if not HAS_BITSETS:
        with pytest.raises(ValueError, match="cannot hold"):
            model.to_sklearn()
        return
    rows, plain = np.r_[X, [[0, 1], [0, 256 - 3]]], model.to_sklearn()
    assert b"woodlot" not in pickle.dumps(plain)
    for own in plain, pickle.loads(pickle.dumps(plain)):
        assert_allclose(values(own, rows), values(model, rows))
    with pytest.raises(ValueError, match="subset splits"):
        sklearn.tree.export_text(copy.deepcopy(plain[0] if name in FORESTS else plain))
    with pytest.raises(ValueError, match="could not convert"):
        plain.predict(as_frame(table(model)[0]).to_numpy())


def test_an_export_of_too_many_categories_is_refused_and_one_without_subsets_is_not():
    X, y = np.arange(1000.0)[:, None], np.random.default_rng(0).normal(size=1000)
    model = make("DecisionTreeRegressor", categorical_features=[0]).fit(X, y)
    assert_array_equal(model.tree_.predict(np.float32(X)).ravel(), y)
    with pytest.raises(ValueError, match="at most 256" if HAS_BITSETS else "cannot hold"):
        model.to_sklearn()
    X = np.c_[np.ones(1000), X]
    assert_array_equal(model.fit(X, y).to_sklearn().predict(X), y)


@pytest.mark.parametrize("features", [[0], [1], [1, 0]])
def test_partial_dependence_follows_the_subsets(features):
    model = make("RandomForestRegressor", categorical_features=[1], bootstrap=False)
    # On a full grid, the walk of the trees and the mean of predictions are the same.
    X = np.array(list(itertools.product([0.0, 1.0, 3.0], range(6))))
    frame = as_frame(X).astype({"town": object})
    for rows in X, frame:
        model.fit(rows, EFFECT[X[:, 1].astype(int)] * (1 + X[:, 0]))
        auto, brute = (
            partial_dependence(model, rows, features, method=m) for m in ("auto", "brute")
        )
        assert_allclose(auto.average, brute.average, atol=1e-12)


def test_only_categories_that_float32_merges_get_codes():
    y, tree = [0, 1, 0, 1], woodlot.DecisionTreeClassifier(categorical_features=[0])
    days = np.arange(4)[:, None] * 100 + 20240100
    assert tree.fit(days, y).predict(days.astype("f4")).tolist() == y
    for X in np.array([[1e8 + 0.25], [1e8 + 0.5], [0.1], [0.1 + 1e-10]]), days // 100 + 2**40:
        assert tree.fit(X, y).predict(X).tolist() == tree.predict(tree.encode(X)).tolist() == y
        with pytest.raises(ValueError, match="must come from encode"):
            tree.predict(X.astype("f4"))
        with pytest.raises(ValueError, match=r"float32 would merge|cannot hold"):
            tree.to_sklearn()
