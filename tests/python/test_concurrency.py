"""Threads, signals and forks."""

import multiprocessing
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import data, fitted, make


def grow(n_jobs=2):
    model = make("RandomForestClassifier", n_estimators=20, n_jobs=n_jobs)
    return model.fit(*data(model, rows=3000)).fingerprint()


def test_fits_on_several_threads_agree():
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(grow, [None, 1, 2, 5, -1, -2]))) == 1


def test_predictions_on_several_threads_have_the_same_bits():
    model = fitted("RandomForestClassifier", n_estimators=50, min_samples_leaf=3, n_jobs=3)[0]
    X = data(model, rows=5000, seed=1)[0]
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(model.predict_proba, [X] * 20)
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.parametrize("name", ["RandomForestClassifier", "DecisionTreeClassifier"])
def test_a_prediction_during_a_refit_is_one_model_s(name):
    X = np.arange(3000.0)[:, None]
    targets = [np.array(["a", "b"])[np.arange(3000) // 1500], 12 - np.arange(3000) // 1000]
    answers = [make(name).fit(X, y).predict(X).tolist() for y in targets]
    model = make(name).fit(X, targets[0])
    with ThreadPoolExecutor(1) as pool:
        refits = pool.submit(lambda: [model.fit(X, y) for y in targets * 40])
        while not refits.done():
            assert model.predict(X).tolist() in answers
        assert len(refits.result()) == 80


@pytest.mark.parametrize("name", ["RandomForestRegressor", "DecisionTreeRegressor"])
def test_ctrl_c_stops_a_fit(name):
    """The signal comes from a Python thread, which can run only while the GIL is released."""
    model, rows, _ = fitted(name, device="cpu", criterion="absolute_error")
    before, sent = model.fingerprint(), []

    def interrupt():
        sent.append(time.monotonic())
        signal.raise_signal(signal.SIGINT)

    X, y = data(model, rows=600_000, features=40)
    # A shell starts background jobs with this signal ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.7, interrupt)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, earlier)
    assert time.monotonic() - sent[0] < 10, "the fit ran on to its end"
    assert model.fingerprint() == before
    assert model.predict(rows).shape == (len(rows),)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_child_process_grows_the_same_model(method):
    expected = grow()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(grow).get(timeout=60) == expected
