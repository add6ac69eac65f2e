"""A frame that scikit-learn accepts is the same numbers to woodlot and to every outside tool."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.utils import check_array

from support import make, need

pl, pa, shap = need("polars"), need("pyarrow"), need("shap")
pytestmark = pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")

ROWS = 40
DAY = np.datetime64("2020-01-01")
DIGITS = np.array(["2", "10", "30", "-4", "0.5", "1e3", "007", " 8"], object)


def dates(codes, unit):
    return (DAY + codes * 3).astype(f"M8[{unit}]")


def ordered(cells, levels):
    return pd.Categorical(cells, list(levels), ordered=True)


# Each makes a column from codes below 8.
PANDAS = [
    *(lambda c, t=t: c.astype(t) for t in ("i1", "u2", "i4", "i8", "u8", "f2", "f4", "f8")),
    *(lambda c, t=t: pd.array(c, t) for t in ("Int8", "UInt64", "Float32", "int64[pyarrow]")),
    *(lambda c, t=t: pd.array(c > 3, t) for t in (bool, object, "boolean", "bool[pyarrow]")),
    *(lambda c, t=t: pd.array(DIGITS[c], t) for t in (object, "str", "string[python]", "category")),
    *(lambda c, u=u: dates(c, u) for u in ("s", "ms", "us", "ns")),
    *(lambda c, u=u: (c * 10**6).astype(f"m8[{u}]") for u in ("s", "ns")),
    lambda c: pd.DatetimeIndex(dates(c, "us"), tz="UTC").tz_convert("Asia/Tokyo"),
    lambda c: pd.Categorical(c * c),
    lambda c: pd.Categorical(c / 4 - 1),
    lambda c: pd.Categorical(c > 3),
    lambda c: ordered(c, range(7, -1, -1)),
    lambda c: ordered(DIGITS[c], DIGITS),
    lambda c: np.array([Decimal(int(own)) / 8 for own in c]),
    lambda c: np.array([[3, 0.5, "7", True, 9, "-1", False, 2.5][own] for own in c], object),
    lambda c: pd.arrays.SparseArray(c * (c > 3)),
    lambda c: pd.arrays.SparseArray(c / 2, fill_value=1.5),
    lambda c: c * 1000 + 20_240_000,
]
POLARS = [
    *(lambda c, t=t: pl.Series(c).cast(t) for t in (pl.UInt8, pl.Int64, pl.Float32)),
    lambda c: pl.Series(c / 8).cast(pl.Decimal(9, 3)),
    *(lambda c, t=t: pl.Series(list(DIGITS[c]), dtype=t) for t in (pl.String, pl.Categorical)),
    *(lambda c, u=u: pl.Series(dates(c, u)) for u in ("D", "ms", "us", "ns")),
    *(lambda c, u=u: pl.Series(c * 1000).cast(pl.Duration(u)) for u in ("ms", "ns")),
    lambda c: pl.Series(list(DIGITS[c]), dtype=pl.Enum(list(DIGITS))),
    lambda c: pl.Series(c > 3),
    lambda c: pl.Series([dt.time(int(own)) for own in c]),
]
ARROW = [
    *(lambda c, t=t: pa.array(c).cast(t) for t in (pa.int16(), pa.uint64(), pa.float32())),
    *(lambda c, u=u: pa.array(dates(c, u)) for u in ("D", "s", "ns")),
    lambda c: pa.array(c > 3),
    lambda c: pa.array(DIGITS[c]),
    lambda c: pa.array(DIGITS[c]).dictionary_encode(),
    lambda c: pa.array(c * 1000, pa.duration("ms")),
    lambda c: pa.array([Decimal(int(own)) / 8 for own in c]),
]


def pandas_frame(columns, gaps):
    return pd.DataFrame(columns).mask(gaps) if gaps.any() else pd.DataFrame(columns)


def polars_frame(columns, gaps):
    masks = map(pl.Series, ~gaps.T)
    pairs = zip(columns, masks, strict=True)
    return pl.DataFrame(columns).select(pl.when(mask).then(pl.col(name)) for name, mask in pairs)


def arrow_frame(columns, gaps):
    # PyArrow gives NumPy some other row's value for a null among a dictionary's indices.
    gaps[:, [pa.types.is_dictionary(column.type) for column in columns.values()]] = False
    places = [pa.array(np.arange(ROWS), mask=mask) for mask in gaps.T]
    return pa.table({n: c.take(own) for (n, c), own in zip(columns.items(), places, strict=True)})


def accepted(build, makers):
    """Frames of each type alone and of random mixes, if scikit-learn's own forest takes them."""
    rng = np.random.default_rng(0)
    alone = [[maker] for maker in makers] * 2
    mixed = [rng.choice(makers, rng.integers(2, 4)) for _ in range(5 * len(makers))]
    for number, chosen in enumerate(alone + mixed):
        codes = rng.integers(8, size=(ROWS, len(chosen)))
        has_gaps = number // len(makers) % 2
        gaps = (rng.random(codes.shape) < 0.15) & bool(has_gaps)
        columns = {f"c{at}": maker(codes[:, at]) for at, maker in enumerate(chosen)}
        try:
            X = build(columns, gaps)
            y = np.where(gaps, 9, codes) @ rng.normal(size=len(chosen))
            RandomForestRegressor(1).fit(X, y)
        except (TypeError, ValueError, NotImplementedError):
            continue
        yield X, y


def outside_predictions(model, X):
    explainer = shap.TreeExplainer(model)
    added = explainer.shap_values(X, check_additivity=False).sum(axis=1) + explainer.expected_value
    members = np.mean([tree.predict(X) for tree in model.estimators_], axis=0)
    return {"to_sklearn": model.to_sklearn().predict(X), "members": members, "shap": added}


@pytest.mark.parametrize(
    ("build", "makers"),
    [(pandas_frame, PANDAS), (polars_frame, POLARS), (arrow_frame, ARROW)],
    ids=["pandas", "polars", "arrow"],
)
def test_every_road_gives_the_same_predictions(build, makers):
    frames = list(accepted(build, makers))
    assert len(frames) > 2 * len(makers)
    for number, (X, y) in enumerate(frames):
        name = ["RandomForestRegressor", "ExtraTreesRegressor"][number % 2]
        model = make(name, n_estimators=3).fit(X, y)
        expected = model.predict(X)
        assert np.corrcoef(expected, y)[0, 1] > 0.7, X
        array = check_array(X, accept_sparse=True, dtype=np.float32, ensure_all_finite=False)
        array = array.toarray() if hasattr(array, "toarray") else array
        roads = {
            "array": model.predict(array),
            "frame to to_sklearn": model.to_sklearn().predict(X),
            "frame to members": np.mean([tree.predict(X) for tree in model], axis=0),
            "pickle": pickle.loads(pickle.dumps(model)).predict(X),
            "row by row": [model.predict(X[row : row + 1])[0] for row in range(ROWS)],
            "encoded": model.to_sklearn().predict(model.encode(X)),
            **outside_predictions(model, array),
        }
        for road, predictions in roads.items():
            assert_allclose(predictions, expected, atol=1e-9, err_msg=f"{road}\n{X}")


@pytest.mark.parametrize(
    "column",
    [pd.Categorical(["2", "10", "30"] * 9), pd.date_range("2020-01-01", periods=400)],
    ids=["digits", "days"],
)
def test_shap_takes_the_frame_itself(column):
    X, y = pd.DataFrame({"a": column}), pd.factorize(column)[0]
    model = make("RandomForestRegressor", bootstrap=False).fit(X, y)
    for predictions in model.predict(X), model.predict(X.to_numpy(float)):
        assert_array_equal(predictions, y)
    for road, predictions in outside_predictions(model, X).items():
        assert_allclose(predictions, y, atol=1e-6, err_msg=road)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor"])
@pytest.mark.parametrize(
    "column",
    [
        20_240_100 + np.arange(30),
        2**62 + np.arange(30),
        np.uint64(2**64 - 30) + np.arange(30, dtype=np.uint64),
        1.7e9 + np.arange(30.0),
        DAY + np.arange(30).astype("m8[s]"),
        DAY + np.arange(30).astype("m8[ns]"),
    ],
    ids=lambda column: f"{column.dtype}-{column[0]}",
)
def test_whole_numbers_stay_apart_and_outside_tools_are_off_only_by_their_rounding(name, column):
    X, y = pd.DataFrame({"a": column}), np.arange(30.0)
    for given in X, pl.from_pandas(X), pa.table(X), column[:, None]:
        model = make(name, bootstrap=False).fit(given, y)
        assert_array_equal(model.predict(given), y)
        assert_array_equal([model.predict(given[row : row + 1])[0] for row in range(30)], y)
    rounded = check_array(X, dtype=np.float32)
    for road, predictions in outside_predictions(model, rounded).items():
        assert_allclose(predictions, model.predict(rounded), atol=1e-9, err_msg=road)
