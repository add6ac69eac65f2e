"""SHAP values."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from woodlot import _core, _dlpack, _foreign, _frames, _sklearn
from woodlot._boosting import as_array
from woodlot._estimator import Estimator
from woodlot._features import Features, read_features
from woodlot._progress import progress_bar
from woodlot._stand_ins import StandIn
from woodlot._targets import Floats
from woodlot._training import Placement


class TreeExplainer:
    """Tells how far each column moves a row's prediction from `expected_value`.

    `model` is a fitted tree, forest or gradient booster, of woodlot or of scikit-learn. A booster's
    scores are explained, such as its log-odds, and any other model's values or probabilities. The
    explainer keeps the model as it is now, whatever is fitted later.

    `device` is "auto", "cpu", "cuda" or "cuda:N", and by default the model's. The values are the
    same on all. With `verbose`, a bar on stderr shows the progress.
    """

    expected_value: Any
    """The mean over the training rows: a number, or an array if a row has several."""

    def __init__(self, model: Any, *, device: str | None = None, verbose: bool = False) -> None:
        if isinstance(model, StandIn) and model._is_edited():
            model = model._as_original()
        self._model, self._verbose = object.__new__(type(model)), verbose
        placement, encodings = Placement("auto", "auto", None, None), None
        if isinstance(model, Estimator):
            core, encodings, placement = model._fitted(), model._encodings, model._placement()
            _foreign.check_constant_start(getattr(model, "init_", "zero"))
        else:
            core = _foreign.model_of(model)
        self._model.__dict__ = dict(vars(model))
        self._placement = placement._replace(device=device or placement.device)
        self._placement.options()  # This checks the device's name.
        columns = range(core.features) if encodings is None else encodings.sources()
        self._core = _core.Explainer(core, list(columns))
        expected = self._core.expected_values()
        is_one = len(expected) == 1 and (len(core.baseline) == 1 or not is_classifier(model))
        self._shape = () if is_one else expected.shape
        self.expected_value = float(expected[0]) if is_one else expected

    def shap_values(self, X: Any) -> Floats:
        """A row for each row of `X`, and a column for each of its columns.

        A third axis has the classes, scores or outputs, if a row has several. `X` is whatever the
        model predicts from, such as a data frame with text.
        """
        return self._values(self._read(X))

    def __call__(self, X: Any) -> Any:
        """The values as a `shap.Explanation`, which the plots of the shap package take."""
        try:
            from shap import Explanation
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                "an Explanation needs the shap package; install it, or call shap_values(X)"
            ) from error
        values = self._values(x := self._read(X))
        numbers, columns = as_array(x), values.shape[1]
        names = getattr(self._model, "feature_names_in_", None)
        return Explanation(
            values,
            np.tile(self.expected_value, (len(values), *[1] * len(self._shape))),
            (numbers.toarray() if hasattr(numbers, "toarray") else numbers)[:, :columns],
            _as_written(X),
            feature_names=[f"x{at}" for at in range(columns)] if names is None else list(names),
        )

    def _read(self, X: Any) -> Features:
        if isinstance(self._model, Estimator):
            return self._model._rows(X)[1]
        _sklearn.check_feature_names(self._model, X)
        return read_features(_dlpack.on_host(X), "csr", self._model)

    def _values(self, x: Features) -> Floats:
        with progress_bar(x.shape[0], self._verbose, "rows") as bar:
            values = self._core.shap_values(x, self._placement.options(bar))
        return values.reshape(x.shape[0], -1, *self._shape)


def _as_written(X: Any) -> Any:
    """A frame's own cells, for the plots to show in place of their codes."""
    if (library := _frames.library_of(X)) is None:
        return None
    if library == "pandas":
        return X.to_numpy(object)
    columns = X.iter_columns() if library == "polars" else X.columns
    cells = [own.to_list() if library == "polars" else own.to_pylist() for own in columns]
    return np.array(cells, object).T
