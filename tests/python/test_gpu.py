"""The GPU path from Python, on the emulated device or a real one."""

import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensors
from support import NAMES, REAL_GPU, Foreign, data, fitted, make, run_python, values
from tensors import Tensor
from woodlot import _core

pytestmark = pytest.mark.gpu

# The emulated device compiles each variant of the kernels slowly, so it gets few of them.
SOME = NAMES if REAL_GPU else ["RandomForestClassifier", "DecisionTreeRegressor"]


@pytest.fixture(autouse=True)
def nothing_leaks():
    held, lent = _core.device_bytes(), set(tensors.lent)
    yield
    gc.collect()
    assert _core.device_bytes() <= held
    assert set(tensors.lent) <= lent


@pytest.mark.parametrize("name", SOME)
def test_both_devices_give_the_same_bits(name):
    cpu, X, _ = fitted(name, device="cpu")
    gpu = fitted(name, device="cuda")[0]
    assert (cpu.device_, gpu.device_) == ("cpu", "cuda:0")
    assert gpu.fingerprint() == cpu.fingerprint()
    assert_array_equal(values(gpu, X), values(cpu, X))
    assert 0 < _core.device_bytes() <= _core.peak_device_bytes()
    moved = pickle.loads(pickle.dumps(gpu)).set_params(device="cpu")
    assert_array_equal(moved.predict(X), gpu.predict(X))


def test_a_gpu_that_launches_its_own_levels_grows_the_same_trees():
    cpu = fitted("RandomForestClassifier", device="cpu")[0]
    gpu = fitted("RandomForestClassifier", device="cuda", launch="device")[0]
    assert (gpu.device_, gpu.fingerprint()) == ("cuda:0", cpu.fingerprint())


def test_device_memory_stays_flat_over_many_fits():
    model, X, y = fitted("RandomForestClassifier", device="cuda", n_estimators=2, max_depth=3)
    held = []
    for criterion in ["gini", "entropy"] * (60 if REAL_GPU else 2):
        model.set_params(criterion=criterion).fit(X, y).predict(X)
        held.append(_core.device_bytes())
    assert held[2:] == held[:-2]


def test_threads_share_the_gpu():
    expected, X, _ = fitted("RandomForestClassifier", device="cpu")
    shared = pickle.loads(pickle.dumps(expected)).set_params(device="cuda")

    def work(_):
        own = fitted("RandomForestClassifier", device="cuda")[0]
        return own.fingerprint(), shared.predict_proba(X).tobytes()

    with ThreadPoolExecutor(4) as pool:
        results = set(pool.map(work, range(20 if REAL_GPU else 3)))
    assert results == {(expected.fingerprint(), expected.predict_proba(X).tobytes())}


def test_after_a_fork_auto_takes_the_cpu_and_cuda_names_spawn():
    output = run_python("""
        import multiprocessing, numpy as np, woodlot

        def grow(device, rows=100):
            X = np.random.default_rng(0).random((rows, 4), np.float32)
            model = woodlot.RandomForestClassifier(5, random_state=0, n_jobs=1, device=device)
            try:
                model.fit(X, np.digitize(X[:, 0], [0.3, 0.6])).predict(X)
            except RuntimeError as error:
                return str(error)
            return model.device_, model.fingerprint()

        device, fingerprint = grow("cuda")
        assert device == "cuda:0"
        with multiprocessing.get_context("fork").Pool(1) as pool:
            jobs = [("auto",), ("auto", 700_000), ("cuda",)]
            small, large, refusal = pool.starmap_async(grow, jobs).get(200)
        assert small == ("cpu", fingerprint) and large[0] == "cpu"
        print(refusal)
    """)
    assert '"spawn"' in output


def test_without_a_compiler_auto_says_so_once_and_cuda_raises(tmp_path):
    source = """
        import warnings, numpy as np, woodlot
        X = np.zeros((1_000_000, 8), np.uint8)
        model = woodlot.RandomForestClassifier(8, max_features=None, n_jobs=1)
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            assert model.fit(X, X[:, 0]).fit(X, X[:, 0]).device_ == "cpu"
        print(*(f"{warning.category.__name__}: {warning.message}" for warning in heard), sep="\\n")
        try:
            model.set_params(device="cuda").fit(X, X[:, 0])
        except RuntimeError as error:
            print(error)
    """
    notice, error = run_python(source, WOODLOT_NVRTC=str(tmp_path / "none.so")).splitlines()
    assert notice.startswith("RuntimeWarning: using the CPU: no usable NVRTC")
    assert error.startswith("no usable NVRTC")


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("name", SOME)
def test_dlpack_arrays_go_in_and_come_back(name, legacy, monkeypatch):
    if legacy:
        monkeypatch.setattr(tensors, "consumer_versions", {})
    model = make(name)
    X, y = data(model)
    weights = np.arange(len(y)) % 3
    host = make(name, device="cpu").fit(X, y, weights)
    model.fit(*(Tensor(array, legacy=legacy) for array in (X, y, weights)))
    assert (model.device_, model.fingerprint()) == ("cuda:0", host.fingerprint())
    for method in {"predict", "predict_proba", "apply"} & set(dir(host)):
        result = getattr(model, method)(Tensor(X, legacy=legacy))
        assert_array_equal(result.host, getattr(host, method)(X), strict=True)
    assert model.score(Tensor(X), Tensor(y)) == host.score(X, y)


CELLS = np.random.default_rng(0).integers(0, 100, (60, 60))


@pytest.mark.parametrize(
    ("dtype", "view"),
    [
        ("f4", np.transpose),
        ("f8", lambda base: base[3::2, 5:11]),
        ("f2", lambda base: base[::-1, ::-7]),
        ("i1", lambda base: base[:, 1:4]),
        ("i8", lambda base: np.broadcast_to(base[:, :1], (60, 3))),
    ],
)
def test_any_type_and_layout_is_read_in_place(dtype, view):
    X = Tensor(CELLS.astype(dtype), view)
    y = X.host[:, 0] % 3
    host, model = (make("RandomForestClassifier").fit(x, y) for x in (X.host, X))
    assert model.fingerprint() == host.fingerprint()
    assert_array_equal(model.predict_proba(X).host, host.predict_proba(X.host))


def test_bfloat16():
    halves = (CELLS.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    X, y = (
        Tensor(halves, view, kind="bfloat16") for view in (lambda a: a[:, :4], lambda a: a[:, 9])
    )
    host = make("DecisionTreeRegressor").fit(CELLS[:, :4], CELLS[:, 9])
    assert make("DecisionTreeRegressor").fit(X, y).fingerprint() == host.fingerprint()


def test_results_that_are_put_together_on_the_host():
    X, y = data(make("RandomForestClassifier"))
    words = make("RandomForestClassifier").fit(X, np.array(["a", "b", "c"])[y])
    assert_array_equal(words.predict(Tensor(X)), words.predict(X), strict=True)
    two = make("DecisionTreeClassifier", max_depth=1).fit(X, np.column_stack([y, y > 0]))
    assert_array_equal(two.predict(Tensor(X)).host, two.predict(X), strict=True)
    for ours, host in zip(two.predict_log_proba(Tensor(X)), two.predict_log_proba(X), strict=True):
        assert_array_equal(ours.host, host, strict=True)


def test_work_that_stays_on_the_cpu_takes_gpu_arrays():
    host, X, y = fitted("RandomForestRegressor", n_estimators=30, oob_score=True, max_depth=3)
    model = make("RandomForestRegressor", **host.get_params() | {"device": "cpu"}).fit(Tensor(X), y)
    assert (model.device_, model.oob_score_) == ("cpu", host.oob_score_)
    assert_array_equal(model.predict(Tensor(X)).host, host.predict(X))


def test_an_array_of_an_unknown_library_gets_numpy_results():
    host, X, y = fitted("DecisionTreeRegressor")
    backwards = Tensor(y[::-1], lambda base: base[::-1])
    model = make("DecisionTreeRegressor").fit(Foreign(Tensor(X)), Foreign(backwards))
    assert_array_equal(model.predict(Foreign(Tensor(X))), host.predict(X), strict=True)


def test_bad_gpu_arrays_are_named():
    model, X, y = fitted("DecisionTreeRegressor")
    with pytest.raises(ValueError, match=r"2D array.*\(200,\)"):
        model.predict(Tensor(y))
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(Tensor(X[:, :2]))
    with pytest.raises(TypeError, match="convert it to float32"):
        model.predict(Tensor(X * 1j))
    X[7, 3] = np.inf
    for call in (model.predict, lambda x: model.fit(x, y)):
        with pytest.raises(ValueError, match=r"infinity.*row 7, feature 3"):
            call(Tensor(X))
    with pytest.raises(ValueError, match="on cuda:0, not on cuda:1"):
        model.set_params(device="cuda:1").predict(Tensor(X))
