"""Files and pickles of the first release. They are never written again: every release must read
them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import woodlot

SAVED = Path(__file__).with_name("saved")
ROWS = np.arange(24)
X = pd.DataFrame(
    {
        "town": np.array(["Bath", "York", None])[ROWS % 3],
        "day": np.datetime64("2020-01-01", "s") + ROWS % 4 * 86_400,
        "size": ROWS * ROWS % 7,
    }
)


def forest():
    model = woodlot.RandomForestClassifier(
        20, max_depth=3, oob_score=True, class_weight={"ash": 2.0}, random_state=1
    )
    return model, (X, np.array(["ash", "elm", "oak"])[ROWS % 3], 1.0 + ROWS % 2)


def tree():
    return woodlot.ExtraTreeRegressor(random_state=2), (X, np.c_[ROWS, ROWS % 5] / 2)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("ending", ["model", "pickle"])
@pytest.mark.parametrize("case", [forest, tree])
def test_it_opens_as_the_estimator_that_was_saved(case, ending):
    path = SAVED / f"{case.__name__}-1.{ending}"
    old = woodlot.load(path) if ending == "model" else pickle.loads(path.read_bytes())
    new, data = case()
    new.fit(*data)
    assert (type(old), old.get_params()) == (type(new), new.get_params())
    assert old.fingerprint() == new.fingerprint() == clone(old).fit(*data).fingerprint()
    assert_array_equal(old.predict(X), new.predict(X), strict=True)
    assert_array_equal(old.to_sklearn().predict(old.encode(X)), new.predict(X))
    for name in {name for name in dir(new) if name[0] != "_" == name[-1]}:
        if name not in ("estimator_", "estimators_", "tree_"):
            assert_array_equal(getattr(old, name), getattr(new, name), name, strict=True)
