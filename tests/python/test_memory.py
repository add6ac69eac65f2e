"""Jobs that outgrow a limit, the card or the machine."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import coo_array

import tensors
import woodlot
from support import NAMES, REAL_GPU, data, fitted, make, run_python
from woodlot import _core

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what is available")

# Sets `ulimit -v` to what the process has now and so many MiB.
ALLOW = """
import re, resource
def allow(mib):
    size = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
    resource.setrlimit(resource.RLIMIT_AS, (size + (mib << 20), resource.RLIM_INFINITY))
"""


@pytest.mark.parametrize("name", NAMES)
def test_a_memory_limit_is_bytes_or_text_and_binds_only_the_gpu(name):
    expected = fitted(name)[0].fingerprint()
    for limit in 1, np.int64(2**40), 2e9, "2GiB", "1.5 gb", "4096":
        assert fitted(name, memory_limit=limit, device="cpu")[0].fingerprint() == expected
    for limit in 0, -1, 0.5, np.inf, "", "0", "-1GiB", "2 gallons", [1]:
        with pytest.raises(ValueError, match="memory_limit"):
            fitted(name, memory_limit=limit)


def free_bytes():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    tensors.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    return free.value


@pytest.mark.gpu
def test_freed_gpu_memory_is_kept_until_it_is_released():
    size = 256 << 20 if REAL_GPU else 1 << 20
    kept = woodlot.to_device(np.arange(5))
    woodlot.to_device(np.zeros(size, np.uint8))
    before = free_bytes()
    woodlot.release_memory()
    assert free_bytes() - before >= size // 2
    assert_array_equal(kept.to_numpy(), np.arange(5))


@pytest.mark.gpu
@pytest.mark.skipif(REAL_GPU, reason="needs a small card")
def test_work_on_host_arrays_keeps_at_most_an_eighth_of_the_gpu():
    program = """
        import numpy as np, woodlot
        from test_memory import free_bytes
        print(woodlot.cumsum(np.ones(1 << 15, np.int64), device="cuda")[-1], free_bytes() >> 17)
    """
    small = {"WOODLOT_EMULATOR_MEMORY": str(1 << 20), "PYTHONPATH": str(Path(__file__).parent)}
    assert run_python(program, **small) == "32768 7\n"


def test_releasing_memory_opens_no_gpu():
    assert woodlot.release_memory(device="cuda:99") is None
    with pytest.raises(ValueError, match="needs a GPU"):
        woodlot.release_memory(device="cpu")


@pytest.mark.gpu
def test_cuda_names_the_memory_that_is_enough_and_stays_within_it():
    expected, X, y = fitted("RandomForestClassifier", device="cpu")
    model = make("RandomForestClassifier", device="cuda", memory_limit="20KiB")
    with pytest.raises(MemoryError, match=r"memory_limit is 20\.0 KiB") as refusal:
        model.fit(X, y)
    needed = re.search(r"needs (\d+) MiB", str(refusal.value))[1]
    _core.reset_peak_device_bytes()
    before = _core.device_bytes()
    model.set_params(memory_limit=f"{needed} MiB").fit(X, y)
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
    assert model.fingerprint() == expected.fingerprint()
    assert 0 < _core.peak_device_bytes() - before <= int(needed) << 20
    assert model[0].memory_limit == model.memory_limit


@pytest.mark.gpu
def test_auto_warns_and_takes_the_cpu_even_for_data_on_the_gpu():
    expected, X, y = fitted("RandomForestClassifier", device="cpu")
    model, held = make("RandomForestClassifier", memory_limit=100), woodlot.to_device(X)
    with pytest.warns(RuntimeWarning, match="using the CPU.*memory_limit"):
        model.fit(held, y)
    assert (model.device_, model.fingerprint()) == ("cpu", expected.fingerprint())
    with pytest.warns(RuntimeWarning, match="using the CPU.*memory_limit"):
        probabilities = model.predict_proba(held)
    assert_array_equal(woodlot._dlpack.on_host(probabilities), expected.predict_proba(X))


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "ExtraTreesRegressor"])
@pytest.mark.parametrize(
    ("shape", "message"), [((2**31, 9), "2147483647 rows"), ((2**20, 2**25 + 1), "33554432 feat")]
)
def test_a_table_past_the_limits_is_refused_before_it_is_converted(name, shape, message):
    # None of these takes any memory, and converting the first would take all of it.
    y = np.broadcast_to("a", shape[0])
    for X in np.broadcast_to(np.array(1, object), shape), coo_array(shape):
        with pytest.raises(ValueError, match=message):
            make(name).fit(X, y)


def test_too_many_classes_or_trees_are_refused():
    rows = 2 * 1_000_001
    with pytest.raises(ValueError, match="limit of 1000000 classes"):
        make("DecisionTreeClassifier").fit(np.zeros((rows, 1), np.int8), np.arange(rows) // 2)
    with pytest.raises(ValueError, match="1 to 10000000 trees"):
        fitted("RandomForestRegressor", n_estimators=10**30)


@pytest.mark.exhaustive
def test_65535_classes_and_ten_million_features_fit():
    y = np.arange(2 * 65_535) // 2
    X = np.column_stack([y >> 8, y & 255]).astype(np.uint8)
    assert_array_equal(make("ExtraTreeClassifier").fit(X, y).predict(X[::999]), y[::999])
    X = np.broadcast_to(np.int8([[0], [1]]), (2, 10_000_000))
    assert_array_equal(make("ExtraTreeClassifier").fit(X, [3, 4]).predict(X), [3, 4])


@linux
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_forest_too_large_for_the_host_stops_after_its_first_trees(device):
    source = f"""{ALLOW}
import numpy as np, woodlot
X, y = np.random.default_rng(0).random((2, {1500 if device == "cuda" else 20_000}, 1))
model = woodlot.ExtraTreesRegressor(2, n_jobs=2, device="{device}", memory_limit="2MiB")
model.fit(X, y.ravel())
if model.device == "cpu":
    allow(400)
    print(len(model.set_params(n_estimators=100).fit(X, y.ravel())))
    trees = 2000
else:
    trees = 10_000_000
    allow(100_000)
try:
    model.set_params(n_estimators=trees).fit(X, y.ravel())
except MemoryError as error:
    print(len(model), error)
"""
    output = run_python(source)
    assert output.startswith("100\n100 " if device == "cpu" else "2 ")
    assert re.search(r"its first [3-9] trees .* min_samples_leaf", output), output


@linux
def test_a_result_too_large_for_the_host_is_refused():
    source = f"""{ALLOW}
import numpy as np, woodlot
y = np.arange(4000) // 2
model = woodlot.ExtraTreeClassifier().fit(y[:, None], y)
X = np.broadcast_to(1999, (40_000, 1))
allow(400)
print(set(model.predict(X).tolist()))
try:
    model.predict_proba(X)
except MemoryError as error:
    print(error)
"""
    labels, refusal = run_python(source).splitlines()
    assert labels == "{1999}"
    assert refusal.startswith("could not reserve 610.4 MiB")


JOBS = {
    "fit": "forest().fit(X, y)",
    "one tree": "woodlot.DecisionTreeClassifier(device='cpu').fit(X, y > 0.5)",
    "sparse fit": "forest(max_depth=4).fit(sparse, y)",
    "out of bag": "forest(oob_score=True, criterion='absolute_error', max_depth=2).fit(X, y)",
    "frame": "forest(max_depth=3).fit(frame, y)",
    "predict": "of_frame.predict(frame), model.predict(X), model.apply(X)",
    "paths": "model.decision_path(X)",
    "explain": "woodlot.TreeExplainer(model).shap_values(X[:9])",
    "explain a frame": "woodlot.TreeExplainer(of_frame).shap_values(frame)",
    "boost": "woodlot.HistGradientBoostingRegressor(max_iter=2, device='cpu').fit(frame, y)",
    "exact boost": "woodlot.GradientBoostingRegressor(n_estimators=2, device='cpu').fit(X, y)",
    "copies": "pickle.loads(pickle.dumps(model)).to_sklearn(), model.feature_importances_",
}


@linux
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.exhaustive
def test_memory_that_runs_out_at_any_point_is_a_memory_error(job):
    source = f"""{ALLOW}
import os, pickle, numpy as np, pandas as pd, scipy.sparse, woodlot
X, y = np.random.default_rng(0).random((60_000, 4)), np.random.default_rng(1).random(60_000)
words, sparse = (y * 9999).astype(int).astype(str).astype(object) + "x", scipy.sparse.csr_array(X)
frame = pd.DataFrame(dict(word=pd.Series(words, dtype=object), day=(y * 1e9).astype("M8[s]"), y=y))
forest = lambda **given: woodlot.RandomForestRegressor(3, n_jobs=2, device="cpu", **given)
model, of_frame = forest().fit(X, y), forest(max_depth=3).fit(frame, y)
for mib in 0, 1, 2, 3, 5, 8, 12, 17, 24, 34, 48, 68, 96, 140, 2000:
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    allow(mib)
    try:
        {JOBS[job]}
    except MemoryError:
        os._exit(7)
    os._exit(0)
"""
    statuses = run_python(source).split()
    assert (set(statuses), statuses[-1]) == ({"7", "0"}, "0"), statuses


@linux
def test_the_package_s_command_ends_with_one_error_when_memory_runs_out(tmp_path):
    table = tmp_path / "table.csv"
    np.savetxt(
        table, np.random.default_rng(0).random((30_000, 2)), "%f", ",", header="a,y", comments=""
    )
    for mib in 1, 10, 30:
        source = f"{ALLOW}from woodlot.__main__ import main\nallow({mib})\nmain()"
        fit = ["fit", table, "--target", "y", "--output", tmp_path / "model"]
        done = subprocess.run([sys.executable, "-c", source, *fit], capture_output=True, text=True)
        assert (done.returncode, done.stderr.count("memory")) == (1, 1), done.stderr


@pytest.mark.parametrize("dtype", [">i2", ">f2", ">u2"])
def test_16_bit_cells_in_the_other_byte_order_are_not_widened(dtype):
    model = make("DecisionTreeClassifier")
    X, y = data(model)
    X = (abs(X) * 100).astype(dtype)
    assert woodlot._features.read_features(X, "csc", model).itemsize == 2
    expected = model.fit(X.astype(np.float32), y).fingerprint()
    assert model.fit(X, y).fingerprint() == expected
