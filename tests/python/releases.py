"""Crosses models between releases of scikit-learn, for scripts/test-versions.

releases.py write FOLDER     saves and pickles some models under the installed release
releases.py read FOLDER      opens all that any release wrote, and compares it with a new fit
"""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.inspection import partial_dependence

import woodlot
from support import BOOSTERS, FORESTS, NAMES, data, make, towns, values


def cases():
    """Each estimator with its data. The parameters are those whose meaning the releases dispute."""
    frame, _, labels = towns()
    for name in NAMES:
        X, y = data(make(name))
        X[::7, 1] = np.nan
        own = {"bootstrap": True, "max_samples": 1.257} if name in FORESTS else {}
        if name.endswith("Regressor"):
            own |= {"criterion": "friedman_mse", "min_impurity_decrease": 1e-3}
        else:
            own |= {"class_weight": "balanced"}
        yield name, make(name, **own), X, y
        yield f"{name}-towns", make(name, categorical_features=["town"]), frame, labels
    for name in BOOSTERS:
        yield name, make(name, subsample=0.8), *data(make(name))
        yield f"{name}-towns", make(name, categorical_features=["town"]), frame, labels


def fit(model, X, y):
    with sklearn.config_context(enable_metadata_routing=True):
        return model.set_fit_request(sample_weight="w").fit(X, y, 1.0 + np.arange(len(y)) % 3)


def write(folder):
    for name, model, X, y in cases():
        woodlot.save(fit(model, X, y), folder / f"{name}.{sklearn.__version__}.model")
        (folder / f"{name}.{sklearn.__version__}.pickle").write_bytes(pickle.dumps(model))


def read(folder):
    opened = 0
    for name, model, X, y in cases():
        fit(model, X, y)
        for path in folder.glob(f"{name}.*"):
            is_pickle = path.suffix == ".pickle"
            other = pickle.loads(path.read_bytes()) if is_pickle else woodlot.load(path)
            if is_pickle:
                assert other.get_metadata_routing().fit.requests["sample_weight"] == "w", path
            assert other.fingerprint() == model.fingerprint(), path
            assert fit(clone(other), X, y).fingerprint() == model.fingerprint(), path
            assert_array_equal(values(other, X), values(model, X), path.name)
            assert name.partition("-")[0] in other._repr_html_()
            if other.is_categorical_ is None:
                rows = np.nan_to_num(X)
                assert_allclose(values(other.to_sklearn(), rows), values(model, rows))
            opened += 1
    assert opened == len(list(folder.iterdir())) > 0
    print(f"scikit-learn {sklearn.__version__} opened {opened} models and pickles")


def check_frames():
    """What woodlot does on top of helpers that differ between the releases."""
    frame, _, y = towns()
    model = make("RandomForestRegressor").fit(frame, y)
    assert partial_dependence(model, frame, ["day"]).average.shape == (1, 4)
    other = pl.from_pandas(frame)
    assert list(model.fit(other, y).feature_names_in_) == list(frame)
    with pytest.raises(ValueError, match="order"):
        model.predict(other.select("town", "size", "day"))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*(friedman_mse|valid feature names)")
    {"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]))
    check_frames()
