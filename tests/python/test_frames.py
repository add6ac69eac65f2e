"""Data frames with text, category and date columns."""

import copy
import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.inspection import partial_dependence

import woodlot
from support import NAMES, make, need, towns, values

pl, pa = need("polars"), need("pyarrow")

# Each list has its highest value first, then a missing one, its lowest, and its highest again.
WORDS, FLAGS = ["oak", None, "Oak", "oak"], [True, None, False, True]
DAYS = [dt.date(2020, 4, 13), None, dt.date(1901, 1, 1), dt.date(2020, 4, 13)]
TIMES = [dt.time(14, 30, 0, 5), None, dt.time(0, 0), dt.time(14, 30, 0, 5)]
STAMPS = [day and dt.datetime.combine(day, dt.time(1, 2, 3)) for day in DAYS]
NUMBERS, UNITS = [1, None, 0, 1], ["s", "ms", "us", "ns"]
DECIMALS = [None if number is None else Decimal(number) for number in NUMBERS]


def series(cells, dtype=object):
    return pd.DataFrame({"a": pd.Series(cells, dtype=dtype)})


def polar(cells, dtype=None):
    return pl.DataFrame({"a": pl.Series(cells, dtype=dtype)})


def arrow(cells, dtype=None):
    return pa.table({"a": pa.chunked_array([cells[:1], cells[1:]], dtype)})


def spellings(cells):
    """The same cells in each library's types."""
    frames = [series(cells), series(cells, "category"), polar(cells), arrow(cells)]
    return [*frames, arrow(cells).to_pandas(types_mapper=pd.ArrowDtype)]


def fit(X):
    return make("DecisionTreeRegressor").fit(X, np.arange(X.shape[0]))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("cells", "others"),
    [
        (
            WORDS,
            [series(WORDS, kind) for kind in ("str", "string[python]", "string[pyarrow]")]
            + [series(["oak", gap, " Oak", "oak"]) for gap in (nan, pd.NA, pd.NaT, "", "N/A")]
            + [series(WORDS, pd.CategoricalDtype(["oak", "ash", "Oak"], ordered=True))]
            + [polar(WORDS, kind) for kind in (pl.Categorical, pl.Enum(["oak", "ash", "Oak"]))]
            + [arrow(WORDS, pa.dictionary(pa.int8(), pa.string())), arrow(WORDS, pa.string_view())],
        ),
        (FLAGS, [series(FLAGS, "boolean"), series(["Yes", None, "no", "TRUE"])]),
        (NUMBERS, [series(NUMBERS, "Int8"), series(NUMBERS, "Float32"), *spellings(DECIMALS)]),
        (DAYS, [arrow(DAYS, pa.date64()), series(["13.04.2020", None, "1.1.1901", "2020-04-13"])]),
        (
            STAMPS,
            [series(STAMPS, f"datetime64[{unit}]") for unit in UNITS]
            + [arrow(STAMPS, pa.timestamp(unit, "Asia/Tokyo")) for unit in UNITS]
            + [polar(STAMPS, pl.Datetime(unit)) for unit in UNITS[1:]]
            + [series(pd.to_datetime(STAMPS, utc=True).tz_convert("Asia/Tokyo"), None)]
            + [series(pd.to_datetime(STAMPS, utc=True).tz_convert("Etc/GMT+5"), object)]
            + [polar(STAMPS).select(pl.all().dt.convert_time_zone("Asia/Tokyo"))],
        ),
        (TIMES, [arrow(TIMES, pa.time64("ns"))]),
    ],
    ids=["text", "boolean", "number", "date", "timestamp", "time"],
)
def test_every_type_of_a_column_gives_the_same_features(cells, others):
    frames = [*spellings(cells), *others]
    first = fit(frames[0])
    for frame in frames:
        own = fit(frame)
        for encoded in own.encode(frame), first.encode(frame), own.encode(frames[0]):
            assert_array_equal(encoded, np.float32([[1], [nan], [0], [1]]), strict=True)
        assert np.isnan(first.encode(frame[1:2])).all()


def test_text_that_spells_numbers_is_numbers_unless_it_is_a_category():
    cells = ["2", "10", "01"]
    for frame, expected in [
        (series(cells), [2, 10, 1]),
        (series(cells, "category"), [2, 1, 0]),
        (polar(cells, pl.Categorical), [2, 1, 0]),
        (series([2, 10, 1], "category"), [2, 10, 1]),
        (series(pd.cut([7, 1, 7], [0, 5, 9]), None), [1, 0, 1]),
    ]:
        assert list(fit(frame).encode(frame)[:, 0]) == expected


def test_whole_numbers_find_their_categories_to_the_last_digit():
    model = fit(series(["01", str(2**53), str(2**53 + 1)], "category"))
    for frame in [series([2**53 + 1, 2**53], "int64"), *spellings([2**53 + 1, 2**53])]:
        assert list(model.encode(frame)[:, 0]) == [2, 1]
    assert model.encode(series([1], "int64")) == 0


def test_a_new_category_is_missing_with_one_warning_and_a_new_date_keeps_its_order():
    model = fit(pd.DataFrame({"a": WORDS, "b": WORDS, "c": DAYS}))
    new = pd.DataFrame({"a": ["elm", "oak"], "b": "ash", "c": ["2000-01-01", "2030-01-01"]})
    with pytest.warns(UserWarning, match='"a" in 1 row, such as "elm"; "b" in 2 rows') as warned:
        assert_array_equal(model.encode(new), [[nan, nan, 0.5], [1, nan, 1.5]])
    assert len(warned) == 1


def test_text_that_seems_to_hold_amounts_gets_a_warning_unless_it_is_a_category(recwarn):
    weights = pd.DataFrame({"a": [f"{kilos} kg" for kilos in range(40)]})
    fit(weights.astype("category"))
    assert not recwarn
    with pytest.warns(UserWarning, match='"a" is read as text.*a category dtype'):
        fit(weights)


@pytest.mark.parametrize("frame", [series, polar, arrow])
def test_a_stray_word_is_named(frame):
    bad = frame(["1.5", "2", "lots", "3"])
    for call in fit, fit(series([1.0, 2.0], float)).predict:
        with pytest.raises(ValueError, match=r'row 2 .*column "a": "lots" is not a number'):
            call(bad)
    with pytest.raises(ValueError, match="0 sample"):
        fit(bad[:0])


def test_a_column_of_another_type_is_named():
    spans, lists = [dt.timedelta(1)] * 2, [[1], [2]]
    frames = [*(kind(cells) for kind in (series, polar, arrow) for cells in (spans, lists))]
    for frame in [*frames, series(spans, "timedelta64[s]"), series([b"x", b"y"])]:
        with pytest.raises(TypeError, match=r"column 'a' holds .* cannot be a feature"):
            fit(frame)


def test_rarer_frames_give_the_same_features():
    sparse = series([1.0, None, 0.0, 1.0], pd.SparseDtype(float))
    for frame in sparse, polar(NUMBERS, pl.Int128), pa.record_batch({"a": WORDS}):
        assert_array_equal(fit(frame).encode(frame).ravel(), [1, nan, 0, 1])
    model = fit(polar(NUMBERS))
    for call in lambda X: model.fit(X, range(4)), model.predict:
        with pytest.raises(TypeError, match=r"X\.collect"):
            call(polar(NUMBERS).lazy())


def test_dates_that_may_have_the_year_first_get_a_warning():
    with pytest.warns(UserWarning, match='"20/05/04" may have the year first; convert'):
        fit(series(["20/05/04", "21/06/05"]))


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "RandomForestClassifier"])
def test_a_missing_label_is_named(name):
    labels = [pd.Series(WORDS, dtype=dtype) for dtype in (object, "str", "string", "category")]
    for y in *labels, pl.Series(WORDS), pa.array(WORDS), WORDS:
        with pytest.raises(ValueError, match="y is missing at row 1"):
            make(name).fit(np.eye(4), y)


def test_a_numeric_frame_is_read_in_place():
    X = np.random.default_rng(0).random((20, 3), np.float32)
    frame = pd.DataFrame(X, copy=False)
    assert np.shares_memory(fit(frame).encode(frame), X)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("name", NAMES)
def test_every_method_and_copy_applies_the_encodings(name, tmp_path):
    model = make(name)
    if hasattr(model, "bootstrap"):
        model.set_params(n_estimators=30, bootstrap=True, oob_score=True)
    X, codes, y = towns()
    plain = clone(model).fit(codes, y)
    woodlot.save(model.fit(X, y), tmp_path / "model")
    copies = [woodlot.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    # These rows lack some of the values, so encodings learned from them would differ.
    rows = (X["town"] != "Bath").to_numpy()
    for own in model, *copies, copy.deepcopy(model), clone(model).fit(X, y):
        assert own.fingerprint() == plain.fingerprint()
        assert getattr(own, "oob_score_", 0) == getattr(plain, "oob_score_", 0)
        assert_array_equal(own.encode(X[rows]), codes[rows])
        assert_array_equal(values(own, X[rows]), values(plain, codes[rows]))
    assert_array_equal(model.predict(codes), plain.predict(codes))
    assert_array_equal(model.apply(X), plain.apply(codes))
    assert_array_equal(model.to_sklearn().apply(model.encode(X)), plain.apply(codes))
    assert model.score(X, y) == plain.score(codes, y)
    paths = model.decision_path(X), plain.decision_path(codes)
    if hasattr(model, "bootstrap"):
        paths = paths[0][0], paths[1][0]
        assert_array_equal(model[3].predict(codes), plain[3].predict(codes))
        model.estimators_, plain.estimators_ = model.estimators_[:2], plain.estimators_[:2]
        assert_array_equal(pickle.loads(pickle.dumps(model)).apply(X), plain.apply(codes))
        model.estimators_.append(clone(model[0]).fit(X, y))
        with pytest.raises(ValueError, match="encodings of its own"):
            model.predict(X)
    else:
        alphas = model.cost_complexity_pruning_path(X, y).ccp_alphas
        assert_array_equal(alphas, plain.cost_complexity_pruning_path(codes, y).ccp_alphas)
    assert (paths[0] != paths[1]).nnz == 0


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_warm_start_keeps_the_encodings_and_a_new_fit_replaces_them():
    X, codes, y = towns()
    rows = (X["town"] != "Bath").to_numpy()
    model, plain = (make("RandomForestRegressor", warm_start=True).fit(x, y) for x in (X, codes))
    model.set_params(n_estimators=8).fit(X[rows], y[rows])
    plain.set_params(n_estimators=8).fit(codes[rows], y[rows])
    assert model.fingerprint() == plain.fingerprint()
    assert_array_equal(model.encode(X), codes)
    model.set_params(warm_start=False).fit(codes, y)
    with pytest.raises(ValueError, match="is not a number"):
        model.predict(X.set_axis(range(3), axis=1))


def postcodes():
    """Columns that NumPy would read as other numbers than their features, and a target."""
    place, day = np.repeat([0, 1, 2], 3), np.tile([0, 1, 2], 3)
    X = {
        "zip": pd.Categorical(np.array(["010", "100", "9"])[place]),
        "day": np.array(["1999-01-01", "2020-01-01", "2020-01-02"], "M8[s]")[day],
        "size": np.arange(9.0) % 2,
    }
    return pd.DataFrame(X), 10.0 * place + day


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("column", ["zip", "day"])
def test_an_array_of_raw_cells_is_refused(column):
    X, y = postcodes()
    X = X[[column]]
    model = make("RandomForestRegressor", warm_start=True).fit(X, y)
    for raw in X.to_numpy(), X.to_numpy(object), X.to_numpy(str), X.to_numpy(object).tolist():
        with pytest.raises(ValueError, match="taken as already encoded"):
            model.predict(raw)
        with pytest.raises(ValueError, match="taken as already encoded"):
            model.set_params(n_estimators=9).fit(raw, y)
    codes = model.encode(X)
    for encoded in codes.astype(object), codes.tolist():
        assert_array_equal(model.predict(encoded), model.predict(X))


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor"])
def test_partial_dependence_never_takes_cells_for_their_codes(name):
    X, y = postcodes()
    # With each row in both sizes, no split on the size ties with one on the day.
    X, y = pd.concat([X, X.assign(size=1 - X["size"])]), np.tile(y, 2)
    whole = {"bootstrap": False} if name == "RandomForestRegressor" else {}
    model = make(name, **whole).fit(X, y)
    for column, expected in ("zip", [1, 11, 21]), ("day", [10, 11, 12]):
        asked = {"features": [column], "categorical_features": [column]}
        with pytest.raises(ValueError, match=f"column '{column}' holds text.*brute"):
            partial_dependence(model, X, **asked)
        assert_allclose(partial_dependence(model, X, method="brute", **asked).average[0], expected)
    assert partial_dependence(model, X, ["size"]).average.shape == (1, 2)


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor"])
def test_a_monotonic_constraint_needs_a_column_with_an_order(name):
    X, y = postcodes()
    with pytest.raises(ValueError, match="column 'zip' is text"):
        make(name, monotonic_cst=[1, 0, 0]).fit(X, y)
    model = make(name, monotonic_cst=[0, -1, 0]).fit(X, y)
    by_day = model.predict(X.assign(size=0.0)).reshape(3, 3)
    assert (np.diff(by_day) <= 0).all()
