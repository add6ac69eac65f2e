"""ONNX files, and scikit-learn's copies with their encodings, predicting from raw columns."""

import pickle
from datetime import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import test_saved
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression

import woodlot
from support import BOOSTERS, ESTIMATORS, command, data, make, need, sales, values


def as_input(column, kind):
    if kind == "tensor(string)":
        return column.to_numpy(object)
    if column.dtype.kind in "mM":
        start = np.datetime64(0, "s") if column.dtype.kind == "M" else np.timedelta64(0, "s")
        return (column.to_numpy() - start) / np.timedelta64(1, "s")
    return column.to_numpy(float)


def run(graph, X):
    need("onnx").checker.check_model(graph, full_check=True)
    session = need("onnxruntime").InferenceSession(graph)
    if isinstance(X, np.ndarray):
        return session.run(None, {"X": X.astype(float)})
    return session.run(
        None, {own.name: as_input(X[own.name], own.type) for own in session.get_inputs()}
    )


def check(model, X):
    results, expected = run(woodlot.to_onnx(model), X), values(model, X)
    assert_allclose(results[-1], expected, rtol=1e-6, atol=1e-6)
    if is_classifier(model):
        is_clear = np.diff(np.sort(expected))[:, -1] > 1e-6
        assert_array_equal(results[0][is_clear], model.predict(X)[is_clear])
    return results


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("categorical", [None, [1, 2]])
def test_every_estimator_predicts_the_same_with_missing_values_and_subsets(name, categorical):
    X, y = data(model := make(name, categorical_features=categorical), 400)
    X[:, 1], X[:, 2], X[::5, 0], X[::7, 1] = np.arange(400) % 9, X[:, 4].round(1), np.nan, np.nan
    model.fit(X[:300], y[:300])
    X[-20:, 1], X[-9:, 3] = 77, np.nan
    check(model, X)
    check(model, np.float64(X).round(1))


def test_a_value_beside_a_threshold_takes_the_side_that_it_takes_in_woodlot():
    for X in np.linspace(-1, 1, 50), 2**40 + np.arange(50.0), 1 + 1e-12 * np.arange(50):
        for name in "ExtraTreeRegressor", "DecisionTreeRegressor", "HistGradientBoostingRegressor":
            model = make(name, min_samples_leaf=1).fit(X[:, None], np.arange(50.0))
            cuts = model._model.tree_table()["threshold"]
            steps = np.spacing(np.float32(cuts))[:, None] * np.linspace(-1, 1, 9)
            near = np.r_[X, (cuts[:, None] + steps).ravel()]
            check(model, np.r_[near, np.nextafter(near, -9), np.nextafter(near, 2**50)][:, None])


def table(rows=1500):
    frame, y = sales(rows, 20)
    rng = np.random.default_rng(0)
    frame["day"] += pd.to_timedelta(rng.integers(24, size=rows), "h") - pd.Timedelta(days=18_500)
    frame["label"] = rng.choice(["yes", "no"], rows)
    frame["zip"] = rng.choice(["01", "1", "0250", "9"], rows)
    frame["wait"] = pd.to_timedelta(rng.integers(999, size=rows), "s")
    frame["size"] = frame["size"].mask(rng.random(rows) < 0.1, -999)
    frame["paid"] = rng.random(rows) < 0.5
    day = frame["day"].dt
    y += day.month % 3 + (day.hour > 11) + 3 * (day.day_of_week > 4) + 3 * (frame["zip"] == "1")
    y += (
        (frame["label"] == "no")
        + 2.0 * frame["paid"]
        + (frame["size"] < 0)
        + frame["wait"].dt.seconds / 500
    )
    new = frame[:300].copy()
    for at, name in enumerate(frame.columns.drop("paid")):
        new.loc[at, name] = None
    new.loc[20:29, "shop"], new.loc[30:39, "zip"], new.loc[40:49, "zip"] = "new", "7", "none"
    new.loc[50:59, "shop"] = " " + new["shop"][50:60] + "  "
    new.loc[60:69, "label"] = "YES"
    return frame, y, new


@pytest.mark.filterwarnings("ignore:values that were not seen")
@pytest.mark.parametrize(
    "name", ["RandomForestRegressor", "DecisionTreeClassifier", "HistGradientBoostingClassifier"]
)
def test_text_dates_and_unseen_categories_need_no_woodlot(name):
    (frame, y, new), model = table(), make(name, na_values=-999, min_samples_leaf=3)
    model.fit(frame, np.where(y > y.median(), "much", "little") if is_classifier(model) else y)
    assert name[0] == "D" or {"shop: effect", "day: month"} <= set(model.encoded_names())
    check(model, new)
    check(model, new[1:2].assign(shop=""))
    pickled = pickle.dumps(model.to_sklearn(encodings=True))
    assert b"woodlot" not in pickled
    pipeline = pickle.loads(pickled)
    assert_array_equal(np.float32(pipeline[0].transform(new)), np.float32(model.encode(new)))
    assert_allclose(values(pipeline, new), values(model, new), rtol=1e-12)
    with pytest.raises(ValueError, match="1,5"):
        pipeline.predict(new.assign(size="1,5"))


DAYS = pd.Series(pd.to_datetime(["2020-03-01", "2020-01-01", "2020-02-01", None]))


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["\ufeffa", "b\u00a0c\u00a0", "\te\u0301\r\n", None]),
        pd.Series([3, 1, 2, None], dtype="category"),
        pd.Series([Decimal("0.3"), Decimal("0.1"), Decimal("0.2"), pd.NA]),
        pd.Series([True, False, None, None], dtype="boolean"),
        pd.Series(pd.to_timedelta([900, 300, 600, None], "ns")),
        pd.Series([time(9), time(3), time(6, 30), None]),
        DAYS.dt.date,
        DAYS.dt.to_period("M"),
        DAYS.dt.tz_localize("Asia/Tokyo").dt.as_unit("ns"),
        DAYS.astype("date32[pyarrow]"),
    ],
    ids=lambda column: str(column.dtype),
)
def test_each_type_of_column_reaches_the_same_leaves(column):
    X, model = column.to_frame("c"), make("DecisionTreeRegressor")
    pipeline = model.fit(X, [0, 1, 2, 3]).to_sklearn(encodings=True)
    for rows in X, X[3:]:
        assert_array_equal(pipeline.predict(rows), model.predict(rows))
    if column.dtype in ("str", "boolean", "m8[ns]"):
        check(model, X)


def test_the_calendar_holds_over_the_centuries():
    days = pd.Series(np.arange("1590-01-01", "2410-01-01", 11, "M8[D]").astype("M8[s]"), name="day")
    model = make("RandomForestRegressor").fit(days.to_frame().assign(a="a"), days.dt.month)
    assert "day: month" in model.encoded_names()
    check(model, (days + pd.Timedelta(days=5)).to_frame().assign(a="a"))


def test_labels_keep_their_type_and_each_output_has_its_own():
    X, y = data(model := make("RandomForestClassifier"))
    for labels in y > 0, y - 1, y * 1.0, y.astype(str).astype(object):
        assert check(model.fit(X, labels), X)[0].dtype == labels.dtype
    results = run(woodlot.to_onnx(model.fit(X, np.c_[y, y > 0])), X)
    assert_allclose(np.hstack(results[1::2]), np.hstack(model.predict_proba(X)), atol=1e-7)
    check(make("DecisionTreeRegressor").fit(X, X[:, :2]), X)
    check(make("DecisionTreeRegressor").fit(X, 0 * y), X)
    check(make(BOOSTERS[0], loss="exponential").fit(X, y > 0), X)
    check(make(BOOSTERS[3], loss="poisson").fit(X, y), X)


def test_the_command_exports_a_model_of_the_first_release(tmp_path):
    path = Path(test_saved.SAVED, "tree-1.model")
    command("export", path, "--output", tmp_path / "tree.onnx")
    model, X = woodlot.load(path), test_saved.X
    assert woodlot.to_onnx(model, tmp_path / "again.onnx") == (tmp_path / "tree.onnx").read_bytes()
    for hours in 0, 1, -1:
        check(model, X.assign(day=X["day"] + pd.Timedelta(hours=hours)))
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "tree.onnx").read_bytes()


def test_what_onnx_cannot_hold_is_named():
    X, y = data(model := make("DecisionTreeRegressor"))
    with pytest.raises(TypeError, match="not LinearRegression"):
        woodlot.to_onnx(LinearRegression().fit(X, y))
    with pytest.raises(ValueError, match="given as init"):
        woodlot.to_onnx(make(BOOSTERS[1], init=LinearRegression()).fit(X, y))
    with pytest.raises(ValueError, match="scale the target down"):
        woodlot.to_onnx(model.fit(X, y * 1e50))
    with pytest.raises(ValueError, match=r'"key" past 2\^53'):
        woodlot.to_onnx(model.fit(pd.DataFrame({"key": 2**60 + np.arange(len(y))}), y))
    days = DAYS.astype("category").to_frame("day")
    booster = make(BOOSTERS[3]).fit(days, [0, 1, 2, 3])
    for export in woodlot.to_onnx, lambda own: own.to_sklearn(encodings=True):
        with pytest.raises(ValueError, match='"day" are dates or times'):
            export(booster)
