"""SHAP values."""

from copy import deepcopy
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.utils import assert_all_finite, get_tags

from woodlot import _core, _dlpack, _foreign, _frames, _sklearn
from woodlot._boosting import as_array
from woodlot._estimator import Estimator
from woodlot._exact_boosting import ExactBooster
from woodlot._features import Features, read_features, refuse_lazy
from woodlot._progress import progress_bar
from woodlot._stand_ins import StandIn
from woodlot._targets import Floats
from woodlot._training import Placement


class TreeExplainer:
    """Tells how far each column moves a row's prediction from `expected_value`.

    `model` is a fitted tree, forest or gradient booster, of woodlot or of scikit-learn. A booster's
    scores are explained, such as its log-odds, and any other model's values or probabilities. The
    explainer keeps the model as it is now, whatever is fitted later.

    Without `data`, a column that is not known sends a row both ways, as the training rows went.
    With it, the column has the value of each of those rows in turn.

    `device` is "auto", "cpu", "cuda" or "cuda:N", and by default the model's. The values are the
    same on all. With `verbose`, a bar on stderr shows the progress.
    """

    expected_value: Any
    """What the model gives with no column known: a number, or an array if a row has several."""

    def __init__(
        self, model: Any, data: Any = None, *, device: str | None = None, verbose: bool = False
    ) -> None:
        if type(data).__module__.startswith("shap.maskers"):
            data = data.data
        if not isinstance(device, str | None):
            raise TypeError(f'device must be "auto", "cpu", "cuda" or "cuda:N", not {device!r}')
        if isinstance(model, StandIn) and model._is_edited():
            model = model._as_original()
        placement, encodings = Placement("auto", "auto", None, None), None
        if isinstance(model, Estimator):
            core, encodings, placement = model._fitted(), model._encodings, model._placement()
        else:
            core = _foreign.model_of(model)
        self._model, self._verbose = object.__new__(type(model)), verbose
        self._model.__dict__ = dict(vars(model))
        self._placement = placement if device is None else placement._replace(device=device)
        self._placement.options()  # This checks the device's name.
        columns = range(core.features) if encodings is None else encodings.sources()
        self._data = data if data is None else deepcopy(data)
        background = None if data is None else self._read(data)
        self._core = _core.Explainer(core, list(columns), background, self._placement.options())
        expected = self._core.expected_values()
        if isinstance(model, ExactBooster):
            _foreign.check_constant_start(model.init_)
            start = model._start(np.zeros((1, core.features), np.float32))
            expected = expected if start is None else expected + start[0]
        is_one = len(expected) == 1 and (len(core.baseline) == 1 or not is_classifier(model))
        self._shape = () if is_one else expected.shape
        self.expected_value = float(expected[0]) if is_one else expected

    def shap_values(self, X: Any, *, check_additivity: bool = True) -> Floats:
        """A row for each row of `X`, and a column for each column that the model was fitted on.

        A third axis has the classes, scores or outputs, if a row has several. `X` is whatever the
        model predicts from, such as a data frame with text. `check_additivity`, which the shap
        package takes, has no effect: these values always add up.
        """
        return self._values(self._read(X))

    def shap_interaction_values(self, X: Any) -> Floats:
        """As `shap_values`, with a second axis of columns, over which they add up to those.

        Two columns have half their interaction each way round. The diagonal has what is left.
        """
        x, columns = self._read(X), self._model.n_features_in_
        with progress_bar(x.shape[0], self._verbose, "rows") as bar:
            values = self._core.interaction_values(x, self._placement.options(bar))
        return values.reshape(x.shape[0], columns, columns, *self._shape)

    def __call__(self, X: Any, *, check_additivity: bool = True) -> Any:
        """The values as a `shap.Explanation`, which the plots of the shap package take."""
        try:
            from shap import Explanation
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                "an Explanation needs the shap package; install it, or call shap_values(X)"
            ) from error
        values = self._values(x := self._read(X))
        numbers, columns = as_array(x), values.shape[1]
        names = getattr(self._model, "feature_names_in_", [f"x{at}" for at in range(columns)])
        if library := _frames.library_of(X):
            names = _frames.names_of(X, library)
        classes = getattr(self._model, "classes_", None)
        has_classes = isinstance(classes, np.ndarray) and classes.shape == self._shape
        return Explanation(
            values,
            np.tile(self.expected_value, (len(values), *[1] * len(self._shape))),
            np.array((numbers.toarray() if issparse(numbers) else numbers)[:, :columns]),
            _as_written(X),
            feature_names=list(map(str, names)),
            output_names=list(map(str, np.asarray(classes))) if has_classes else None,
        )

    def __reduce__(self) -> Any:
        """It is made again from its model."""
        again = partial(type(self), device=self._placement.device, verbose=self._verbose)
        return again, (self._model, self._data)

    def _read(self, X: Any) -> Features:
        if isinstance(self._model, Estimator):
            return self._model._rows(X)[1]
        refuse_lazy(X)
        x = read_features(_dlpack.on_host(_sklearn.features_of(self._model, X)), "csr", self._model)
        if not get_tags(self._model).input_tags.allow_nan:
            assert_all_finite(
                as_array(x), estimator_name=type(self._model).__name__, input_name="X"
            )
        return x

    def _values(self, x: Features) -> Floats:
        with progress_bar(x.shape[0], self._verbose, "rows") as bar:
            values = self._core.shap_values(x, self._placement.options(bar))
        return values.reshape(x.shape[0], -1, *self._shape)


def _as_written(X: Any) -> Any:
    """A table's own cells, for the plots to show in place of their codes."""
    if (library := _frames.library_of(X)) == "pandas":
        cells = X.astype(object).where(X.notna(), None).to_numpy()
    elif library == "polars":
        cells = np.array(X.rows(), object)
    elif library == "pyarrow":
        cells = np.array([column.to_pylist() for column in X.columns], object).T
    elif isinstance(X, np.ndarray) and X.dtype.kind in "OSTU":
        cells = X
    else:
        return None
    return np.frompyfunc(_plain, 1, 1)(cells)


def _plain(cell: Any) -> float | str:
    """The plots take only numbers and text."""
    if isinstance(cell, Integral) and not isinstance(cell, bool | np.timedelta64):
        return int(cell)
    if isinstance(cell, float | np.floating):
        return float(cell)
    return np.nan if cell is None else str(cell)
