"""What sets classifiers and regressors apart: their targets and their predictions."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score

from woodlot import _core
from woodlot._dlpack import like, on_host
from woodlot._estimator import Estimator
from woodlot._sklearn import core_criterion
from woodlot._targets import Floats, Target, encode_labels, encode_values


class Classifier(Estimator):
    """Predicts labels and their probabilities."""

    classes_: Any
    n_classes_: Any

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row; of equals, the first."""
        return self._predict(X, True)

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class for each row; for several outputs, a list of those."""
        return self._predict_proba(X, True)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`."""
        own = self._view()
        return own._by_output(X, np.log(own._host_values(X, True)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows predicted rightly."""
        return _score(_accuracy, y, self.predict(X), sample_weight)

    def _encode_target(self, y: NDArray[Any]) -> Target:
        return encode_labels(y)

    def _adopt(
        self, model: _core.Model, classes: list[NDArray[Any]], names: Any, device: str
    ) -> Self:
        several = len(classes) > 1
        self.classes_ = classes if several else classes[0]
        self.n_classes_ = model.classes if several else model.classes[0]
        return super()._adopt(model, classes, names, device)

    def _by_output(self, X: Any, values: Floats) -> Any:
        counts = self._model.classes
        outputs = [like(X, part) for part in np.split(values, np.cumsum(counts[:-1], dtype=int), 1)]
        return outputs if len(counts) > 1 else outputs[0]

    def _codes(self, X: Any, check_names: bool) -> NDArray[np.uint32]:
        """For each row and output, the position of its likeliest class."""
        return _core.predict_classes(*self._rows(X, check_names), self._options())

    def _predict(self, X: Any, check_names: bool) -> Any:
        own = self._view()
        codes, model = own._codes(X, check_names), own._model
        if model.outputs == 1:
            return like(X, own.classes_.take(codes))
        codes = codes.reshape(-1, model.outputs)
        codes += np.cumsum([0, *model.classes[:-1]], dtype=np.uint32)
        return like(X, np.concatenate(own.classes_)[codes])

    def _predict_proba(self, X: Any, check_names: bool) -> Any:
        own = self._view()
        if len(counts := own._fitted().classes) == 1:
            return own._values(X, (counts[0],), check_names)
        return own._by_output(X, own._host_values(X, check_names))


class Regressor(Estimator):
    """Predicts numbers."""

    def predict(self, X: Any) -> Any:
        """The predicted value of each row, with a column for each output if there are several."""
        return self._predict(X, True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R²."""
        return _score(r2_score, y, self._host_values(X, True), sample_weight)

    def _encode_target(self, y: NDArray[Any]) -> Target:
        target = encode_values(y)
        # scikit-learn reports this fault before any in the shape of y.
        _core.check_values(core_criterion(self.criterion), target.y, hasattr(self, "n_estimators"))
        return target

    def _predict(self, X: Any, check_names: bool) -> Any:
        own = self._view()
        outputs = own._fitted().outputs
        return own._values(X, (outputs,) if outputs > 1 else (), check_names)

    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> Any:
        return self._dependence(grid, target_features)[0]


def _score(metric: Any, y: Any, predicted: Any, weights: Any) -> float:
    return float(metric(on_host(y), on_host(predicted), sample_weight=on_host(weights)))


def _accuracy(y: Any, predicted: Any, sample_weight: Any) -> Any:
    """scikit-learn's checks take longer than a prediction, and whole numbers need none."""
    are_plain = all(type(own) is np.ndarray and own.dtype.kind in "biu" for own in (y, predicted))
    if are_plain and y.shape == predicted.shape == (y.size,) and y.size:
        if sample_weight is None:
            return np.count_nonzero(y == predicted) / y.size
        weights = np.asarray(sample_weight)
        is_usual = weights.shape == y.shape and weights.dtype in (np.float64, np.float32, np.int64)
        if is_usual and 0 < weights.sum(dtype=np.float64) < np.inf:
            return np.average(y == predicted, weights=weights)
    return accuracy_score(y, predicted, sample_weight=sample_weight)
