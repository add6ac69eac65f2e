"""The two boosters that cut between bins."""

import re
from collections.abc import Iterator
from numbers import Integral
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble

from woodlot import _boost_parameters, _core, _dlpack, _frames, _predictors, _sklearn
from woodlot._boost_parameters import HistogramParameters
from woodlot._boosting import BoostedClassifier, BoostedRegressor, Booster, as_array
from woodlot._estimator import replaces
from woodlot._features import read_features
from woodlot._scoring import Scoring
from woodlot._targets import Floats, Target, read_weights, with_class_weights
from woodlot._training import Extras, Problem, Rows, Training

_EARLY_STOPPING_ROWS = 10_000
_OTHER_PARAMETERS = {"without": ("launch", "skip_constant_features"), "adding": {"subsample": 1.0}}


class HistogramBooster(Booster):
    """Puts each feature in at most `max_bins` bins, and grows trees best first."""

    _ROUNDS, _ROUNDS_DONE = "max_iter", "n_iter_"
    _TAKES_FLOAT64 = True
    _known: tuple[Any, Floats] | None = None
    """While a scorer runs: its rows, and their scores."""
    _fitted_with_sw = False
    _preprocessor = None

    do_early_stopping_: bool
    train_score_: Floats
    validation_score_: Floats

    def __init__(self, *loss: Any, **parameters: Unpack[HistogramParameters]) -> None:
        super().__init__(*loss, **parameters)

    @_sklearn.checks_parameters
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Trains the booster. Early stopping watches `X_val`, or else rows that it holds out."""
        training = self._read(X, y, sample_weight)
        validation = self._read_validation(training.problem, X_val, y_val, sample_weight_val)
        return self._learn(training, validation)

    def _learn(self, training: Training, validation: Rows | None = None) -> Self:
        problem, rows = training.problem, len(training.problem.target.y)
        params = _boost_parameters.to_core(self, problem, getattr(self, "quantile", None))
        params["histogram"] = {
            "max_bins": int(self.max_bins),
            "l2_regularization": float(self.l2_regularization),
            "interactions": _boost_parameters.interactions(self.interaction_cst, problem),
        }
        is_auto, scoring = isinstance(self.early_stopping, str), None
        is_usual = rows > _EARLY_STOPPING_ROWS or validation is not None
        if stops := is_usual if is_auto else bool(self.early_stopping):
            if validation is None:
                params["validation_fraction"] = _share(self.validation_fraction, rows)
            if self.scoring == "loss":
                params["early_stopping"] = _boost_parameters.stopping(self)
            else:
                scoring = Scoring(self, training, params, validation)
        extras = Extras(validation if stops else None, self._earlier(), None, scoring)
        with self._staged() as new:
            try:
                new._boost(training, params, extras)
            except ValueError as error:
                raise _with_cardinality(error, training, self.max_bins) from None
            scores = None if scoring is None else scoring.results()
            new._restore({"is_weighted": problem.has_given_weights, "scores": scores})
        return self

    @property
    def n_iter_(self) -> int:
        """The number of rounds."""
        return self._fitted().rounds

    @property
    def _baseline_prediction(self) -> Floats:
        return np.array([self._fitted().baseline])

    @property
    def _predictors(self) -> list[list[Any]]:
        return self._as_sklearn_has_them()[0]

    @property
    def _bin_mapper(self) -> Any:
        return self._as_sklearn_has_them()[1]

    def _as_sklearn_has_them(self) -> tuple[list[list[Any]], Any]:
        """The trees and the bins, for the tools that read them. Such tools know only thresholds."""
        own = self._view()
        if own._fitted().has_subsets:
            raise ValueError(_predictors.NO_THRESHOLD)
        if "_tree" not in vars(own):
            own.__dict__["_tree"] = _predictors.convert(own._model, {})
        return vars(own)["_tree"]  # type: ignore[no-any-return]

    def _plain(self) -> Any:
        model = self._fitted()
        categories = _predictors.categories_of(model)
        plain = self._export(categories)
        _predictors.complete(plain, model, categories)
        plain._loss, plain._fitted_with_sw = self._loss, self._fitted_with_sw
        return plain

    def _notes(self) -> dict[str, Any]:
        scores = () if self.scoring == "loss" else (self.train_score_, self.validation_score_)
        # As text, because JSON has no NaN.
        as_text = [list(map(repr, own.tolist())) for own in scores]
        return {"is_weighted": self._fitted_with_sw, "scores": as_text}

    def _restore(self, notes: dict[str, Any]) -> None:
        self._fitted_with_sw = bool(notes.get("is_weighted"))
        if notes.get("scores"):
            self.train_score_, self.validation_score_ = (
                np.array(own, np.float64) for own in notes["scores"]
            )
            self.do_early_stopping_ = len(self.train_score_) > 0

    def _adopt(
        self, model: _core.Model, classes: list[NDArray[Any]], names: Any, device: str
    ) -> Self:
        self._forget("_tree")
        self.train_score_, self.validation_score_ = (-losses for losses in model.history()[:2])
        self.do_early_stopping_ = len(self.train_score_) > 0
        return super()._adopt(model, classes, names, device)

    def _categorical(self, X: Any) -> list[int]:
        """Under "from_dtype", a column with more categories than bins is read as text is."""
        chosen = super()._categorical(X)
        if not isinstance(self.categorical_features, str):
            return chosen
        if self._earlier() is not None:
            return (
                []
                if self.is_categorical_ is None
                else np.flatnonzero(self.is_categorical_).tolist()
            )
        return [at for at in chosen if _frames.count_values(X, at) <= self.max_bins]

    def _monotonic(self, problem: Problem) -> Any:
        if self.monotonic_cst is not None and max(map(len, problem.target.classes), default=0) > 2:
            raise ValueError(
                "monotonic constraints are not supported for multiclass classification."
            )
        columns = problem.features if problem.encodings is None else problem.encodings.columns
        return _sklearn.monotonic_array(self, columns, problem.names)

    def _read_validation(self, problem: Problem, X: Any, y: Any, weights: Any) -> Rows | None:
        if X is None and y is None:
            return None
        if X is None or y is None:
            given, lacking = ("X_val", "y_val") if y is None else ("y_val", "X_val")
            raise ValueError(f"{given} is provided, but {lacking} was not provided.")
        if not self.early_stopping:
            raise ValueError(
                "X_val and y_val are passed to fit while at the same time early_stopping is False; "
                "set it to 'auto' or True"
            )
        names, encodings = _frames.feature_names(X), problem.encodings
        if names is not None and problem.names is not None and list(names) != list(problem.names):
            raise ValueError(f"X_val must have the columns of X, in order: {problem.names[:20]}")
        if (raw := _frames.to_encode(X, encodings, bool(problem.categorical))) is None:
            x = _frames.without_sentinels(read_features(X, "csr", self), encodings)
        else:
            x = _frames.encode(raw, encodings, self._reading(), None, problem.names)
        target = self._target(self._read_y(y), [], x)
        for known, own in zip(problem.target.classes, target.classes, strict=True):
            if len(unseen := own[~np.isin(own, known)]):
                raise ValueError(f"y_val contains previously unseen labels: {unseen[:20].tolist()}")
            target.y = np.searchsorted(known, own).astype(np.uint32)[target.y]
        return x, target.y, read_weights(weights, target)

    def _is_plain(self) -> bool:
        return self._known is None

    def _scores(self, X: Any) -> Floats:
        if self._known is not None and X is self._known[0]:
            return self._known[1]
        return super()._scores(X)

    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> Floats:
        if self._fitted_with_sw:
            raise NotImplementedError(
                f"{type(self).__name__} does not support partial dependence plots with the "
                "'recursion' method when sample weights were given during fit time; pass "
                "method='brute'"
            )
        return super()._compute_partial_dependence_recursion(grid, target_features)


def _share(amount: Any, rows: int) -> float | None:
    if isinstance(amount, Integral) and int(amount) >= rows:
        raise ValueError(f"validation_fraction={amount} leaves none of the {rows} rows to train on")
    return None if amount is None else float(amount / (rows if isinstance(amount, Integral) else 1))


def _with_cardinality(error: ValueError, training: Training, max_bins: int) -> ValueError:
    """The core stops counting categories at the limit, and knows no names."""
    if (found := re.match(r"Categorical feature (\d+) ", str(error))) is None:
        return error
    at, names = int(found[1]), training.problem.names
    cells = np.unique(as_array(training.x)[:, at])
    return ValueError(
        f"Categorical feature {f'at index {at}' if names is None else repr(names[at])} is expected "
        f"to have a cardinality <= {max_bins} but actually has a cardinality of "
        f"{np.count_nonzero(cells == cells)}. Leave it out of categorical_features."
    )


@replaces(ensemble.HistGradientBoostingClassifier, **_OTHER_PARAMETERS)
class HistGradientBoostingClassifier(
    HistogramBooster, BoostedClassifier, ensemble.HistGradientBoostingClassifier
):
    """scikit-learn's `HistGradientBoostingClassifier`, with a few more parameters."""

    _IS_SECOND = np.greater

    def staged_decision_function(self, X: Any) -> Iterator[Any]:
        """`decision_function` after each round."""
        for scores in self._staged_scores(X):
            yield _dlpack.like(X, scores if scores.shape[1] > 1 else scores[:, 0])

    def _weights(self, weights: Floats | None, target: Target) -> Floats | None:
        return with_class_weights(weights, self.class_weight, target)


@replaces(ensemble.HistGradientBoostingRegressor, **_OTHER_PARAMETERS)
class HistGradientBoostingRegressor(
    HistogramBooster, BoostedRegressor, ensemble.HistGradientBoostingRegressor
):
    """scikit-learn's `HistGradientBoostingRegressor`, with a few more parameters."""
