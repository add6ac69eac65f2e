"""Tools that were written for scikit-learn's own trees."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.ensemble import BaggingRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import export_graphviz, export_text, plot_tree

from support import FORESTS, NAMES, data, fitted, make, need, values


def test_pipeline_routes_weights_and_selects_features():
    X, y = data(make("RandomForestClassifier"))
    weights = np.where(y == 2, 0, 1)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            SelectFromModel(make("ExtraTreesClassifier").set_fit_request(sample_weight=False)),
            make("RandomForestClassifier").set_fit_request(sample_weight=True),
        ).fit(X, y, sample_weight=weights)
        assert set(pipeline.predict(X)) == {0, 1}
    assert list(pipeline[1].get_support(indices=True)) == [0, 4]


def test_grid_search_in_worker_processes_finds_the_same():
    forest, X, y = fitted("RandomForestClassifier")
    grid = {"max_depth": [1, 4], "skip_constant_features": [False, True]}
    alone, parallel = (GridSearchCV(forest, grid, cv=3, n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (alone, parallel)))
    assert parallel.best_params_["max_depth"] == 4
    assert parallel.best_estimator_.fingerprint() == alone.best_estimator_.fingerprint()


def test_bagging():
    tree, X, y = fitted("DecisionTreeRegressor")
    bag = BaggingRegressor(tree, max_features=4, random_state=0).fit(X, y)
    assert {type(member) for member in bag} == {type(tree)}
    assert bag.score(X, y) > 0.8


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "RandomForestClassifier"])
def test_decision_paths_serve_as_features_for_liblinear(name):
    model, X, y = fitted(name)
    paths = model.decision_path(X)[0] if name in FORESTS else model.decision_path(X)
    assert LinearSVC().fit(paths, y).score(paths, y) > 0.9


def test_text_and_graphviz():
    tree = make("DecisionTreeClassifier").fit([[0], [1], [3]], ["a", "a", "b"])
    assert export_text(tree, feature_names=["size"]).splitlines() == [
        "|--- size <= 2.00",
        "|   |--- class: a",
        "|--- size >  2.00",
        "|   |--- class: b",
    ]
    assert r"x[0] <= 2.0\ngini = 0.444\nsamples = 3\nvalue = [2, 1]" in export_graphviz(tree)


def test_plot_tree_draws_a_forest_s_member():
    need("matplotlib").use("agg")
    tree = fitted("RandomForestRegressor", max_depth=2)[0].estimators_[0]
    boxes = [box.get_text() for box in plot_tree(tree, filled=True) if "samples" in box.get_text()]
    assert len(boxes) == 7
    assert boxes[0].startswith(f"x[{tree.tree_.feature[0]}] <= {round(tree.tree_.threshold[0], 3)}")


@pytest.mark.parametrize("method", ["recursion", "brute"])
@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor"])
def test_partial_dependence(name, method):
    model, X, _ = fitted(name, max_depth=5)
    ours, theirs = (
        partial_dependence(m, X, [0], method=method, grid_resolution=9).average[0]
        for m in (model, model.to_sklearn())
    )
    assert_allclose(ours, theirs)
    assert ours[-1] > ours[0] + 1


@pytest.mark.parametrize("name", NAMES)
def test_shap_values_add_up_to_the_prediction(name):
    model, X, _ = fitted(name, max_depth=5)
    explainer = need("shap").TreeExplainer(model)
    total = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert_allclose(total, values(model, X), atol=1e-9)


@pytest.mark.parametrize("name", FORESTS)
def test_treelite_predicts_the_same(name):
    treelite = need("treelite")
    model, X, _ = fitted(name, min_samples_leaf=3)
    theirs = treelite.gtil.predict(treelite.sklearn.import_model(model), X.astype(float))
    assert_allclose(theirs.squeeze(), values(model, X))


@pytest.mark.parametrize("name", NAMES)
def test_onnx_predicts_the_same(name):
    skl2onnx, onnxruntime = need("skl2onnx"), need("onnxruntime")
    model, X, _ = fitted(name, min_samples_leaf=3)
    options = {"zipmap": False} if is_classifier(model) else None
    graph = skl2onnx.to_onnx(model.to_sklearn(), X[:1], options=options)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    assert_allclose(session.run(None, {"X": X})[-1].squeeze(), values(model, X), atol=1e-5)


def test_tools_that_read_only_thresholds_get_an_error_for_subset_splits():
    model = make("RandomForestRegressor", categorical_features=[0])
    X, y = data(model)
    model.fit(X := X.round(), y)
    tools = [
        need("shap").TreeExplainer,
        need("treelite").sklearn.import_model,
        lambda own: need("skl2onnx").to_onnx(own.to_sklearn(), X[:1]),
    ]
    for tool in tools:
        with pytest.raises(ValueError, match="subset splits"):
            tool(model)
