"""The estimators' interface: scikit-learn's, and what woodlot adds."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_array
from sklearn.utils.estimator_checks import check_estimator

import woodlot
from support import FORESTS, NAMES, data, fitted, make, run_python, values


def original(name):
    return getattr(sklearn.ensemble if name in FORESTS else sklearn.tree, name)


def failed_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 50
    return {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_check_estimator(name):
    failed = failed_checks(make(name))
    # A bootstrap draws other rows from weights than from repeats, in scikit-learn's forests too.
    allowed = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}
    assert set(failed) == (allowed if name.startswith("RandomForest") else set()), failed


@pytest.mark.parametrize("name", NAMES)
def test_it_has_every_parameter_and_attribute_of_the_original(name):
    cls, theirs = getattr(woodlot, name), original(name)
    reading = dict.fromkeys(["na_values", "decimal", "date_order", "first_year", "column_types"])
    new = {
        "device": "auto",
        "launch": "auto",
        "memory_limit": None,
        "skip_constant_features": False,
    }
    parameters, new = list(inspect.signature(cls).parameters.values()), new | reading
    if "categorical_features" not in inspect.signature(theirs).parameters:
        new["categorical_features"] = None
    assert parameters[: -len(new)] == list(inspect.signature(theirs).parameters.values())
    assert {own.name: own.default for own in parameters[-len(new) :]} == new
    X, y = data(cls())
    ours, theirs = cls().fit(X, y), theirs().fit(X, y)
    assert isinstance(ours, type(theirs))
    public = [{key for key in dir(model) if key[0] != "_"} for model in (ours, theirs)]
    added = {
        *new,
        "device_",
        "is_categorical_",
        "encode",
        "encoded_names",
        "fingerprint",
        "to_sklearn",
    }
    assert public[0] == public[1] | added
    for key in {"classes_", "n_classes_", "n_features_in_", "n_outputs_", "max_features_"} & public[
        1
    ]:
        assert_array_equal(getattr(ours, key), getattr(theirs, key), strict=True)
    assert name in ours._repr_html_()


@pytest.mark.parametrize("name", NAMES)
def test_nodes_are_spelled_out_only_on_request(name, monkeypatch):
    monkeypatch.setattr("woodlot._nodes.read_only_tree", None)
    monkeypatch.setattr("woodlot._core.draw_rows", None)
    model, X, y = fitted(name)
    model = pickle.loads(pickle.dumps(model))
    assert model.score(X, y) > 0.8
    assert model.feature_importances_.argmax() in (0, 4)
    assert model.apply(X).min() > 0
    assert "device_" in model._repr_html_()
    assert "_members" not in vars(model)


def test_tree_follows_a_new_fit_and_refuses_to_be_replaced():
    model, X, y = fitted("DecisionTreeClassifier")
    assert model.tree_ is model.tree_
    assert model.set_params(max_depth=1).fit(X, y).tree_.node_count == 3
    with pytest.raises(AttributeError, match="to_sklearn"):
        model.tree_ = model.tree_


@pytest.mark.parametrize("name", NAMES)
def test_only_the_seed_changes_the_model(name):
    def fingerprint(**parameters):
        return fitted(name, max_features=2, **parameters)[0].fingerprint()

    assert fingerprint() == fingerprint(device="cpu") != fingerprint(random_state=1)
    assert fingerprint(random_state=None) != fingerprint(random_state=None)
    states = np.random.RandomState(5), np.random.RandomState(5)
    first = fingerprint(random_state=states[0])
    assert first == fingerprint(random_state=states[1]) != fingerprint(random_state=states[0])


def test_constant_features_can_be_left_out_of_the_draw():
    X, y = data(make("RandomForestClassifier"), features=2)
    X, y = np.hstack([X, np.zeros((len(X), 30))]), X[:, 0] > 0

    def roots(skip):
        forest = woodlot.RandomForestClassifier(
            30, max_features=2, skip_constant_features=skip, random_state=0
        )
        return {tree.tree_.feature[0] for tree in forest.fit(X, y)}

    assert (roots(True), roots(False)) == ({0}, {0, 1})


@pytest.mark.parametrize(
    ("parameters", "form", "part"),
    [({"criterion": "absolute_error"}, np.asarray, "absolute_error"), ({}, csc_array, "sparse")],
)
def test_cuda_refuses_what_only_the_cpu_does(parameters, form, part):
    model = make("RandomForestRegressor", **parameters)
    X, y = data(model)
    assert model.fit(form(X), y).device_ == "cpu"
    with pytest.raises(ValueError, match=f"{part}.* runs on the CPU only"):
        model.set_params(device="cuda").fit(form(X), y)


def test_cuda_never_falls_back():
    model, X, y = fitted("RandomForestClassifier")
    model.set_params(device="cuda:99")
    for call in (model.predict, lambda X: model.fit(X, y)):
        with pytest.raises(RuntimeError, match=r"no NVIDIA driver|no GPU"):
            call(X)
    assert model.set_params(device="cpu").score(X, y) > 0.9


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("outputs", [1, 2])
def test_to_sklearn_predicts_the_same(name, outputs):
    model = make(name, min_samples_leaf=3)
    X, y = data(model)
    X[::7, 0] = np.nan
    plain = model.fit(X, y if outputs == 1 else np.column_stack([y, y > 0])).to_sklearn()
    assert type(plain) is original(name)
    assert b"woodlot" not in pickle.dumps(plain)
    assert_allclose(np.hstack(values(plain, X)), np.hstack(values(model, X)))
    assert_allclose(plain.feature_importances_, model.feature_importances_)
    assert_array_equal(plain.apply(X), model.apply(X))


def test_a_small_job_loads_no_cuda_or_dask_and_the_command_no_scikit_learn():
    output = run_python("""
        import pathlib, sys, woodlot
        print("sklearn" in sys.modules, "numpy" in sys.modules)
        from sklearn.datasets import load_iris
        X, y = load_iris(return_X_y=True)
        model = woodlot.RandomForestClassifier().fit(X, y)
        print(model.device_, model.score(X, y))
        maps = pathlib.Path("/proc/self/maps")
        names = "libcuda", "libnvrtc", "libnvidia-ml"
        print(maps.exists() and any(name in maps.read_text() for name in names))
        print("dask" in sys.modules)
    """)
    assert output.split() == ["False", "False", "cpu", "1.0", "False", "False"]
