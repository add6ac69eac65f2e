"""What the target makes of text and dates."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.tree import export_graphviz, export_text

import woodlot
from support import FORESTS, command, make, need, sales, values, words

pytestmark = pytest.mark.filterwarnings("ignore:(X does not have valid|values that were not seen)")

DERIVED = ["day: weekday", "day: month", "shop: effect"]


def alphabet(X):
    return X.apply(lambda own: own if own.dtype.kind == "f" else pd.factorize(own, sort=True)[0])


def grown(name="RandomForestRegressor", **parameters):
    X, y = sales()
    y = y > 1 if "Classifier" in name else y
    return make(name, **parameters).fit(X, y), X, y


@pytest.mark.parametrize("name", FORESTS)
def test_a_forest_beats_the_alphabet_and_speaks_of_the_users_columns(name):
    X, y = sales(2400)
    y = y > 1 if "Classifier" in name else y
    model, plain = (make(name, n_estimators=20).fit(x[:1200], y[:1200]) for x in (X, alphabet(X)))
    assert model.score(X[1200:], y[1200:]) > plain.score(alphabet(X)[1200:], y[1200:]) + 0.1
    assert model.encoded_names() == [*X, *DERIVED]
    assert (model.n_features_in_, list(model.feature_names_in_)) == (4, list(X))
    for own in model, model[0]:
        assert own.feature_importances_.shape == (4,)
        assert own.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_.argmax() == 0


def test_the_calendar_is_pandas_own_in_utc():
    rng = np.random.default_rng(0)
    when = pd.to_datetime(rng.integers(-(2**32), 2**32, 300), unit="s", utc=True).as_unit("ns")
    X = pd.DataFrame({"when": when.tz_convert("Asia/Tokyo").insert(0, pd.NaT), "size": 1})
    parts = np.transpose([when.day_of_week, when.month, when.hour])
    model = make("RandomForestRegressor").fit(X, [0, *parts.sum(axis=1)])
    assert_array_equal(model.encode(X)[:, 2:], [[np.nan] * 3, *parts])


def test_the_month_is_kept_though_only_later_dates_gain_from_it():
    day = pd.date_range("2018-01-01", periods=1100)
    X = pd.DataFrame({"day": day, "size": 1})
    y = np.cos(day.day_of_year / 58) + np.random.default_rng(0).normal(0, 0.1, 1100)
    assert make("RandomForestRegressor").fit(X[:730], y[:730]).score(X[730:], y[730:]) > 0.8


def test_every_road_takes_the_encoded_matrix(tmp_path):
    model, X, _ = grown(max_depth=6)
    X.loc[0, "shop"], X.loc[1, "shop"] = None, "new"
    encoded, expected = model.encode(X), model.predict(X)
    assert_array_equal(encoded[:2, -1], 0)
    woodlot.save(model, tmp_path / "model")
    loaded, explainer = woodlot.load(tmp_path / "model"), need("shap").TreeExplainer(model)
    treelite = need("treelite")
    assert list(loaded.feature_names_in_) == list(X)
    assert list(model.to_sklearn().feature_names_in_) == model.encoded_names()
    for predictions in (
        model.predict(encoded),
        model.predict(X.to_numpy()),
        model.predict(need("polars").from_pandas(X)),
        loaded.predict(X),
        pickle.loads(pickle.dumps(model)).predict(X),
        model.to_sklearn().predict(encoded),
        np.mean([tree.predict(encoded) for tree in model], axis=0),
        np.mean([tree.predict(X) for tree in model], axis=0),
        treelite.gtil.predict(treelite.sklearn.import_model(model), encoded.astype(float)).ravel(),
        explainer.shap_values(encoded).sum(axis=1) + explainer.expected_value,
    ):
        assert_allclose(predictions, expected, atol=1e-9)
    assert_array_equal([model.predict(X[row : row + 1])[0] for row in range(9)], expected[:9])
    for export in export_text, export_graphviz:
        assert "shop: effect <= " in export(model[0], feature_names=model.encoded_names())


def test_the_wrong_width_is_an_error():
    model, X, _ = grown()
    narrow = model.encode(X)[:, :4]
    with pytest.raises(ValueError, match=r"expecting 7 features .* encode\(X\)"):
        model.predict(narrow)
    for predict in model.to_sklearn().predict, model[0].predict:
        with pytest.raises(ValueError, match="expecting 7 features"):
            predict(narrow)
    with pytest.raises((TypeError, ValueError)):
        need("shap").TreeExplainer(model).shap_values(X)


def test_inspection_moves_a_column_with_its_derived_features():
    model, X, y = grown()
    options = {"categorical_features": ["shop"]}
    quick, brute = (
        partial_dependence(model, X[:60], ["shop"], method=method, **options).average[0]
        for method in ("recursion", "brute")
    )
    assert np.corrcoef(quick, brute)[0, 1] > 0.98
    assert quick.std() > 1.5
    assert permutation_importance(model, X, y, n_repeats=1).importances_mean.argmax() == 0


@pytest.mark.parametrize("rows_to_an_id", [1, 3, 20])
def test_random_ids_do_not_raise_the_out_of_bag_score(rows_to_an_id):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": words("i", rng.permutation(4000) // rows_to_an_id)})
    X["size"] = rng.normal(size=4000)
    y = X["size"] + rng.normal(size=4000) > 0
    model = make("RandomForestClassifier", n_estimators=30, oob_score=True).fit(X[:2000], y[:2000])
    assert model.encoded_names() == ["id", "size"]
    assert model.oob_score_ < model.score(X[2000:], y[2000:]) + 0.02


def test_an_effect_does_not_give_a_row_its_own_target():
    X, y = sales(4000, shops=700)
    model = make("RandomForestRegressor", n_estimators=30, oob_score=True).fit(X[:2000], y[:2000])
    assert "shop: effect" in model.encoded_names()
    assert model.oob_score_ < model.score(X[2000:], y[2000:]) + 0.03


def test_a_target_that_needs_two_columns_at_once_is_still_learned():
    a, b = np.random.default_rng(0).integers(6, size=(2, 1000))
    X, y = pd.DataFrame({"a": words("a", a), "b": words("b", b)}), (a + b) % 2
    assert make("RandomForestClassifier").fit(X[:800], y[:800]).score(X[800:], y[800:]) == 1


def test_many_classes_and_outputs_get_one_effect_for_a_column():
    X, y = sales()
    for name, target in ("Classifier", pd.qcut(y, 12, False)), ("Regressor", np.c_[0 * y, y]):
        assert make(f"RandomForest{name}").fit(X, target).encoded_names()[-1] == "shop: effect"


def test_effects_follow_the_weights_and_not_their_scale_or_the_threads():
    X, y = sales()
    weights = np.arange(len(y)) % 3.0
    first, second = (
        make("RandomForestRegressor", n_jobs=jobs).fit(X, target, scale * weights).encode(X)
        for jobs, target, scale in [(1, y, 1), (2, np.where(weights, y, 1e6), 2.0**40)]
    )
    assert first.shape[1] == 7
    assert_array_equal(first, second)


def test_constrained_categorical_and_ordered_columns_get_no_derived_features():
    model, X, y = grown(monotonic_cst=[0, 0, 1, 0])
    assert model.encoded_names()[4:] == ["shop: effect"]
    rising = model.predict(
        X[:1].merge(X["day"].sort_values(), "cross", suffixes=("_", ""))[list(X)]
    )
    assert (np.diff(rising) >= 0).all()
    model.set_params(monotonic_cst=None, categorical_features=["shop"]).fit(X, y)
    assert model.encoded_names()[4:] == DERIVED[:2]
    assert model.is_categorical_.tolist() == [True, False, False, False]
    ordered = X.astype({"shop": pd.CategoricalDtype(ordered=True)})
    assert make("RandomForestRegressor").fit(ordered, y).encoded_names()[4:] == DERIVED[:2]
    with pytest.raises(ValueError, match="X has 4 features"):
        grown(monotonic_cst=[0] * 7)


def test_a_frame_that_scikit_learn_takes_gets_no_derived_features():
    X, y = sales()
    digits = pd.DataFrame({"shop": X["shop"].str[1:].astype("category"), "big": X["size"] > 0.5})
    polars = need("polars").from_pandas(X[["day", "size"]])
    arrow = pd.DataFrame({"day": X["day"], "shop": digits["shop"].astype(int)}).convert_dtypes(
        dtype_backend="pyarrow"
    )
    for frame in X[["day"]], arrow, digits, digits.astype({"big": object}), polars:
        assert make("RandomForestRegressor").fit(frame, y).encoded_names() == list(frame.columns)
    beside_text = make("RandomForestRegressor").fit(digits.assign(id=X["id"]), y)
    assert beside_text.encoded_names()[3:] == ["shop: effect"]


def test_a_warm_start_and_a_merge_keep_the_effects():
    whole, X, y = grown(n_estimators=24, oob_score=True)
    parts = grown(n_estimators=20, oob_score=True, warm_start=True)[0]
    parts = pickle.loads(pickle.dumps(parts)).set_params(n_estimators=24).fit(X, y)
    assert (parts.fingerprint(), parts.oob_score_) == (whole.fingerprint(), whole.oob_score_)
    # Trees that took other effects for the forest's would predict the first target.
    parts.set_params(n_estimators=25, oob_score=False).fit(X, -y)
    assert parts[24].score(X, -y) > 0.5
    whole.estimators_ += grown(random_state=5)[0].estimators_
    assert whole.score(X, y) > 0.8
    with pytest.raises(ValueError, match="derived features in column 'shop'"):
        whole.estimators_ += make("RandomForestRegressor").fit(X, -y).estimators_


def test_a_warm_start_finds_the_effects_of_a_clear_target_too():
    X, _ = sales(shops=20)
    y = X["shop"].str[1:].astype(int)
    parts = make("RandomForestRegressor", warm_start=True).fit(X, y)
    assert "shop: effect" in parts.encoded_names()
    whole = make("RandomForestRegressor", n_estimators=7).fit(X, y)
    assert parts.set_params(n_estimators=7).fit(X, y).fingerprint() == whole.fingerprint()


def test_a_single_tree_keeps_its_columns_and_orders_their_categories():
    X, y = sales(shops=8)
    tree = make("DecisionTreeRegressor", max_depth=3).fit(X, y)
    assert tree.encoded_names() == list(X)
    assert pd.Series(y).groupby(tree.encode(X)[:, 0]).mean().is_monotonic_increasing
    assert_array_equal(tree.to_sklearn().predict(tree.encode(X)), tree.predict(X))


@pytest.mark.parametrize(
    ("name", "flags", "parameters"),
    [
        ("RandomForestRegressor", "--trees 3 --increasing size", {"monotonic_cst": [0, 0, 0, 1]}),
        (
            "RandomForestClassifier",
            "--trees 3 --class-weight balanced",
            {"class_weight": "balanced"},
        ),
        (
            "ExtraTreesRegressor",
            "--trees 3 --estimator extra-trees --categorical id",
            {"categorical_features": ["id"]},
        ),
        ("DecisionTreeRegressor", "--estimator decision-tree", {}),
    ],
)
def test_the_command_grows_the_same_model(name, flags, parameters, tmp_path):
    trees = {"n_estimators": 3} if name in FORESTS else {}
    model, X, y = grown(name, random_state=0, **trees, **parameters)
    X.assign(y=y).to_csv(tmp_path / "sales.csv", index=False)
    command(
        "fit",
        tmp_path / "sales.csv",
        "--output",
        tmp_path / "model",
        "--target",
        "y",
        *flags.split(),
    )
    loaded = woodlot.load(tmp_path / "model")
    assert loaded.fingerprint() == model.fingerprint()
    assert loaded.monotonic_cst == model.monotonic_cst
    assert_array_equal(values(loaded, X), values(model, X))


@pytest.mark.parametrize("name", ["RandomForestRegressor", "DecisionTreeRegressor"])
def test_a_groups_name_does_not_push_out_the_columns_that_new_groups_need(name):
    rng, group = np.random.default_rng(0), np.arange(1800) // 12
    wealth = rng.normal(size=150)[group] + rng.normal(0, 0.02, 1800)
    y = wealth + rng.normal(0, 0.3, 150)[group] + rng.normal(0, 0.1, 1800)
    X = pd.DataFrame({"country": words("c", rng.permutation(150)[group]), "wealth": wealth})
    assert make(name).fit(X[:1200], y[:1200]).score(X[1200:], y[1200:]) > 0.6


def test_copies_of_a_row_give_a_random_id_no_effect():
    rng, rows = np.random.default_rng(0), np.arange(2500) // 5
    X = pd.DataFrame({"id": words("i", rng.permutation(500)), "size": rng.normal(size=500)})
    y = X["size"].to_numpy() + rng.normal(size=500)
    assert make("RandomForestRegressor").fit(X.iloc[rows], y[rows]).encoded_names() == list(X)


def test_equal_rows_that_chance_explains_are_separate_cases():
    rng = np.random.default_rng(0)
    shop = rng.integers(30, size=2000)
    X, y = pd.DataFrame({"shop": words("s", shop)}), rng.random(2000) < rng.random(30)[shop]
    codes = make("DecisionTreeClassifier").fit(X, y).encode(X)[:, 0]
    assert pd.Series(y).groupby(codes).mean().corr(pd.Series(range(30))) > 0.9
