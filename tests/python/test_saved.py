"""Files and pickles of the first release. They are never written again: every release must read
them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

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


FINGERPRINTS = {
    forest: "95b41a0e96d5c53b40b7b8d4ee3f58b6",
    tree: "6b7888a9cbbf95508d5c1f9d1fade444",
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("ending", ["model", "pickle"])
@pytest.mark.parametrize("case", [forest, tree])
def test_it_opens_as_the_estimator_that_was_saved(case, ending):
    path = SAVED / f"{case.__name__}-1.{ending}"
    old = woodlot.load(path) if ending == "model" else pickle.loads(path.read_bytes())
    new, data = case()
    assert (type(old), old.get_params()) == (type(new), new.get_params())
    assert old.fingerprint().startswith(FINGERPRINTS[case])
    # The release ranked dates, and so does its model still.
    codes = np.c_[np.where(ROWS % 3 < 2, ROWS % 3, np.nan), ROWS % 4, X["size"]]
    assert_array_equal(old.encode(X), codes)
    new.fit(pd.DataFrame(codes, columns=X.columns), *data[1:])
    assert_array_equal(old.predict(X), new.predict(codes), strict=True)
    assert_array_equal(old.to_sklearn().predict(codes), new.predict(codes))
    for name in {name for name in dir(new) if name[0] != "_" == name[-1]}:
        if name not in ("estimator_", "estimators_", "tree_"):
            assert_array_equal(getattr(old, name), getattr(new, name), name, strict=True)
