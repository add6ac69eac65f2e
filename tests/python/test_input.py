"""X, y and weights as users have them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.tree._criterion import Gini

from support import NAMES, data, fitted, make, need

X = np.random.default_rng(0).integers(0, 100, (120, 4))
Y = (X[:, 0] + X[:, 3]) // 70


def unaligned(X):
    records = np.zeros(X.shape, [("flag", "u1"), ("cell", "f8")])
    records["cell"] = X
    return records["cell"]


def with_duplicates(X):
    half = scipy.sparse.csr_array(X / 2)
    parts = np.repeat(half.data, 2), np.repeat(half.indices, 2), 2 * half.indptr
    return scipy.sparse.csr_array(parts, X.shape)


def with_wide_indices(X):
    wide = scipy.sparse.csc_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    return wide


class HostTensor:
    """An array that offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


DTYPES = ["f2", "f4", "f8", "g", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">f4", ">i8", "O"]
FORMS = {dtype: lambda X, dtype=dtype: X.astype(dtype) for dtype in DTYPES} | {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "list": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "mixed pandas": lambda X: pd.DataFrame(X).astype({0: "f4", 1: "Int64", 2: "category"}),
    "polars": lambda X: need("polars").DataFrame(X, orient="row"),
    "csr": scipy.sparse.csr_matrix,
    "csc": scipy.sparse.csc_array,
    "coo": scipy.sparse.coo_array,
    "duplicates": with_duplicates,
    "wide indices": with_wide_indices,
    "host tensor": HostTensor,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreeRegressor"])
def test_every_form_of_x_gives_the_same_model(name, form):
    plain, other = make(name).fit(X.astype(np.float32), Y), FORMS[form](X)
    model = make(name).fit(other, Y)
    assert model.fingerprint() == plain.fingerprint()
    assert_array_equal(model.predict(other), plain.predict(X), strict=True)


def test_booleans_are_zero_and_one():
    a, b = (make("DecisionTreeClassifier").fit(x, Y) for x in (X > 50, (X > 50) * 1.0))
    assert a.fingerprint() == b.fingerprint()


def python_peak(work):
    """The most bytes that Python and NumPy held during `work`."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", ["i1", "f8"])
def test_a_read_only_memory_map_is_never_copied(tmp_path, dtype):
    cells = np.random.default_rng(0).integers(0, 9, (2000, 2000)).astype(dtype)
    np.save(tmp_path / "x.npy", cells)
    mapped, y = np.load(tmp_path / "x.npy", mmap_mode="r"), cells[:, 7] > 4
    model = make("DecisionTreeClassifier")
    assert python_peak(lambda: model.fit(mapped, y).predict(mapped)) < cells.size / 8
    assert_array_equal(model.predict(mapped), y)


def test_a_sparse_matrix_too_large_to_be_dense_fits():
    rows = 50_000
    sparse = scipy.sparse.eye_array(rows, 2_000_000, format="lil", dtype=np.float32)
    y = np.arange(rows) < 500
    sparse[:500, -1] = 1
    model = make("DecisionTreeClassifier").fit(sparse.tocsc(), y)
    assert (model.device_, model.score(sparse.tocsr(), y)) == ("cpu", 1)


@pytest.mark.parametrize(
    ("shape", "density"), [((3000, 700), 0.2), ((9, 4000), 0.3), ((4000, 2), 0.01), ((5, 3), 0)]
)
def test_either_sparse_form_gives_the_dense_result(shape, density):
    rows = scipy.sparse.random_array(shape, density=density, format="csr", rng=0)
    dense, y = rows.toarray(), np.arange(shape[0]) % 3
    # A text vectorizer leaves each row's indices out of order.
    falling = scipy.sparse.csr_array(dense[:, ::-1])
    falling = scipy.sparse.csr_array(
        (falling.data, shape[1] - 1 - falling.indices, falling.indptr), shape
    )
    model = make("RandomForestClassifier", n_jobs=3, max_depth=6).fit(dense, y)
    expected = model.fingerprint(), model.predict_proba(dense)
    for form in (rows, rows.tocsc(), falling):
        assert model.fit(form, y).fingerprint() == expected[0]
        assert_array_equal(model.predict_proba(form), expected[1])


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("cells", [[0.1, 0.6, 0.7], [True, True, True]])
def test_duplicates_are_added_in_the_matrixs_own_type(form, cells):
    twins = scipy.sparse.csr_array((np.array(cells), [0, 0, 0], [0, 2, 3]), (2, 1)).asformat(form)
    assert make("DecisionTreeClassifier").fit(twins, [0, 1]).get_n_leaves() == 1
    assert twins.nnz == 3


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csc_array])
@pytest.mark.parametrize(
    ("part", "value"), [("indices", -1), ("indices", 10**8), ("indptr", 10**6)]
)
def test_a_broken_sparse_matrix_is_refused(kind, part, value):
    model, broken = make("DecisionTreeClassifier").fit(X, Y), kind(X)
    getattr(broken, part)[3] = value
    for use in (model.predict, lambda rows: model.fit(rows, Y)):
        with pytest.raises(ValueError, match=r"ind(ices|ptr|ex)|offsets"):
            use(broken)


def test_a_sparse_vector_gets_the_advice_to_reshape():
    with pytest.raises(ValueError, match="Reshape your data"):
        make("DecisionTreeClassifier").fit(scipy.sparse.csr_array(X[:, 0]), Y)


@pytest.mark.parametrize("dtype", ["i8", "f8"])
def test_large_whole_numbers_are_predicted_alike_from_sparse_rows(dtype):
    stamps, y = 1_700_000_000 + np.arange(4, dtype=dtype)[:, None], [0, 1, 0, 1]
    model = make("DecisionTreeClassifier").fit(stamps, y)
    assert_array_equal(model.predict(scipy.sparse.csr_array(stamps)), y)


LABELS = [
    np.array([False, True]),
    np.array([7]),
    np.array([-128, 0, 127], np.int8),
    np.array([3, 4, 5], np.uint8),
    np.array([-(2**31) + 1, -(2**31) + 9]),
    np.array([-(2**62), 0, 2**62]),
    np.array([2**64 - 2, 2**64 - 1], np.uint64),
    np.array([-2.0, 1.0, 40000.0], np.float16),
    np.array([0.0, 1e12]),
    np.array([1, 5], ">i4"),
    np.array(["", "b", "ünï"]),
    np.array(["10", "9", "cat"], object),
    np.array([b"ant", b"bee"]),
]


@pytest.mark.parametrize("classes", LABELS, ids=lambda classes: f"{classes.dtype} {classes[0]}")
def test_labels_come_back_as_they_went_in(classes):
    y = classes[Y % len(classes)]
    model = make("DecisionTreeClassifier").fit(X, y)
    assert_array_equal(model.classes_, classes, strict=True)
    assert_array_equal(model.predict(X), y, strict=True)


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_a_series_of_text_labels(dtype):
    y = pd.Series(np.array(["low", "mid", "high"])[Y], dtype=dtype)
    assert list(make("ExtraTreesClassifier").fit(X, y).predict(X)) == list(y)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_feature_names_are_kept_and_checked(library):
    frame = need(library).DataFrame(dict(zip("abcd", X.T, strict=True)))
    model = make("RandomForestRegressor").fit(frame, frame["a"])
    assert list(model.feature_names_in_) == list("abcd")
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("dcba")])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


@pytest.mark.parametrize("cell", [np.inf, -np.inf, 1e39])
def test_infinity_is_an_error_that_names_its_cell(cell):
    model, bad = make("RandomForestClassifier").fit(X, Y), X.astype(float)
    bad[17, 2] = cell
    for call in (model.predict, model.apply, lambda x: model.fit(x, Y)):
        with pytest.raises(ValueError, match=r"infinity.*row 17, feature 2"):
            call(bad)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, np.tile(Y, 2)), "labels=240 does not match number of samples=120"),
        ((X, np.where(Y, Y, np.nan)), "y contains NaN"),
        ((X, Y, -np.ones(120)), "cannot be negative"),
        ((X, Y, np.zeros(120)), "non-zero"),
        ((X, Y, np.ones(3)), "sample_weight.shape"),
        ((X[:0], Y[:0]), "0 sample"),
        ((X[:, :0], Y), "0 feature"),
        ((X[:, 0], Y), "Expected 2D array"),
        ((X * 1j, Y), "Complex data"),
    ],
)
@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestClassifier"])
def test_bad_data_is_named_and_leaves_the_earlier_model(name, arguments, message):
    model, rows, _ = fitted(name)
    before = model.predict(rows)
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert_array_equal(model.predict(rows), before)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"device": "gpu"}, "must be .auto., .cpu., .cuda. or .cuda:N., not .gpu."),
        ({"device": 0}, "'device' parameter"),
        ({"skip_constant_features": "yes"}, "'skip_constant_features' parameter"),
        ({"criterion": Gini(1, np.array([3]))}, "'criterion' parameter"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"n_estimators": 10**12}, "a forest has 1 to"),
        ({"max_depth": 2**70}, "out of range"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        make("RandomForestClassifier", **parameters).fit(X, Y)


@pytest.mark.parametrize("name", NAMES)
def test_numpy_scalars_serve_as_parameters(name):
    plain = {"max_depth": 4, "max_features": 0.5, "min_samples_leaf": 2, "random_state": 3}
    scalars = {key: np.array(value)[()] for key, value in plain.items()}
    rows = data(make(name))
    assert (
        make(name, **scalars).fit(*rows).fingerprint()
        == make(name, **plain).fit(*rows).fingerprint()
    )
