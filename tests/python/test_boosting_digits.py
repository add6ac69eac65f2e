"""Values that float32 would merge: a histogram booster keeps them apart, as scikit-learn's does."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal

import woodlot
from support import command, need, run_python

Booster = woodlot.HistGradientBoostingRegressor
COLUMNS = {
    "seconds": lambda u: 1.7e9 + 600 * u,
    "negative": lambda u: -1.7e9 + 600 * u,
    "one fraction": lambda u: 1.7e9 + np.floor(600 * u) + 0.5 * (np.arange(len(u)) == len(u) - 1),
    "tiny": lambda u: 10 ** (-50 - 150 * u),
    "near one": lambda u: 1 + 1e-9 * u,
    "neighbours": lambda u: 1 + np.floor(50 * u) * 2.0**-52,
}


def problem(kind, rows=2000):
    u, noise = np.random.default_rng(0).random((2, rows))
    X = np.c_[noise, COLUMNS[kind](u)]
    X[::50, 1] = np.nan
    return X, np.where(np.isnan(X[:, 1]), 2, np.sin(12 * u))


@pytest.mark.parametrize("kind", COLUMNS)
def test_arrays_frames_files_and_exports_all_keep_the_digits(kind, tmp_path):
    X, y = problem(kind)
    model = Booster(max_iter=40, random_state=0).fit(X, y)
    predicted = model.predict(X)
    assert model.score(X, y) > 0.99
    assert_allclose(model.to_sklearn().predict(model.encode(X)), predicted, atol=1e-12)

    frame = pd.DataFrame({"noise": X[:, 0], "x": X[:, 1], "word": "same"})
    other = Booster(max_iter=40, random_state=0).fit(frame, y)
    woodlot.save(other, tmp_path / "model")
    for own in other, woodlot.load(tmp_path / "model"), pickle.loads(pickle.dumps(other)):
        assert_array_equal(own.predict(frame), predicted)
    assert_array_equal(other.predict(other.encode(frame)), predicted)
    assert_array_equal(other.predict(frame[1:2]), predicted[1:2])


def test_few_values_give_the_predictions_of_scikit_learn_even_past_float32():
    steps = np.random.default_rng(0).integers(0, 100, 1500)
    y = np.sin(steps / 9)
    for X in (1.7e9 + steps / 8)[:, None], np.exp(100.0 + steps)[:, None]:
        ours, theirs = (
            Booster(max_iter=5),
            sklearn.ensemble.HistGradientBoostingRegressor(max_iter=5),
        )
        assert_allclose(ours.fit(X, y).predict(X), theirs.fit(X, y).predict(X), atol=1e-6)


def test_held_out_and_given_validation_rows_keep_the_digits():
    X, y = problem("seconds")
    held = Booster(max_iter=40, early_stopping=True).fit(X, y)
    assert held.validation_score_[-1] > held.validation_score_[0] / 100
    given = Booster(max_iter=40, early_stopping=True).fit(
        X[500:], y[500:], X_val=X[:500], y_val=y[:500]
    )
    assert_allclose(
        -given.validation_score_[-1], np.mean((given.predict(X[:500]) - y[:500]) ** 2) / 2
    )


def test_the_command_keeps_the_digits(tmp_path):
    X, y = problem("seconds")
    table, path = tmp_path / "table.csv", tmp_path / "model"
    pd.DataFrame({"noise": X[:, 0], "x": X[:, 1], "y": y}).to_csv(table, index=False)
    command(
        "fit", table, "--target", "y", "--estimator", "boosting", "--rounds", 40, "--output", path
    )
    model = Booster(max_iter=40).fit(X, y)
    assert woodlot.load(path).fingerprint() == model.fingerprint()
    written = np.array(command("predict", path, table).split()[1:], float)
    assert_allclose(written, model.predict(X), atol=1e-12)
    threshold = float(model._predictors[0][0].nodes["num_threshold"][0])
    assert f"x <= {threshold!r}" in command("show", path, "--depth", 1)


def test_the_patch_keeps_the_digits_and_a_warm_start_from_a_pickle():
    run_python("""
        import pickle, numpy as np, woodlot
        woodlot.patch(summary=False)
        from sklearn.ensemble import HistGradientBoostingRegressor
        u = np.random.default_rng(0).random(2000)
        for X in (1.7e9 + 600 * u)[:, None], (1.7e9 + 600 * u).astype(int)[:, None]:
            model = HistGradientBoostingRegressor(max_iter=40).fit(X, np.sin(12 * u))
            assert model.device_ == "cpu" and model.score(X, np.sin(12 * u)) > 0.99
            assert np.allclose(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
        again = pickle.loads(pickle.dumps(model.set_params(warm_start=True, max_iter=45)))
        assert again.fit(X, np.sin(12 * u)).n_iter_ == 45
    """)


@pytest.mark.parametrize(
    "model",
    [
        Booster(),
        woodlot.GradientBoostingRegressor(),
        woodlot.RandomForestRegressor(5),
        woodlot.DecisionTreeRegressor(),
    ],
)
def test_partial_dependence_keeps_large_whole_numbers_apart(model):
    X = 1.7e9 + np.random.default_rng(0).integers(0, 200, (2000, 1))
    grid = 1.7e9 + np.array([31.0, 94, 157])
    model.fit(X, np.sin((X[:, 0] - 1.7e9) / 20))
    found = model._compute_partial_dependence_recursion(grid[:, None], [0]).ravel()
    assert_allclose(np.diff(found), np.diff(model.predict(grid[:, None])))
    assert_allclose(np.diff(found), [-2, 2], atol=0.1)
    if not isinstance(model, Booster):
        with pytest.warns(UserWarning, match="float32 merges"):
            model.to_sklearn()


def test_shap_adds_up():
    X, y = problem("seconds", 500)
    model = Booster(max_iter=10).fit(X, y)
    explainer = need("shap").TreeExplainer(model)
    assert_allclose(explainer.shap_values(X).sum(1) + explainer.expected_value, model.predict(X))


@pytest.mark.gpu
def test_the_gpu_keeps_the_same_digits():
    X, y = problem("seconds", 400)
    on_cpu, on_gpu = (
        Booster(max_iter=2, max_depth=3, early_stopping=True, random_state=0, device=own)
        for own in ("cpu", "cuda")
    )
    predicted = on_cpu.fit(X, y).predict(X)
    frame = pd.DataFrame({"noise": X[:, 0], "x": X[:, 1], "word": "same"})
    assert on_gpu.fit(X, y).fingerprint() == on_cpu.fingerprint()
    assert_array_equal(on_gpu.predict(X), predicted)
    there = woodlot.to_device(X)
    assert on_gpu.fit(there, y).fingerprint() == on_cpu.fingerprint()
    assert_array_equal(on_gpu.predict(there).to_numpy(), predicted)
    assert_array_equal(on_gpu.fit(frame, y).predict(frame), predicted)
