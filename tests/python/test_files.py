"""Model files and pickles, and models that cross between Python and the command."""

import csv
import json
import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import woodlot
from support import FORESTS, NAMES, command, data, fitted, make, values


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.woodlot"


def through_file(model, path):
    woodlot.save(model, path)
    return woodlot.load(path)


def through_pickle(model, path):
    return pickle.loads(pickle.dumps(model))


def through_memory_map(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


@pytest.mark.parametrize("carry", [through_file, through_pickle, through_memory_map])
@pytest.mark.parametrize("name", NAMES)
def test_a_model_comes_back_whole(name, carry, path):
    bagged = {"n_estimators": 40, "bootstrap": True, "oob_score": True} if name in FORESTS else {}
    model = make(name, min_samples_leaf=0.02, skip_constant_features=True, **bagged)
    X, y = data(model)
    X = pd.DataFrame(X, columns=list("abcde"))
    again = carry(model.fit(X, y, np.linspace(1, 2, len(y))), path)
    assert (type(again), again.get_params()) == (type(model), model.get_params())
    assert again.fingerprint() == model.fingerprint()
    assert_array_equal(values(again, X), values(model, X))
    assert dir(again) == [key for key in dir(model) if key != "_phases"]
    for key in {key for key in dir(model) if key[0] != "_" == key[-1]} - {"device_"}:
        if key not in ("tree_", "estimator_", "estimators_"):
            assert_array_equal(getattr(again, key), getattr(model, key), key, strict=True)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([-3, 7], np.int8),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([1.0, 3e9], np.float32),
        np.array(["01", "1"]),
        np.array(["True", "ü,\n"], object),
        np.array(["2020-01-01", "2021-06-30"], "datetime64[D]"),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_a_file_keeps_the_type_of_the_labels(classes, path):
    model = make("DecisionTreeClassifier").fit([[0], [1]], classes)
    assert_array_equal(through_file(model, path).predict([[0], [1]]), classes, strict=True)


def test_a_file_keeps_parameters_that_json_lacks(path):
    rules = [{0: 2, np.int64(1): np.float32(0.5)}, {1: 3}]
    model = make(
        "RandomForestClassifier",
        n_estimators=np.int64(40),
        class_weight=rules,
        random_state=np.random.RandomState(0),
        oob_score=lambda y, predicted: np.nan,
    )
    X, y = data(model)
    y = np.column_stack([y > 0, y > 1]).astype(int)
    again = through_file(model.fit(X, y), path)
    assert (again.class_weight, again.oob_score, np.isnan(again.oob_score_)) == (rules, True, True)
    assert_array_equal(again.oob_decision_function_, model.oob_decision_function_)
    assert clone(again).fit(X, y).fingerprint() == model.fingerprint()


def test_a_loaded_model_needs_no_gpu(path):
    model, X, y = fitted("RandomForestClassifier")
    again = through_file(model.set_params(device="cuda:7"), path)
    assert again.device == "auto"
    assert again.score(X, y) > 0.9


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_holds_nothing_of_scikit_learn(name):
    with sklearn.config_context(enable_metadata_routing=True):
        model = fitted(name)[0].set_fit_request(sample_weight="importance")
        before = pickle.dumps(model)
        assert (model[0] if name in FORESTS else model).tree_.node_count > 1
        assert pickle.dumps(model) == before
        texts = [text for _, text, _ in pickletools.genops(before) if isinstance(text, str)]
        assert not [text for text in texts if "sklearn" in text]
        routing = pickle.loads(before).get_metadata_routing()
        assert routing.fit.requests == {"sample_weight": "importance"}


def test_faults_with_files_have_fitting_types(path):
    model = fitted("DecisionTreeRegressor")[0]
    with pytest.raises(FileNotFoundError, match=path.name):
        woodlot.load(path)
    with pytest.raises(FileNotFoundError):
        woodlot.save(model, path / "below")
    with pytest.raises(NotFittedError):
        woodlot.save(clone(model), path)
    with pytest.raises(TypeError, match="estimator and then a path"):
        woodlot.save(path, model)
    woodlot.save(model, str(path))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="not a usable woodlot model"):
        woodlot.load(path)


@pytest.mark.parametrize(
    "notes",
    [
        [],
        {"estimator": "load", "parameters": {}},
        {"estimator": "RandomForestRegressor", "parameters": {}},
        {"estimator": "DecisionTreeClassifier", "parameters": {}},
        {"estimator": "RandomForestClassifier", "parameters": {"colour": 1}},
        {"estimator": "RandomForestClassifier", "parameters": {}, "class_dtypes": ["V99999999"]},
    ],
)
def test_a_damaged_python_section_is_named(notes, path):
    core = fitted("RandomForestClassifier")[0]._model
    core.save(path, core.names, [("python", json.dumps(notes).encode())])
    with pytest.raises(ValueError, match="Python sections are damaged"):
        woodlot.load(path)


@pytest.mark.parametrize("name", NAMES)
def test_a_file_without_python_sections_loads_as_the_right_estimator(name, path):
    model, X, _ = fitted(
        name, max_depth=4, max_features=0.5, min_samples_leaf=2, random_state=2**63
    )
    model._model.save(path, model._model.names, [])
    again = woodlot.load(path)
    assert (type(again), again.get_params()) == (type(model), model.get_params())
    assert_array_equal(again.predict(X), model.predict(X), strict=True)
    assert not hasattr(again, "estimators_samples_")


@pytest.mark.parametrize(
    "labels", [np.array([-1, 2, 10]), np.array(["ash", "elm", "oak"], object), None], ids=str
)
def test_models_cross_between_python_and_the_command(labels, path, tmp_path):
    model = make("RandomForestRegressor" if labels is None else "RandomForestClassifier")
    X, y = data(model)
    X, y = pd.DataFrame(X, columns=list("abcde")), y if labels is None else labels[y]
    table = tmp_path / "table.csv"
    X.assign(y=y).to_csv(table, index=False)
    expected = model.fit(X, y).predict(X)

    command("fit", table, "--target", "y", "--trees", 5, "--seed", 0, "--output", path)
    theirs = woodlot.load(path)
    assert (type(theirs), theirs.fingerprint()) == (type(model), model.fingerprint())
    assert_array_equal(theirs.predict(X), expected, strict=True)

    woodlot.save(model, path)
    _, *rows = csv.reader(command("predict", path, table).splitlines())
    assert_array_equal(np.array([row[0] for row in rows], expected.dtype), expected)


@pytest.mark.parametrize(
    ("written", "loaded"),
    [
        (["False", "True"], [False, True]),
        (["FALSE", "TRUE"], [False, True]),
        (["no", "yes"], None),
        (["0", "10"], [0, 10]),
        (["-0.25", "1.0"], [-0.25, 1.0]),
        (["007", "120"], None),
        (["038.9", "250.1"], None),
        (["38.9", "250.10"], None),
    ],
    ids=str,
)
def test_the_commands_classes_load_as_what_they_spell(written, loaded, path, tmp_path):
    table = tmp_path / "table.csv"
    pd.DataFrame({"a": [0, 1] * 10, "y": written * 10}).to_csv(table, index=False)
    command("fit", table, "--target", "y", "--task", "classification", "--output", path)
    expected = np.array(written, object) if loaded is None else np.array(loaded)
    assert_array_equal(
        woodlot.load(path).predict(pd.DataFrame({"a": [0, 1]})), expected, strict=True
    )


def test_a_model_remembers_the_name_of_its_target(path, tmp_path):
    table, frame = tmp_path / "table.csv", pd.DataFrame({"a": [0, 1], "price": [1.5, 2.5]})
    frame.to_csv(table, index=False)
    model = make("DecisionTreeRegressor").fit(frame[["a"]], frame["price"])
    woodlot.save(through_file(through_pickle(model, path), path), path)
    assert command("predict", path, table) == "price\n1.5\n2.5\n"
    assert "R2 1.0" in command("score", path, table)
