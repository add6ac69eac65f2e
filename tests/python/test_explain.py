"""`TreeExplainer`, beside the shap package."""

import pickle

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

import woodlot
from support import BOOSTERS, ESTIMATORS, data, make, need, sales


def explained(model, X):
    if not is_classifier(model):
        return model.predict(X)
    is_booster = "Boosting" in type(model).__name__
    return model.decision_function(X) if is_booster else model.predict_proba(X)


def check_sums(model, X, background=None):
    explainer = woodlot.TreeExplainer(model, background)
    values = explainer.shap_values(X)
    assert values.shape[:2] == X.shape
    assert_allclose(values.sum(1) + explainer.expected_value, explained(model, X), atol=1e-9)
    return values


@pytest.mark.parametrize("library", ["woodlot", "scikit-learn"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_values_are_those_of_the_shap_package(name, library):
    model = make(name)
    X, y = data(model)
    if library == "scikit-learn":
        own = model._original().get_params().keys()
        model = model._original(**{k: v for k, v in model.get_params().items() if k in own})
    if not name.startswith("GradientBoosting"):
        X[::7, 0] = np.nan
    elif is_classifier(model):
        y = y > 0  # shap takes no more classes.
    values = check_sums(model.fit(X, y), X[:30])
    theirs = need("shap").TreeExplainer(model).shap_values(X[:30], check_additivity=False)
    assert_allclose(values, theirs, atol=1e-6)


@pytest.mark.parametrize(
    "name", ["RandomForestRegressor", "DecisionTreeRegressor", *BOOSTERS[1::2]]
)
@pytest.mark.parametrize("categorical", [None, [0]])
def test_a_frame_of_text_and_dates_gets_a_value_for_each_of_its_own_columns(name, categorical):
    frame, y = sales()
    model = make(name, categorical_features=categorical).fit(frame, y)
    assert_array_equal(check_sums(model, frame[:40])[:1], check_sums(model, frame[:1]))


@pytest.mark.parametrize("name", ["RandomForestClassifier", "GradientBoostingRegressor"])
def test_interactions_and_values_against_a_background_are_those_of_the_shap_package(name):
    X, y = data(model := make(name))
    X = X.round(1)  # shap rounds thresholds to float32 here.
    ours, theirs = (own.TreeExplainer(model.fit(X, y)) for own in (woodlot, need("shap")))
    assert_allclose(*(own.shap_interaction_values(X[:9]) for own in (ours, theirs)), atol=1e-6)
    rows = X[:9] + 0.01
    theirs = need("shap").TreeExplainer(model, np.float64(X[50:80] + 0.01))
    assert_allclose(check_sums(model, rows, X[50:80] + 0.01), theirs.shap_values(rows), atol=1e-6)


def test_a_frame_can_be_the_background_and_has_interactions():
    frame, y = sales()
    model = make("RandomForestRegressor").fit(frame, y)
    explainer = pickle.loads(pickle.dumps(woodlot.TreeExplainer(model, frame[50:70])))
    assert_array_equal(explainer.shap_values(frame[:5]), check_sums(model, frame[:5], frame[50:70]))
    assert explainer.expected_value == pytest.approx(model.predict(frame[50:70]).mean())
    pairs = woodlot.TreeExplainer(model).shap_interaction_values(frame[:5])
    assert_array_equal(pairs, pairs.swapaxes(1, 2))
    assert_allclose(pairs.sum(2), check_sums(model, frame[:5]), atol=1e-12)


@pytest.mark.parametrize("name", [BOOSTERS[3], "RandomForestRegressor", "ExtraTreeRegressor"])
def test_scikit_learns_own_categories_are_explained(name):
    frame, y = sales(600, 30)
    frame = frame[["size", "shop"]].astype({"shop": "category"}).assign(one=1.0)
    original = getattr(woodlot, name)._original
    if "categorical_features" not in original().get_params():
        pytest.skip("scikit-learn's trees have categories from 1.10 on")
    model = original(categorical_features="from_dtype", random_state=0).fit(frame, y)
    frame.loc[:5, "shop"] = None
    sizes = abs(check_sums(model, frame[:50])).mean(0)
    assert sizes[1] > sizes[0] > sizes[2] == 0
    assert_allclose(
        check_sums(ours := make(BOOSTERS[3]).fit(frame, y), frame),
        check_sums(ours.to_sklearn(), ours.encode(frame)),
        atol=1e-9,
    )


def test_several_outputs_sparse_rows_and_a_tree_with_no_split():
    X, y = data(make("DecisionTreeClassifier"))
    check_sums(make("RandomForestRegressor").fit(X, np.c_[y, -y, X[:, 1]]), csr_array(X))
    assert not check_sums(make("DecisionTreeClassifier").fit(X, 0 * y), X).any()
    ours = make("DecisionTreeClassifier").fit(X, np.c_[y > 0, y])
    for model in ours, ours.to_sklearn():
        explainer = woodlot.TreeExplainer(model)
        sums = explainer.shap_values(X).sum(1) + explainer.expected_value
        assert_allclose(sums, np.hstack(model.predict_proba(X)), atol=1e-12)


def test_an_explanation_can_be_plotted_and_shows_the_frames_own_cells():
    shap = need("shap")
    pyplot.switch_backend("agg")
    frame, y = sales()
    explainer = woodlot.TreeExplainer(make("RandomForestClassifier").fit(frame, y > np.median(y)))
    frame.loc[0, ["shop", "day", "size"]] = None
    explanation = explainer(frame[:50])
    assert explanation.feature_names == list(frame)
    assert list(explanation[3].display_data) == [*map(str, frame.iloc[3, :3]), frame["size"][3]]
    assert list(explanation.output_names) == ["False", "True"]
    assert_array_equal(explanation.values, explainer.shap_values(frame[:50]))
    shap.plots.beeswarm(explanation[:, :, 1], show=False)
    shap.plots.waterfall(explanation[0, :, 1], show=False)
    for row in explanation[0, :, 1], explanation[1, :, 1]:
        shap.plots.bar(row, show=False)
        assert "shop" in shap.plots.force(row).html()
    pyplot.close("all")


def test_a_constant_init_is_part_of_the_expected_value():
    X, y = data(make("DecisionTreeClassifier"))
    for model in (
        make(BOOSTERS[0], init=DummyClassifier()).fit(X, y),
        make(BOOSTERS[1], init=DummyRegressor()).fit(X, y + 50),
        make(BOOSTERS[1], init="zero").fit(X, y + 50),
    ):
        assert_allclose(check_sums(model, X), check_sums(model.to_sklearn(), X), atol=1e-12)


def test_a_later_fit_or_a_pickle_does_not_change_an_explainer():
    frame, y = sales()
    explainer = woodlot.TreeExplainer(model := make("DecisionTreeRegressor").fit(frame, y))
    before = explainer.shap_values(frame[:5])
    model.fit(np.eye(2), [0, 1])
    for own in explainer, pickle.loads(pickle.dumps(explainer)):
        assert_array_equal(own.shap_values(frame[:5]), before)


def test_what_cannot_be_explained_is_named():
    X, y = data(make("DecisionTreeRegressor"))
    with pytest.raises(NotFittedError):
        woodlot.TreeExplainer(make("RandomForestRegressor"))
    with pytest.raises(TypeError, match="not LinearRegression"):
        woodlot.TreeExplainer(LinearRegression().fit(X, y))
    with pytest.raises(TypeError, match="not str"):
        woodlot.TreeExplainer("model.woodlot")
    booster = make(BOOSTERS[1]).fit(X, y)
    with pytest.raises(ValueError, match="take no background"):
        woodlot.TreeExplainer(booster, X).shap_interaction_values(X)
    with pytest.raises(ValueError, match="4 features"):
        woodlot.TreeExplainer(booster, X[:, :4])
    with pytest.raises(TypeError, match="device must be"):
        woodlot.TreeExplainer(booster, device=0)
    with pytest.raises(ValueError, match="contains NaN"):
        woodlot.TreeExplainer(booster.to_sklearn()).shap_values(X * np.nan)
    with pytest.raises(ValueError, match="given as init"):
        woodlot.TreeExplainer(make(BOOSTERS[1], init=LinearRegression()).fit(X, y))
    explainer = woodlot.TreeExplainer(make("DecisionTreeRegressor").fit(X, y).to_sklearn())
    with pytest.raises(ValueError, match="4 features"):
        explainer.shap_values(X[:, :4])
    with pytest.raises(ValueError, match="infinity"):
        explainer.shap_values(np.full((1, 5), np.inf))


@pytest.mark.gpu
def test_the_gpu_gives_the_same_bits():
    model = make("RandomForestClassifier", max_depth=3, device="cpu")
    X, y = data(model, 60)
    on_gpu = woodlot.TreeExplainer(model.fit(X, y), device="cuda")
    assert_array_equal(on_gpu.shap_values(woodlot.to_device(X)), check_sums(model, X))
