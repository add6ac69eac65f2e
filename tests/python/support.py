"""Data and helpers that the tests share."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import woodlot

REAL_GPU = os.environ.get("WOODLOT_TEST_GPU") == "1"

ESTIMATORS = [name for name in woodlot.__all__ if name.endswith(("Classifier", "Regressor"))]
ESTIMATORS.remove("RandomForestQuantileRegressor")
BOOSTERS = [name for name in ESTIMATORS if "Boosting" in name]
NAMES = [name for name in ESTIMATORS if name not in BOOSTERS]
FORESTS = [name for name in NAMES if name.startswith(("RandomForest", "ExtraTrees"))]


class Foreign:
    """An array of a library that speaks DLPack and has no `from_dlpack`."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def make(name, **parameters):
    """A small, seeded estimator."""
    small = {"n_estimators": 5} if name in FORESTS or name in BOOSTERS else {}
    small = {"max_iter": 5} if name.startswith("Hist") else small
    return getattr(woodlot, name)(**{"random_state": 0, **small, **parameters})


def data(model, rows=200, features=5, seed=0):
    """float32 features, and three classes or a value that depend on them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features)).astype(np.float32)
    y = X[:, 0] + X[:, -1] ** 2 + rng.normal(scale=0.5, size=rows)
    return X, np.digitize(y, [0, 1.5]) if is_classifier(model) else y


def towns(rows=200):
    """A frame of text, dates and numbers, the features that it should give, and three classes.

    None is derived: the days are Wednesdays in January, and a town alone tells nothing.
    """
    codes = np.float32(np.random.default_rng(0).integers(4, size=(rows, 3)))
    town, day, size = codes.T.astype(int)
    frame = {
        "town": np.array(["Bath", "York", "ayr", None])[town],
        "day": np.array(["1960-01-06", "2020-01-01", "2020-01-08", "2031-01-15"], "M8[s]")[day],
        "size": size,
    }
    codes[town == 3, 0], codes[:, 1] = np.nan, frame["day"].astype(np.int64)
    return pd.DataFrame(frame), codes, (town + day + size) % 3


def words(prefix, numbers):
    return [f"{prefix}{number}" for number in numbers]


def sales(rows=1200, shops=100, seed=0):
    """Each shop has its own mean, weekends add to it, and the ids are random."""
    rng = np.random.default_rng(seed)
    shop, size = rng.integers(shops, size=rows), rng.random(rows)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(700, size=rows), "D")
    ids = words("i", rng.integers(rows // 5, size=rows))
    X = pd.DataFrame({"shop": words("s", shop), "id": ids, "day": day, "size": size})
    means = np.random.default_rng(1).normal(size=shops)
    return X, 2 * means[shop] + 2 * (day.day_of_week > 4) + size + rng.normal(size=rows)


def fitted(name, **parameters):
    """A fitted estimator and its data."""
    model = make(name, **parameters)
    X, y = data(model)
    return model.fit(X, y), X, y


def values(model, X):
    """The numbers that a model predicts."""
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def need(package):
    """Imports a package. Only a GPU host, which has no network, may lack it."""
    return pytest.importorskip(package) if REAL_GPU else __import__(package)


def command(*arguments):
    line = [sys.executable, "-m", "woodlot", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


def run_python(source, *arguments, **environment):
    """The output of a new interpreter."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
