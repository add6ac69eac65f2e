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
from sklearn.inspection import PartialDependenceDisplay, partial_dependence

import woodlot
from support import NAMES, make, need, towns, values

pl, pa = need("polars"), need("pyarrow")

# Each list has its highest value first, then a missing one, its lowest, and its highest again.
WORDS, FLAGS = ["oak", None, "Oak", "oak"], [True, None, False, True]
DAYS = [dt.date(2020, 4, 13), None, dt.date(1901, 1, 1), dt.date(2020, 4, 13)]
TIMES = [dt.time(14, 30, 0, 5), None, dt.time(0, 0), dt.time(14, 30, 0, 5)]
STAMPS = [day and dt.datetime.combine(day, dt.time(1, 2, 3)) for day in DAYS]
SPANS = [dt.timedelta(3), None, dt.timedelta(seconds=-5), dt.timedelta(3)]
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


def fit(X, **parameters):
    return make("DecisionTreeRegressor", **parameters).fit(X, np.arange(X.shape[0]))


def features(X, **parameters):
    """The one column of `X`, as a model that was fitted on it sees it."""
    return fit(X, **parameters).encode(X)[:, 0].tolist()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("cells", "others"),
    [
        (
            WORDS,
            [series(WORDS, kind) for kind in ("str", "string[python]", "string[pyarrow]")]
            + [series(["oak", gap, " Oak", "oak"]) for gap in (nan, pd.NA, pd.NaT)]
            + [series(WORDS, pd.CategoricalDtype(["oak", "ash", "Oak"]))]
            + [polar(WORDS, pl.Categorical), series([w and w.encode() for w in WORDS])]
            + [arrow(WORDS, pa.dictionary(pa.int8(), pa.string())), arrow(WORDS, pa.string_view())],
        ),
        (FLAGS, [series(FLAGS, "boolean"), series(["Yes", None, "no", "Yes"])]),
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
        (
            TIMES,
            [
                arrow(TIMES, pa.time64("ns")),
                series(["2:30:00.000005 PM", None, "0:00", *TIMES[:1]]),
            ],
        ),
        (SPANS, [series(SPANS, f"timedelta64[{unit}]") for unit in UNITS]),
    ],
    ids=["text", "boolean", "number", "date", "timestamp", "time", "duration"],
)
def test_a_model_reads_every_type_of_its_column_alike(cells, others):
    frames = [*spellings(cells), *others]
    for trained in frames:
        model = fit(trained)
        own = model.encode(trained)
        assert own[0] == own[3] > own[2]
        assert np.isnan(own[1])
        assert model.predict(trained).tolist() == [1.5, 1, 2, 1.5]
        for frame in frames:
            assert_array_equal(model.encode(frame), own, strict=True)
            assert_array_equal([model.encode(frame[at : at + 1])[0] for at in range(4)], own)


def test_dates_and_times_are_in_their_own_units():
    for frame, expected in [
        (polar([dt.date(1970, 1, 3)]), 2),
        (series(["1970-01-03"], "M8[s]"), 2 * 86_400),
        (arrow([dt.datetime(1970, 1, 1, 0, 0, 2)], pa.timestamp("ms")), 2000),
        (series([dt.timedelta(seconds=3)], "m8[ms]"), 3000),
        (series(["1970-01-01 00:00:01"]), 1_000_000),
        (series(pd.period_range("1970-01", periods=1, freq="M"), None), 0),
    ]:
        assert features(frame) == [expected]


def test_only_what_a_frame_calls_missing_is_missing():
    cells = ["EU", "NA", "AS", None, "", "null"]
    for frame in *spellings(cells), series(cells, "str"), polar(cells, pl.Categorical):
        assert fit(frame).predict(frame).tolist() == [0, 1, 2, 3, 4, 5]
    assert_array_equal(features(series(cells), na_values=["", "null"]), [1, 2, 0, nan, nan, nan])


def test_an_ordered_category_keeps_its_order():
    levels = ["low", "medium", "high"]
    ordered = series(levels, pd.CategoricalDtype(levels, ordered=True))
    for X in ordered, polar(levels, pl.Enum(levels)), pa.table(ordered):
        model = make("DecisionTreeRegressor", max_depth=1, monotonic_cst=[1]).fit(X, [0, 1, 1])
        assert model.predict(X).tolist() == [0, 1, 1]
        assert model.encode(series(["high", "low"])).tolist() == [[2], [0]]
    assert features(series(pd.cut([70, 1, 7], [0, 5, 10, 99]), None)) == [2, 0, 1]


def test_text_that_spells_numbers_is_those_numbers_and_no_two_merge():
    for frame in *spellings(["2", "10", "03"]), series([2, 10, 3], "category"):
        assert features(frame) == [2, 10, 3]
    for cells in ["01", "1", "1.0"], [str(2**70 + at) for at in range(3)]:
        for frame in spellings(cells):
            assert fit(frame).predict(frame).tolist() == [0, 1, 2]


def test_whole_numbers_find_their_categories_to_the_last_digit():
    model = fit(series(["none", str(2**53), str(2**53 + 1)], "category"))
    for frame in [series([2**53 + 1, 2**53], "int64"), *spellings([2**53 + 1, 2**53])]:
        assert model.predict(frame).tolist() == [2, 1]


def test_a_new_category_is_missing_and_warns_once_for_its_column(recwarn):
    model = fit(pd.DataFrame({"a": WORDS, "b": WORDS}))
    new = pd.DataFrame({"a": ["elm", "oak"], "b": ["oak", "oak"]})
    with pytest.warns(UserWarning, match='"a" in 1 row, such as "elm"$'):
        assert_array_equal(model.encode(new), [[nan, 1], [1, 1]])
    with pytest.warns(UserWarning, match='missing: "b" in 2 rows'):
        model.predict(new.assign(b="ash"))
    model.predict(new.assign(a="fir", b="yew"))
    model.predict(new[:1])
    assert not recwarn


def test_text_that_seems_to_hold_amounts_gets_a_warning_unless_it_is_a_category(recwarn):
    spans = series([f"{hours} h 20" for hours in range(40)])
    fit(spans.astype("category"))
    fit(spans, column_types={"a": "text"})
    assert not recwarn
    with pytest.warns(UserWarning, match='"a" is read as text.*column_types'):
        fit(spans)


@pytest.mark.parametrize(
    ("cells", "argument", "same"),
    [
        (["1,234", "950"], {"decimal": "comma"}, [1.234, 950]),
        (["1,234", "950"], {"decimal": {"a": "point"}}, [1234, 950]),
        (["1", "2", "Unknown"], {"na_values": "Unknown"}, [1, 2, nan]),
        (["1", "2", "Unknown"], {"column_types": {"a": "text"}}, ["a", "b", "c"]),
        (["03/04/2020"], {"date_order": "day-first"}, ["2020-04-03"]),
        (["20/05/04"], {"date_order": {0: "year-first"}}, ["2020-05-04"]),
        (["03/15/55"], {"first_year": 1930}, ["1955-03-15"]),
    ],
)
def test_an_error_names_the_argument_that_settles_two_readings(cells, argument, same, tmp_path):
    with pytest.raises(ValueError, match=f'(?s)row . .*column "a".*{next(iter(argument))}'):
        fit(series(cells))
    woodlot.save(fit(series(cells), **argument), tmp_path / "model")
    model = woodlot.load(tmp_path / "model")
    assert_array_equal(model.encode(series(cells))[:, 0], features(series(same)))
    assert model.get_params().items() >= argument.items()


def test_a_number_that_means_missing_does_so_in_frames_and_arrays():
    X = np.array([[-99.9], [1], [2]])
    forms = X, pd.DataFrame(X), np.float32(X), pd.DataFrame(np.float32(X))
    for given in forms:
        model = fit(given, na_values=-99.9)
        for later in forms:
            assert_array_equal(model.encode(later), [[nan], [1], [2]])
    days = series(["1900-01-01", "1970-01-01"], "M8[s]")
    assert_array_equal(features(days, na_values="1900-01-01"), [nan, 0])


def test_numbers_that_are_named_as_text_stay_the_same_numbers():
    X = np.array([[100], [20], [300]])
    for given in X, pd.DataFrame(X), pd.DataFrame(X).astype(str):
        model = fit(given, column_types={0: "text"})
        for predict in model.predict, model.to_sklearn().predict:
            assert predict(given).tolist() == predict(X).tolist() == [0, 1, 2]


@pytest.mark.parametrize("as_periods", [False, True])
def test_partial_dependence_is_plotted_over_dates(as_periods):
    need("matplotlib").use("agg")
    days = pd.Series(pd.date_range("2020-01-01", periods=9)).where(lambda own: own.index != 4)
    X = pd.DataFrame({"a": days.dt.to_period("D") if as_periods else days})
    assert partial_dependence(fit(X), X, ["a"]).average.tolist() == [[0, 1, 2, 3, 5, 6, 7, 8]]
    if not as_periods:
        line = PartialDependenceDisplay.from_estimator(fit(X), X, ["a"]).lines_[0, 0]
        assert line.get_ydata().tolist() == [0, 1, 2, 3, 5, 6, 7, 8]


@pytest.mark.parametrize("frame", [series, polar, arrow])
def test_a_stray_word_is_named(frame):
    bad = frame(["1.5", "2", "lots", "3"])
    for call in fit, fit(series([1.0, 2.0], float)).predict:
        with pytest.raises(ValueError, match=r'row 2 .*column "a": "lots" is not a number'):
            call(bad)
    with pytest.raises(ValueError, match="0 sample"):
        fit(bad[:0])


def test_a_column_of_another_type_is_named():
    frames = [kind(cells) for kind in (series, polar, arrow) for cells in ([[1], [2]], [b"\xff"])]
    for frame in [*frames, series([object(), object()])]:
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
        assert own.fingerprint() == model.fingerprint()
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
        model.estimators_.append(clone(model[0]).fit(X[rows], y[rows]))
        with pytest.raises(ValueError, match="other categories"):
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
    model.set_params(n_estimators=9)
    for other, words in (X.iloc[:, ::-1], "in order"), (X.assign(town="Ely"), "is new to the"):
        with pytest.raises(ValueError, match=words):
            model.fit(other, y)
    model.set_params(warm_start=False).fit(codes, y)
    with pytest.raises(ValueError, match="is not a number"):
        model.predict(X.set_axis(range(3), axis=1))


def test_a_warm_start_tells_later_dates_apart():
    days = series(pd.date_range("2020-01-01", periods=20), None)
    model = make("ExtraTreesRegressor", n_estimators=1, warm_start=True).fit(days[:10], range(10))
    model.set_params(n_estimators=2).fit(days[10:].astype("M8[s]"), range(10, 20))
    assert model[1].predict(days[10:]).tolist() == list(range(10, 20))


def postcodes():
    """Columns that NumPy has no numbers for, and a target."""
    place, day = np.repeat([0, 1, 2], 3), np.tile([0, 1, 2], 3)
    X = {
        "zip": pd.Categorical(np.array(["010", "100", "N9"])[place]),
        "day": np.array(["1999-01-01", "2020-01-01", "2020-01-02"], "M8[s]")[day],
        "size": np.arange(9.0) % 2,
    }
    return pd.DataFrame(X), 10.0 * place + day


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("columns", [["zip"], ["day"], ["zip", "day", "size"]])
def test_an_array_of_raw_cells_is_read_as_its_frame_is(columns):
    X, y = postcodes()
    X = X[columns]
    model = make("RandomForestRegressor").fit(X, y)
    codes = model.encode(X)
    raw = X.to_numpy(), X.to_numpy(object).astype(str), X.to_numpy(object).tolist()
    for array in *raw, codes.astype(object), codes.tolist():
        assert_array_equal(model.predict(array), model.predict(X))


@pytest.mark.parametrize("method", ["recursion", "brute"])
@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor"])
def test_partial_dependence_takes_text_and_dates(name, method):
    X, y = postcodes()
    # With each row in both sizes, no split on the size ties with one on the day.
    X, y = pd.concat([X, X.assign(size=1 - X["size"])]), np.tile(y, 2)
    whole = {"bootstrap": False} if name == "RandomForestRegressor" else {}
    model = make(name, **whole).fit(X, y)

    def dependence(*features, **options):
        return partial_dependence(model, X, features, method=method, **options)

    assert_allclose(dependence("zip", categorical_features=["zip"]).average[0], [1, 11, 21])
    assert_allclose(dependence("day", categorical_features=["day"]).average[0], [10, 11, 12])
    assert_allclose(dependence("day").average[0], [10, 11, 12])
    assert_array_equal(dependence("day").grid_values[0], np.unique(X["day"]))
    assert_allclose(dependence("day", "size").average[0], [[10, 10], [11, 11], [12, 12]])
    assert dependence("size").average.shape == (1, 2)


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor"])
def test_a_monotonic_constraint_needs_a_column_with_an_order(name):
    X, y = postcodes()
    with pytest.raises(ValueError, match="column 'zip' is text"):
        make(name, monotonic_cst=[1, 0, 0]).fit(X, y)
    model = make(name, monotonic_cst=[0, -1, 0]).fit(X, y)
    by_day = model.predict(X.assign(size=0.0)).reshape(3, 3)
    assert (np.diff(by_day) <= 0).all()
