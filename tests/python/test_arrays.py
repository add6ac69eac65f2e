"""The array functions against NumPy: on the CPU, on the GPU with copies, and on the GPU alone."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import woodlot
from support import REAL_GPU, Foreign, run_python
from tensors import Tensor

DTYPES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]


def items(dtype, shape=3000):
    """Any values of the type, with many repeats, and for floats NaN and both zeros."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind == "f":
        values = np.r_[rng.normal(size=200), np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf]
    else:
        values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 200, dtype, endpoint=True)
    return rng.choice(values.astype(dtype), shape)


def falling_order(a, axis=-1):
    """The stable order from largest to least."""
    backwards = np.argsort(np.flip(a, axis), axis, kind="stable")
    return a.shape[axis] - 1 - np.flip(backwards, axis)


class Place:
    """Calls woodlot's functions with NumPy arrays moved to a place, and brings the results back."""

    def __init__(self, name):
        self.name = name

    def __getattr__(self, function):
        def call(*arguments, **options):
            moved = [self.there(a) if isinstance(a, np.ndarray) else a for a in arguments]
            device = self.name if self.name in ("cpu", "cuda") else "auto"
            result = getattr(woodlot, function)(*moved, device=device, **options)
            for before, after in zip(arguments, moved, strict=True):
                if isinstance(after, woodlot.DeviceArray):
                    assert after.to_numpy().tobytes() == before.tobytes()
            return tuple(map(self.back, result)) if type(result) is tuple else self.back(result)

        return call

    def there(self, a):
        return {"own": woodlot.to_device, "foreign": Tensor}.get(self.name, np.asarray)(a)

    def back(self, a):
        return a.to_numpy() if self.name == "own" else a.host if self.name == "foreign" else a


# Each type has kernels of its own to compile, and the Rust tests cover them all.
ON_GPU = [("own", "f4"), ("foreign", "f4"), ("cuda", "f4")] + [("own", "i2")] * REAL_GPU
everywhere = pytest.mark.parametrize(
    ("place", "dtype"),
    [("cpu", dtype) for dtype in DTYPES]
    + [pytest.param(*case, marks=pytest.mark.gpu) for case in ON_GPU],
)


def same(ours, numpys):
    assert_array_equal(ours, numpys, strict=True)


@everywhere
def test_sorts(place, dtype):
    at, a = Place(place), items(dtype, (30, 70))
    for axis in (0, -1):
        same(at.sort(a, axis), np.sort(a, axis))
        same(at.argsort(a, axis), np.argsort(a, axis, kind="stable"))
    same(at.sort(a, descending=True), np.sort(a)[:, ::-1])
    same(at.argsort(a, descending=True), falling_order(a))

    keys, values = a.ravel(), np.arange(a.size)
    order = np.argsort(keys, kind="stable")
    for ours, given in zip(at.sort_by_key(keys, values), (keys, values), strict=True):
        same(ours, given[order])
    offsets = np.array([0, 0, 5, 700, a.size])
    expected = np.concatenate([np.sort(part) for part in np.split(keys, offsets)])
    same(at.segmented_sort(keys, offsets), expected)


@everywhere
def test_selections(place, dtype):
    at, a = Place(place), items(dtype)
    values, indices = at.topk(a, 100)
    same(indices, falling_order(a)[:100])
    same(values, a[indices])
    same(at.compress(a > 0, a), a[a > 0])


@everywhere
def test_extremes_sums_and_histograms(place, dtype):
    at, a = Place(place), items(dtype)
    finite = a[np.isfinite(a)]
    for name in ("min", "max", "argmin", "argmax"):
        for given in (a, finite):
            same(getattr(at, name)(given), getattr(np, name)(given))
    # Floats with few digits have exact sums.
    terms = (finite * 4).round() if a.dtype.kind == "f" else a
    same(at.sum(terms), terms.sum())
    same(at.cumsum(terms), terms.cumsum())
    for options in ({}, {"bins": 7, "range": [-1, 90]}, {"bins": [-50, 0, 0.5, 100]}):
        pairs = zip(at.histogram(finite, **options), np.histogram(finite, **options), strict=True)
        for ours, numpys in pairs:
            same(ours, numpys)


def test_a_float_sum_is_within_its_stated_error():
    a = np.random.default_rng(0).normal(size=100_000) ** 9
    assert abs(woodlot.sum(a) - math.fsum(a)) <= 2**-45 * np.abs(a).sum()


@pytest.mark.parametrize("algorithm", ["radix", "quick"])
def test_the_cpus_algorithms(algorithm):
    a = items("f8")
    same(woodlot.argsort(a, algorithm=algorithm, device="cpu"), np.argsort(a, kind="stable"))


def test_any_layout_of_a_host_array():
    a = items("i4", (20, 30))
    unaligned = np.frombuffer(b"." + a.tobytes(), a.dtype, offset=1)
    field = np.rec.fromarrays([a.astype("i1"), a])["f1"]
    for view in (a.T, a[::-2, 3::4], np.broadcast_to(a[0], (3, 30)), unaligned, field, a[:0]):
        same(woodlot.sort(view), np.sort(view))
        same(woodlot.cumsum(view), np.cumsum(view))
    same(woodlot.sort(a.astype(">i4")), np.sort(a))
    same(woodlot.segmented_sort([3, 1, 2, 0], [0, 2, 4]), np.array([1, 3, 0, 2]))


def test_host_results_are_scalars_or_arrays_of_their_own():
    a = np.arange(5.0)
    assert (type(woodlot.sum(a)), type(woodlot.argmax(a))) == (np.float64, np.int64)
    result = woodlot.sort(a)[1:]
    result += 1
    assert (a.tolist(), result.tolist()) == ([0, 1, 2, 3, 4], [2, 3, 4, 5])


A = np.arange(4)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "float16", lambda: woodlot.sort(A.astype("f2"))),
        (TypeError, "complex128", lambda: woodlot.sum(A * 1j)),
        (TypeError, "bool", lambda: woodlot.sum(A > 1)),
        (TypeError, "masked", lambda: woodlot.sum(np.ma.masked_equal(A, 1))),
        (TypeError, "mask holds", lambda: woodlot.compress(A, A)),
        (TypeError, "bins is", lambda: woodlot.histogram(A, "auto")),
        (ValueError, "no axis 1", lambda: woodlot.sort(A, 1)),
        (ValueError, "algorithm must be", lambda: woodlot.sort(A, algorithm="merge")),
        (ValueError, "only on a GPU", lambda: woodlot.sort(A, algorithm="bitonic", device="cpu")),
        (ValueError, "device must be", lambda: woodlot.sum(A, device="gpu")),
        (ValueError, r"offsets\[2\]", lambda: woodlot.segmented_sort(A, [0, 3, 2, 4])),
        (ValueError, "one shape", lambda: woodlot.sort_by_key(A, A[1:])),
        (ValueError, "k is 5", lambda: woodlot.topk(A, 5)),
        (ValueError, "k is out of range", lambda: woodlot.topk(A, -1)),
        (ValueError, "empty", lambda: woodlot.min(A[:0])),
        (ValueError, "needs a GPU", lambda: woodlot.to_device(A, device="cpu")),
        (MemoryError, "out of memory", lambda: woodlot.sort(np.broadcast_to(1.0, 2**55))),
    ],
)
def test_bad_input_is_named(error, words, call):
    with pytest.raises(error, match=words):
        call()


def test_arrays_need_neither_scikit_learn_nor_a_driver(tmp_path):
    source = """
        import sys, woodlot
        woodlot.Kernel, woodlot.DeviceArray
        print(woodlot.sort([2, 1]), {"sklearn", "scipy"} & set(sys.modules))
        try:
            woodlot.sort([2, 1], device="cuda")
        except RuntimeError as error:
            print(error)
    """
    output = run_python(source, WOODLOT_CUDA_DRIVER=str(tmp_path / "none.so"))
    assert output.startswith("[1 2] set()\nno NVIDIA driver")


@pytest.mark.gpu
def test_gpu_views_and_mixed_places():
    base = items("f4", (20, 30))
    view = Tensor(base, lambda a: a.T[::-2, 3:])
    same(woodlot.sort(view).host, np.sort(view.host))
    same(woodlot.sort(view, device="cpu").host, np.sort(view.host))
    same(woodlot.to_device(view).to_numpy(), view.host)
    same(woodlot.compress(Tensor(base > 0), base).host, base[base > 0])
    empty = woodlot.sort(woodlot.to_device(base[:0]))
    assert woodlot.sort(Foreign(empty)).to_numpy().shape == (0, 30)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["?", "f2", "u8"])
def test_a_device_array_describes_itself_and_comes_back_only_when_asked(dtype):
    a = np.arange(6).reshape(2, 3).T.astype(dtype)
    there = woodlot.to_device(a)
    assert (there.shape, there.dtype, there.device) == ((3, 2), dtype, "cuda:0")
    same(there.to_numpy(), a)
    with pytest.raises(TypeError, match="to_numpy"):
        np.asarray(there)


def test_a_star_import_leaves_pythons_own_functions_alone():
    names = {}
    exec("from woodlot import *", names)
    assert "sort" in names
    assert not {"max", "min", "sum"} & set(names)
    assert {"max", "min", "sum"} <= set(dir(woodlot))
