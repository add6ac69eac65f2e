"""Forests on a real cluster of worker processes, against the same fit in this process."""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning, NotFittedError

import woodlot
from support import FORESTS, REAL_GPU, data, fitted, make, need, sales, towns, values

distributed = need("distributed")
da = import_module("dask.array")

# Each process that runs some of these tests starts a cluster, so they are few and long.
LOCAL = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "silence_logs": 50,
    "memory_limit": 0,
}
# With this patched, each worker finishes a range of its own, however much sooner another could.
NO_RACES = "woodlot.dask._ranges.Ranges._overdue"


@contextmanager
def local_cluster(workers):
    with (
        distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **LOCAL) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as client:
        yield client


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(2)
    yield cluster
    deadline = time.monotonic() + 30
    while cluster.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
        assert time.monotonic() < deadline, "a fit left data on the cluster"
        time.sleep(0.05)


def assert_same(model, expected):
    assert model._model.__reduce__() == expected._model.__reduce__()
    assert vars(model).keys() ^ vars(expected).keys() <= {"_members", "_parts"}
    for key in {key for key in dir(expected) if key[0] != "_" == key[-1]}:
        if key not in ("estimator_", "estimators_", "device_"):
            assert_array_equal(getattr(model, key), getattr(expected, key), key, strict=True)


def check_every_forest_and_parameter(client):
    bagged = {"n_estimators": 30, "bootstrap": True, "oob_score": True}
    cases = [(name, bagged) for name in FORESTS] + [
        ("RandomForestClassifier", {"class_weight": "balanced_subsample", "max_samples": 0.5}),
        ("ExtraTreesClassifier", {"class_weight": {0: 2.5}, "max_leaf_nodes": 9, "n_jobs": 2}),
        ("RandomForestRegressor", {"criterion": "absolute_error", "ccp_alpha": 0.01}),
        ("ExtraTreesRegressor", {"random_state": np.random.RandomState(3), "n_estimators": 1}),
        ("RandomForestRegressor", {"random_state": None, "monotonic_cst": [1, 0, 0, 0, 0]}),
    ]
    for name, parameters in cases:
        model = make(name, **parameters)
        (X, y), weights = data(model), np.linspace(0, 2, 200)
        np.random.seed(0)
        expected = clone(model).fit(X, y, weights)
        np.random.seed(0)
        assert woodlot.dask.fit(model, X, y, weights, client=client) is model
        assert_same(model, expected)

    X, codes, y = towns()
    for later in X[X["town"] != "Bath"], da.from_array(codes, 50):
        model, expected = (make("RandomForestClassifier", warm_start=True) for _ in range(2))
        for each in model, expected:
            each.fit(X, y).set_params(n_estimators=12)
        woodlot.dask.fit(model, later, y[: len(later)], client=client)
        assert_same(model, expected.fit(later, y[: len(later)]))


def check_every_kind_of_input(client):
    model = make("RandomForestClassifier", n_estimators=30, oob_score=True)
    X, y = data(model)
    labels, weights = np.array(["ash", "elm", "oak"], object)[y], np.arange(200) % 3
    frame, text = pd.DataFrame(X, columns=list("abcde")), towns()[0].sort_values("town")
    cases = [
        (csr_array(X), y, weights, csr_array(X), da.from_array(y, 70), weights),
        (X, y, weights, da.from_array(X, (64, 2)), da.from_array(y, 50), da.from_array(weights)),
        (frame, labels, None, frame, pd.Series(labels), None),
        (text, y, None, text, y, None),
    ]
    if not REAL_GPU:  # Dask's frames need PyArrow, which a GPU host may lack.
        lazy = import_module("dask.dataframe").from_pandas(frame.assign(y=labels), 4)
        named = pd.Series(labels, name="y")
        cases.append((frame, named, None, lazy[list("abcde")], lazy["y"], None))
        lazy = import_module("dask.dataframe").from_pandas(text, 4, sort=False)
        cases.append((text, y, None, lazy, y, None))
    for case in cases:
        assert_same(woodlot.dask.fit(clone(model), *case[3:], client=client), model.fit(*case[:3]))
        for method in "predict", "predict_proba":
            result = getattr(woodlot.dask, method)(model, case[3], client=client)
            assert isinstance(result, da.Array) == hasattr(case[3], "dask")
            result = result.compute(scheduler=client) if hasattr(result, "dask") else result
            assert_array_equal(result, getattr(model, method)(case[0]), strict=True)


def check_rows_keep_their_targets(client):
    from_pandas = import_module("dask.dataframe").from_pandas
    index = np.random.default_rng(0).permutation(200)
    frame = pd.DataFrame({"key": 20_240_000 + np.arange(200), "y": np.arange(200.0)}, index)
    model, X = make("ExtraTreesRegressor"), frame[["key"]]
    shuffled = from_pandas(frame, 4).shuffle("key")
    woodlot.dask.fit(model, shuffled[["key"]], shuffled["y"], client=client)
    assert_array_equal(woodlot.dask.predict(model, X, client=client), frame["y"])
    with pytest.raises(ValueError, match="y has the rows of X in another order"):
        woodlot.dask.fit(model, from_pandas(X, 4), frame["y"], client=client)


def check_faults_are_the_ordinary_ones(client):
    model, X, y = fitted("RandomForestRegressor")
    before, infinite = model.fingerprint(), np.where(X > 2, np.inf, X)
    for parameters, bad_x, bad_y in [
        ({"max_depth": 0}, X, y),
        ({"device": "tpu"}, X, y),
        ({"n_estimators": 10**8}, X, y),
        ({"bootstrap": False, "oob_score": True}, X, y),
        ({"monotonic_cst": [1]}, X, y),
        ({}, X, y[1:]),
        ({}, infinite[:, :1], y),
    ]:
        with pytest.raises(ValueError, match=r"\w") as ordinary:
            clone(model).set_params(**parameters).fit(bad_x, bad_y)
        for given in bad_x, da.from_array(bad_x, 50):
            bad = clone(model).set_params(**parameters) if parameters else model
            with pytest.raises(type(ordinary.value)) as spread:
                woodlot.dask.fit(bad, given, bad_y, client=client)
            assert str(spread.value) == str(ordinary.value)
    assert model.fingerprint() == before
    with pytest.warns(DataConversionWarning):
        woodlot.dask.fit(model, da.from_array(X), y[:, None], client=client)
    with pytest.raises(ValueError, match="X has 4 features, but"):
        woodlot.dask.predict(model, da.from_array(X[:, 1:]))
    if not REAL_GPU:
        frame = pd.DataFrame(X, columns=list("abcde"))
        swapped = import_module("dask.dataframe").from_pandas(frame[list("bacde")], 2)
        with pytest.raises(ValueError, match="same order"):
            woodlot.dask.predict(model.fit(frame, y), swapped)


def test_a_cluster_does_what_one_machine_does(client):
    check_every_forest_and_parameter(client)
    check_every_kind_of_input(client)
    if not REAL_GPU:
        check_rows_keep_their_targets(client)
    check_faults_are_the_ordinary_ones(client)


def test_a_cluster_derives_the_same_features(client):
    X, y = sales()
    lazy = import_module("dask.dataframe").from_pandas(X, npartitions=3)
    model = woodlot.dask.fit(make("RandomForestRegressor"), lazy, y, client=client)
    assert "shop: effect" in model.encoded_names()
    assert_same(model, clone(model).fit(X, y))
    for rows in X, lazy, da.from_array(model.encode(X)):
        assert_array_equal(woodlot.dask.predict(model, rows, client=client), model.predict(X))


def test_a_cluster_grows_the_same_subset_splits(client):
    frame, _, y = towns()
    frame["town"] = frame["town"].astype("category")
    frame["size"] += 2**30
    lazy = import_module("dask.dataframe").from_pandas(frame, npartitions=3, sort=False)
    for rule in "from_dtype", ["town", "size"]:
        model = make("RandomForestClassifier", categorical_features=rule)
        expected = clone(model).fit(frame, y)
        woodlot.dask.fit(model, lazy, y, client=client)
        assert model.is_categorical_[0]
        assert model.fingerprint() == expected.fingerprint()
        whole = woodlot.dask.predict(model, frame, client=client)
        for own in whole, woodlot.dask.predict(model, lazy).compute(scheduler=client):
            assert_array_equal(own, expected.predict(frame))


def watch_ranges(monkeypatch, then):
    """Calls `then` with each worker that finishes a range, and the trees grown so far."""
    from woodlot.dask._ranges import Ranges

    finish, grown = Ranges.finish, []

    def spy(self, worker, *rest):
        trees = finish(self, worker, *rest)
        grown.extend(trees)
        then(worker, len(grown))
        return trees

    monkeypatch.setattr(Ranges, "finish", spy)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.exhaustive
def test_data_goes_to_a_worker_once_and_killed_workers_lose_nothing(client, monkeypatch):
    model = make("RandomForestClassifier", n_estimators=60, oob_score=True)
    X, y = data(model, rows=2000, features=30)
    expected = clone(model.set_params(max_depth=4)).fit(X, y)

    def arrivals(dask_worker):
        keys = [key for each in dask_worker.transfer_incoming_log for key in each["keys"]]
        return sum(str(key).startswith(("tuple-", "hold-")) for key in keys)

    before = sum(client.run(arrivals).values())
    with monkeypatch.context() as patch:
        # Dask drops what it takes for spare copies whenever this runs.
        drop = lambda dask_scheduler: dask_scheduler.extensions["amm"].run_once()  # noqa: E731
        patch.setattr(NO_RACES, lambda *_: None)
        watch_ranges(patch, lambda *_: client.run_on_scheduler(drop))
        assert_same(woodlot.dask.fit(clone(model), X, y, client=client), expected)
    assert sum(client.run(arrivals).values()) - before == 1, "one got it from the other"

    # With both workers goes every copy of the data. Their nannies start new ones.
    for given, victims in (X, 2), (da.from_array(X, (500, 30)), 1):
        client.wait_for_workers(2)
        doomed = list(client.run(os.getpid).values())[:victims]

        def kill(_, grown, doomed=doomed):
            while 10 <= grown < 60 and doomed:
                os.kill(doomed.pop(), signal.SIGKILL)

        with monkeypatch.context() as patch:
            watch_ranges(patch, kill)
            assert_same(woodlot.dask.fit(clone(model), given, y, client=client), expected)
        assert not doomed

    with ThreadPoolExecutor() as pool:
        fits = pool.map(lambda _: woodlot.dask.fit(clone(model), X, y, client=client), range(2))
        assert {each.fingerprint() for each in fits} == {expected.fingerprint()}


def test_prediction_keeps_the_shape_of_several_outputs_and_of_empty_partitions():
    X, y = data(make("DecisionTreeClassifier"))
    lazy, both = da.from_array(X, ((150, 0, 50), (2, 3))), np.column_stack([y, y > 0])
    for name in "DecisionTreeClassifier", "ExtraTreesRegressor":
        model = make(name).fit(X, both)
        result, expected = woodlot.dask.predict(model, lazy), model.predict(X)
        model.fit(X, both[::-1])
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert_array_equal(result.compute(), expected, strict=True)
    with pytest.raises(TypeError, match="no probabilities"):
        woodlot.dask.predict_proba(model, lazy)
    model = make("RandomForestClassifier").fit(X, both)
    for ours, theirs in zip(woodlot.dask.predict_proba(model, lazy), values(model, X), strict=True):
        assert_array_equal(ours.compute(), theirs)
    with pytest.raises(ValueError, match="X has 4 features"):
        woodlot.dask.predict(model, lazy[:, :4]).compute()
    with pytest.raises(NotFittedError):
        woodlot.dask.predict(clone(model), lazy)
    with pytest.raises(TypeError, match="one of woodlot's forests"):
        woodlot.dask.fit(make("DecisionTreeClassifier"), X, y)


def simulate(speeds, trees, monkeypatch):
    """The trees that workers of these speeds grow, and the seconds that they take."""
    from woodlot.dask import _ranges

    now, ends, grown = 0.0, {}, {worker: [] for worker in speeds}
    monkeypatch.setattr(_ranges, "monotonic", lambda: now)
    ranges = _ranges.Ranges(range(trees))
    while sum(map(len, grown.values())) < trees:
        for worker in sorted(speeds.keys() - ends.keys()):
            if taken := ranges.take(worker, 1, len(speeds)):
                ends[worker] = now + len(taken) / speeds[worker], len(taken)
        now += 0.01
        for worker, (end, count) in list(ends.items()):
            if end <= now:
                grown[worker] += ranges.finish(worker, count / speeds[worker], count)
                del ends[worker]
    assert sorted(tree for own in grown.values() for tree in own) == list(range(trees))
    return {worker: len(own) for worker, own in grown.items()}, now


def test_a_fast_worker_takes_more_and_none_waits_for_a_slow_one(monkeypatch):
    grown, seconds = simulate({"gpu": 100, "cpu": 5}, 1000, monkeypatch)
    assert 30 < grown["cpu"] < 60
    assert seconds < 10
    grown, seconds = simulate({"gpu": 100, "stuck": 1e-9}, 1000, monkeypatch)
    assert grown["stuck"] == 0
    assert seconds < 11


def test_work_that_kills_every_worker_ends_in_an_error():
    from woodlot.dask._ranges import Ranges

    ranges = Ranges(range(9))
    for worker in "abc":
        ranges.take(worker, 2, 1)
        ranges.lose(worker)
    ranges.take("d", 2, 1)
    with pytest.raises(RuntimeError, match="lost with 4 workers"):
        ranges.lose("d")


@pytest.mark.gpu
def test_a_gpu_worker_and_a_cpu_worker_grow_one_forest(monkeypatch):
    model = make("RandomForestClassifier", n_estimators=200 if REAL_GPU else 8, oob_score=REAL_GPU)
    X, y = data(model, rows=50_000 if REAL_GPU else 200)
    expected = clone(model).set_params(device="cpu").fit(X, y)

    def use(device):
        """So small a job would not pay for a GPU, so "auto" is settled here."""
        from woodlot import _training

        grow = _training.Training.grow

        def placed(self, params, placement, progress):
            grown = grow(self, params, placement._replace(device=device), progress)
            distributed.get_worker().log_event("devices", grown[1])
            return grown

        _training.Training.grow = placed

    with local_cluster(2) as client:
        gpu, cpu = client.nthreads()
        client.run(use, "cuda", workers=[gpu])
        client.run(use, "cpu", workers=[cpu])
        monkeypatch.setattr(NO_RACES, lambda *_: None)
        assert_same(woodlot.dask.fit(model, X, y, client=client), expected)
        assert {device for _, device in client.get_events("devices")} == {"cpu", "cuda:0"}
