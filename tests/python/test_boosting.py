"""The four boosters, beside scikit-learn's own."""

import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import is_classifier
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, log_loss
from sklearn.utils.estimator_checks import check_estimator

import woodlot
from support import BOOSTERS, data, make, need, run_python, sales, towns

EXACT_C, EXACT_R, HIST_C, HIST_R = BOOSTERS


def raw(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


def coarse(model, classes=3, rows=400):
    """Every value has a bin of its own, and float32 holds it."""
    X, y = data(model, rows)
    return np.round(X * 16) / 16, np.minimum(y, classes - 1) if is_classifier(model) else np.exp(
        y / 3
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", BOOSTERS)
def test_check_estimator(name):
    small = {"min_samples_leaf": 5} if name.startswith("Hist") else {}
    results = check_estimator(make(name, learning_rate=0.5, **small), on_fail=None, on_skip=None)
    failed = {own["check_name"]: own["exception"] for own in results if own["status"] == "failed"}
    # min_samples_leaf counts rows and not weights, in scikit-learn's own too.
    allowed = {"check_sample_weight_equivalence_on_dense_data"} if small else set()
    assert len(results) > 50
    assert set(failed) == allowed, failed


@pytest.mark.parametrize("name", BOOSTERS)
def test_it_has_every_parameter_attribute_and_method_of_the_original(name):
    ours, theirs = getattr(woodlot, name), getattr(sklearn.ensemble, name)
    known = list(inspect.signature(theirs).parameters.values())
    assert list(inspect.signature(ours).parameters.values())[: len(known)] == known
    X, y = data(ours())
    shared = (
        {"subsample": 0.5, "n_estimators": 3} if name in (EXACT_C, EXACT_R) else {"max_iter": 3}
    )
    ours, theirs = ours(**shared).fit(X, y), theirs(**shared).fit(X, y)
    for attribute in (own for own in dir(theirs) if not own.startswith("_")):
        if hasattr(theirs, attribute):
            assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))


@pytest.mark.parametrize(
    ("name", "classes", "parameters"),
    [
        (HIST_C, 2, {"l2_regularization": 2, "monotonic_cst": [1, 0, -1, 0, 0]}),
        (HIST_C, 3, {"class_weight": "balanced", "max_depth": 3}),
        (HIST_C, 2, {"interaction_cst": [{0, 1}, {1, 4}]}),
        (HIST_R, 0, {"categorical_features": [0]}),
        (HIST_R, 0, {"max_bins": 16}),
        (HIST_R, 0, {"loss": "poisson", "interaction_cst": "pairwise"}),
        (HIST_R, 0, {"loss": "gamma", "max_leaf_nodes": 5}),
        (HIST_R, 0, {"loss": "absolute_error", "max_depth": 1}),
        (HIST_R, 0, {"loss": "quantile", "quantile": 0.75, "max_depth": 1}),
        (EXACT_C, 2, {}),
        (EXACT_C, 3, {"init": LogisticRegression()}),
        (EXACT_C, 2, {"loss": "exponential", "init": "zero"}),
        (EXACT_R, 0, {"init": LinearRegression(), "max_leaf_nodes": 4}),
        (EXACT_R, 0, {"loss": "huber", "alpha": 0.7}),
        (EXACT_R, 0, {"loss": "absolute_error", "max_depth": 1}),
        (EXACT_R, 0, {"loss": "quantile", "alpha": 0.25, "max_depth": 1}),
    ],
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_where_nothing_ties_or_is_drawn_it_is_the_original(name, classes, parameters, is_weighted):
    if is_weighted and "max_bins" in parameters and sklearn.__version__ < "1.9":
        pytest.skip("this release leaves the weights out of its bins")
    ours = make(name, min_samples_leaf=25, **parameters)
    theirs = getattr(sklearn.ensemble, name)
    theirs = theirs(**{own: getattr(ours, own) for own in inspect.signature(theirs).parameters})
    X, y = coarse(ours, classes)
    if "categorical_features" in parameters:
        X[:, 0] = np.round(X[:, 0] * 3) % 7
    if name.startswith("Hist"):
        X[::9, 4] = np.nan
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if is_weighted else None
    ours.fit(X, y, weights), theirs.fit(X, y, weights)
    # scikit-learn keeps a histogram booster's gradients in float32.
    assert_allclose(raw(ours, X), raw(theirs, X), atol=1e-6 if name.startswith("Hist") else 1e-11)
    if name in (EXACT_C, EXACT_R):
        assert_allclose(ours.train_score_, theirs.train_score_)
        assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-11)
        assert_array_equal(ours.apply(X), theirs.apply(X))


@pytest.mark.parametrize("name", BOOSTERS)
def test_files_pickles_exports_and_stages_all_predict_the_same(name, tmp_path):
    X, y = sales(300, 12)
    y = np.array(["low", "mid", "top"])[np.digitize(y, [0, 2])] if "Class" in name else y
    model = make(name, subsample=0.8).fit(X, y)
    assert len(model.encoded_names()) > 4 == len(model.feature_importances_)
    woodlot.save(model, tmp_path / "model")
    for other in woodlot.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert other.get_params() == model.get_params()
        assert other.fingerprint() == model.fingerprint()
        assert_array_equal(other.train_score_, model.train_score_)
        assert_array_equal(other.predict(X), model.predict(X))
    stages = list(model.staged_predict_proba(X) if "Class" in name else model.staged_predict(X))
    assert len(stages) == 5
    assert_array_equal(stages[-1], model.predict_proba(X) if "Class" in name else model.predict(X))
    plain, encoded = (
        model.to_sklearn(),
        pd.DataFrame(model.encode(X), columns=model.encoded_names()),
    )
    assert b"woodlot" not in pickle.dumps(plain)
    assert_allclose(raw(plain, encoded), raw(model, X), atol=1e-12)


@pytest.mark.parametrize("name", BOOSTERS)
def test_shap_values_add_up_to_the_scores_even_between_two_float32(name):
    shap = pytest.importorskip("shap")
    model = make(name)
    X, y = data(model, 600)
    X = X.astype(np.float64) * (1 + 1e-9)
    model.fit(X, y > 0)
    explainer = shap.TreeExplainer(model)
    assert_allclose(explainer.shap_values(X).sum(1) + explainer.expected_value, raw(model, X))


def test_subset_splits_are_exported_in_place_and_refused_to_tools_that_read_thresholds():
    frame, _, y = towns(600)
    X = frame.drop(columns="day").astype({"town": "category"})[["size", "town"]]
    model = make(HIST_C).fit(X, y)
    assert model.is_categorical_.tolist() == [False, True]
    encoded = pd.DataFrame(model.encode(X), columns=model.encoded_names())
    assert_allclose(model.to_sklearn().predict_proba(encoded), model.predict_proba(X))
    with pytest.raises(ValueError, match="subset splits"):
        _ = model._predictors
    many = pd.DataFrame({"id": pd.Categorical([f"i{row % 300}" for row in range(600)])})
    assert make(HIST_C).fit(many, y).is_categorical_ is None
    with pytest.raises(
        ValueError, match=r"'id' is expected to have a cardinality <= 255 .* of 300"
    ):
        make(HIST_C, categorical_features=["id"]).fit(many, y)


@pytest.mark.parametrize("name", [EXACT_R, HIST_R])
def test_partial_dependence_by_recursion_has_the_shape_of_brute_force(name):
    X, y = sales(400, 6)
    model = make(name, max_depth=1, categorical_features=["shop"]).fit(X, y)
    for feature in "shop", "size":
        quick, slow = (
            partial_dependence(model, X, [feature], method=own, categorical_features=["shop"])
            for own in ("recursion", "brute")
        )
        assert_allclose(np.diff(quick.average), np.diff(slow.average), atol=1e-12)


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_warm_start_gives_the_booster_of_one_fit(name):
    rounds = "max_iter" if name.startswith("Hist") else "n_estimators"
    whole = make(name, subsample=0.6, max_features=0.5)
    X, y = data(whole)
    warm = copy.deepcopy(whole).set_params(warm_start=True, **{rounds: 2}).fit(X, y)
    assert warm.set_params(**{rounds: 5}).fit(X, y).fingerprint() == whole.fit(X, y).fingerprint()
    with pytest.raises(ValueError, match="must be larger than or equal"):
        warm.set_params(**{rounds: 4}).fit(X, y)


@pytest.mark.parametrize("scoring", ["loss", "roc_auc"])
def test_early_stopping_watches_the_rows_that_are_given(scoring, tmp_path):
    X, y = sales(900, 12)
    y = np.where(y > 1, "yes", "no")
    model = make(HIST_C, max_iter=300, early_stopping=True, scoring=scoring, n_iter_no_change=3)
    model.fit(X[:600], y[:600], X_val=X[600:], y_val=y[600:])
    assert len(model.validation_score_) == len(model.train_score_) == model.n_iter_ + 1 < 100
    expected = -log_loss(y[600:], model.predict_proba(X[600:]))
    expected = expected if scoring == "loss" else get_scorer(scoring)(model, X[600:], y[600:])
    assert model.validation_score_[-1] == pytest.approx(expected, rel=1e-12)
    woodlot.save(model, tmp_path / "model")
    assert_array_equal(woodlot.load(tmp_path / "model").validation_score_, model.validation_score_)


def test_the_bar_shows_the_validation_loss_and_a_failed_fit_changes_nothing(capsys):
    model = make(HIST_R, early_stopping=True, verbose=1)
    X, y = data(model)
    before = model.fit(X, y).fingerprint()
    last = capsys.readouterr().err.split("\r")[-1]
    assert "5/5 rounds" in last
    assert f"validation loss {-model.validation_score_[-1]:#.5g}" in last
    with pytest.raises(ZeroDivisionError):
        model.set_params(scoring=lambda *_: 1 / 0).fit(X, -y)
    assert model.fingerprint() == before


def test_an_exact_booster_takes_sparse_rows_and_can_be_cut_short():
    model = make(EXACT_R, n_iter_no_change=5)
    X, y = coarse(model)
    X[abs(X) < 1] = 0
    assert model.fit(csr_array(X), y).fingerprint() == model.fit(X, y).fingerprint()
    second = list(model.staged_predict(X))[1]
    model.estimators_ = model.estimators_[:2]
    assert_array_equal(model.predict(X), second)
    with pytest.raises(AttributeError, match="cut to its first rounds"):
        model.estimators_ = model.estimators_[1:]


def test_ctrl_c_stops_a_fit_and_dask_is_refused_by_name():
    run_python("""
        import os, signal, threading, numpy as np, pytest, woodlot
        X = np.random.default_rng(0).random((300, 3))
        for model in (
            woodlot.HistGradientBoostingRegressor(max_iter=10**7),
            woodlot.GradientBoostingRegressor(n_estimators=10**7),
        ):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            with pytest.raises(KeyboardInterrupt):
                model.fit(X, X[:, 0])
        with pytest.raises(TypeError, match="cannot boost across Dask workers"):
            woodlot.dask.fit(model, X, X[:, 0])
    """)


def test_an_export_with_subset_splits_predicts_but_shows_no_tool_its_nodes():
    X = pd.DataFrame({"town": pd.Categorical(list("abcdef") * 50)})
    model = make(HIST_R, max_iter=3).fit(X, X.town.isin(["b", "e"]))
    plain, rows = model.to_sklearn(), pd.DataFrame(model.encode(X), columns=model.encoded_names())
    with pytest.raises(ValueError, match="subset splits"):
        need("shap").TreeExplainer(plain)
    assert b"woodlot" not in pickle.dumps(plain)
    for own in plain, copy.deepcopy(plain), pickle.loads(pickle.dumps(plain)):
        assert_allclose(own.predict(rows), model.predict(X))


def test_an_export_is_of_the_fit_and_not_of_later_parameters():
    X, y = coarse(make(HIST_R))
    model = make(HIST_R, max_iter=3).fit(X, y).set_params(loss="poisson")
    assert_allclose(model.to_sklearn().predict(X), model.predict(X))
    with pytest.raises(ValueError, match="learning_rate was set to 0"):
        make(EXACT_R, n_estimators=2).fit(X, y).set_params(learning_rate=0.0).to_sklearn()


def test_errors_name_their_cause():
    X, y = coarse(make(HIST_R))
    with pytest.raises(ValueError, match="non-negative y in the validation rows"):
        make(HIST_R, loss="poisson", early_stopping=True).fit(X, y, X_val=X, y_val=-y)
    with pytest.raises(ValueError, match="a booster has 1 to 10000000 rounds"):
        make(HIST_R, max_iter=10**8).fit(X, y)
    with pytest.raises(ValueError, match="reads 'raw_predictions'"):
        make(EXACT_R).fit(X, y, monitor=lambda _, __, names: names["raw_predictions"])


def test_patched_boosters_run_here_pickle_as_scikit_learn_and_follow_edits():
    run_python("""
        import pickle, numpy as np, woodlot
        woodlot.patch(summary=False)
        from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
        X = np.random.default_rng(0).random((300, 3))
        for model in HistGradientBoostingRegressor(), GradientBoostingRegressor(n_estimators=3):
            before = model.fit(X, X[:, 0]).predict(X)
            assert model.device_ == "cpu" and b"woodlot" not in pickle.dumps(model)
            assert np.allclose(pickle.loads(pickle.dumps(model)).predict(X), before)
        model.estimators_[0, 0].tree_.value[:] += 10
        assert np.allclose(model.predict(X), before + 1)
    """)


@pytest.mark.gpu
@pytest.mark.parametrize("name", [EXACT_R, HIST_C])
def test_an_array_on_the_gpu_gives_the_booster_of_the_cpu_and_its_scores_stay_there(name):
    small = {"max_iter": 2, "early_stopping": True} if name == HIST_C else {"n_estimators": 2}
    on_cpu, on_gpu = (make(name, device=own, max_depth=2, **small) for own in ("cpu", "auto"))
    X, y = data(on_cpu, 100, 3)
    there = woodlot.to_device(X)
    assert on_gpu.fit(there, y).fingerprint() == on_cpu.fit(X, y).fingerprint()
    assert on_gpu.device_ == "cuda:0"
    assert isinstance(raw(on_gpu, there), woodlot.DeviceArray)
    assert_array_equal(raw(on_gpu, there).to_numpy(), raw(on_cpu, X))
