"""A scikit-learn that is newer than woodlot knows, played by an altered copy of this one."""

import pickle

import pytest

import woodlot
from support import run_python

NEWER = """
import inspect, pickle, sys
import numpy as np, pytest, sklearn, sklearn.ensemble, sklearn.tree._tree as nodes
from sklearn.utils._param_validation import StrOptions

sklearn.__version__ = "1.99.0"
Forest = sklearn.ensemble.RandomForestRegressor
init, fit, signature = Forest.__init__, Forest.fit, inspect.signature(Forest.__init__)

def __init__(self, *args, honest=False, **parameters):
    init(self, *args, **parameters)
    self.honest, self.estimator_params = honest, (*self.estimator_params, "honest")

def new_fit(self, X, y):
    self.estimator_params, self._honest_rows = (), None
    return fit(self, X, y)

honest = inspect.Parameter("honest", inspect.Parameter.KEYWORD_ONLY, default=False)
__init__.__signature__ = signature.replace(parameters=[*signature.parameters.values(), honest])
Forest.__init__, Forest.fit = __init__, new_fit
for name, word in ("criterion", "huber"), ("max_features", "half"):
    Forest._parameter_constraints[name] = [*Forest._parameter_constraints[name], StrOptions({word})]
if sys.argv[2] == "oblique":
    nodes.NODE_DTYPE = np.dtype([(name, "f8") for name in (*nodes.NODE_DTYPE.names, "oblique")])

import woodlot

X, y = np.arange(20.0)[:, None], np.arange(20.0)
model = woodlot.RandomForestRegressor(3, bootstrap=False).fit(X, y)
assert model.get_params()["honest"] is False
assert (model.predict(X) == y).all() and (model.estimators_[0].predict(X) == y).all()
for name, value in ("honest", True), ("criterion", "huber"), ("max_features", "half"):
    with pytest.raises(ValueError, match=name):
        woodlot.RandomForestRegressor(**{name: value}).fit(X, y)
with pytest.raises(ValueError, match=sys.argv[2]):
    model.to_sklearn()
woodlot.save(model, sys.argv[1] + "/model")
with open(sys.argv[1] + "/pickle", "wb") as file:
    pickle.dump(model, file)
"""


@pytest.mark.parametrize("difference", ["oblique", "_honest_rows"])
def test_it_fits_and_refuses_what_is_new_by_name(difference, tmp_path):
    run_python(NEWER, tmp_path, difference)
    for model in woodlot.load(tmp_path / "model"), pickle.loads((tmp_path / "pickle").read_bytes()):
        assert model.predict([[7]]) == model.to_sklearn().predict([[7]]) == 7
