"""The four forests."""

import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any, Self, Unpack

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn import ensemble
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import r2_score

from woodlot import _core, _dlpack, _trees
from woodlot._derived import derive
from woodlot._draws import Bootstrap, count_draws
from woodlot._estimator import replaces
from woodlot._features import check_size
from woodlot._frames import feature_names
from woodlot._members import Ensemble
from woodlot._parameters import ForestParameters, to_core
from woodlot._progress import progress_bar
from woodlot._sklearn import checks_parameters
from woodlot._targets import Floats, Target, names_of, read_weights, read_y, with_class_weights
from woodlot._tasks import Classifier, Regressor
from woodlot._training import Problem, Trainer, Training

_cores = cache(joblib.cpu_count)


class Forest(Ensemble):
    """Many trees, grown together."""

    oob_score_: float

    def __init__(self, n_estimators: int = 100, **parameters: Unpack[ForestParameters]) -> None:
        super().__init__(n_estimators, **parameters)
        self.estimator = self._member()

    @checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grows the forest. With bootstrap, the weights are the rows' chances of being drawn."""
        if (earlier := self._earlier_encodings()) is not None:
            self._check_same_names(feature_names(X))
        return self._learn(self._read(X, y, sample_weight, earlier))

    def apply(self, X: Any) -> Any:
        """For each row, the number of its leaf in each tree."""
        return _dlpack.like(X, self._leaves(X))

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """A sparse matrix of the nodes that each row passes, and each tree's first column in it."""
        return self._paths(X)

    def _threads(self) -> int | None:
        jobs = joblib.parallel.get_active_backend()[1] if self.n_jobs is None else self.n_jobs
        if jobs == 0:
            raise ValueError("n_jobs=0 has no meaning; None takes every core")
        if jobs is None or jobs == -1:
            return None
        return int(jobs if jobs > 0 else max(1, _cores() + 1 + jobs))

    def _read(
        self, X: Any, y: Any, sample_weight: Any, earlier: _core.Encodings | None = None
    ) -> Training:
        """The half of a fit that sees the user's data. It leaves the estimator as it is."""
        self._check_sampling()
        check_size(X, self.n_estimators)
        names, learned = feature_names(X), self._training_rows(X, earlier)
        x, encodings, missing_left, categorical, is_open = learned
        target = self._target(self._read_y(y), names_of(y), x)
        if self.oob_score:
            _check_out_of_bag(target)
        weights = self._weights(read_weights(sample_weight, target), target)
        problem = Problem(x.shape[1], names, encodings, target, weights, missing_left, categorical)
        training, splitter = Training(problem, x), self.estimator.splitter
        if not is_open:
            return training
        joins = earlier is not None
        return derive(self, training, splitter, self.monotonic_cst, is_forest=True, joins=joins)

    def _learn(self, trainer: Trainer) -> Self:
        """The half that grows the trees and sets the attributes."""
        with self._staged() as new:
            new._train(trainer)
        if self.oob_score and not hasattr(self, "oob_score_"):
            self._set_oob_score_and_attributes(trainer)
        return self

    def _train(self, trainer: Trainer) -> None:
        self._check_sampling()
        rows, weights = len(trainer.problem.target.y), trainer.problem.weights
        draws = count_draws(rows, self.max_samples, weights)
        kept = len(self) if self.warm_start and self.__sklearn_is_fitted__() else 0
        if self.n_estimators < kept:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={kept} when warm_start==True"
            )
        scores = self.oob_score and not hasattr(self, "oob_score_")
        if kept and (self.n_estimators > kept or scores):
            self._check_same_task(trainer.problem)
            self._check_same_rows(trainer)
        has_same_rows = (
            not kept
            or not self.bootstrap
            or Bootstrap(rows, draws, weights).equals(self._bootstrap())
        )
        if self.n_estimators > kept:
            self._grow(trainer, draws, kept)
        else:
            _warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
        self._n_samples, self._sample_weight = rows, weights
        self._n_samples_bootstrap = draws if self.bootstrap else None
        if not has_same_rows:
            self._forget_bootstrap()

    def _check_sampling(self) -> None:
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError(
                "`max_sample` cannot be set if `bootstrap=False`. Either switch to "
                "`bootstrap=True` or set `max_sample=None`."
            )
        if self.oob_score and not self.bootstrap:
            raise ValueError("Out of bag estimation only available if bootstrap=True")

    def _read_y(self, y: Any) -> NDArray[Any]:
        if issparse(y):
            raise ValueError("sparse multilabel-indicator for y is not supported.")
        checked = read_y(y, self)
        if checked.shape[1:] == (1,):
            _warn(
                "A column-vector y was passed when a 1d array was expected. Please change the "
                "shape of y to (n_samples,), for example using ravel().",
                DataConversionWarning,
            )
        return checked

    def _balances_each_tree(self) -> bool:
        return bool(self.bootstrap and self.class_weight == "balanced_subsample")

    def _weights(self, weights: Floats | None, target: Target) -> Floats | None:
        preset = isinstance(self.class_weight, str)
        if preset and self.warm_start:
            _warn(
                'class_weight presets "balanced" or "balanced_subsample" are not recommended for '
                "warm_start, since each fit balances its own data. Pass fixed weights from "
                "compute_class_weight instead."
            )
        if self._balances_each_tree():
            return weights
        rule = "balanced" if preset else self.class_weight
        return with_class_weights(weights, rule, target, by_weight=True)

    def _grow(self, trainer: Trainer, draws: int, kept: int) -> None:
        """Grows the trees that follow the first `kept`."""
        problem, earlier = trainer.problem, self._fitted() if kept else None
        trees = int(self.n_estimators) - kept
        forest = {
            "trees": trees,
            "first_tree": kept,
            "bootstrap": bool(self.bootstrap),
            "max_samples": None if self.max_samples is None else draws,
            "balance_classes": self._balances_each_tree(),
        }
        params = to_core(self, problem, self.estimator.splitter, forest)
        with progress_bar(trees, self.verbose > 0) as draw:
            model, device, phases = trainer.grow(params, self._placement(), draw)
        recipes = self._recipes if kept else []
        if earlier is not None:
            model = model.with_trees_of([earlier, model])
        names = self._names_after(problem, kept > 0)
        self._adopt(problem.described(model), problem.target.classes, names, device)
        self._recipes, self._phases = [*recipes, *self._recipes[kept:]], phases
        self._forget("oob_score_", "oob_decision_function_", "oob_prediction_")

    def _check_same_rows(self, trainer: Trainer) -> None:
        earlier = self._fitted()
        if self.oob_score and not trainer.has_grown(earlier, self._placement()):
            raise ValueError(
                "oob_score needs every tree to be grown on these rows, in this order and with "
                "these weights, and the earlier trees were not; set oob_score=False, and score on "
                "new rows"
            )

    def _set_oob_score_and_attributes(self, trainer: Trainer) -> None:
        target = trainer.problem.target
        values = trainer.out_of_bag(self._fitted(), self._placement())
        by_output = values.reshape(len(target.y), -1)
        scored = ~np.isnan(by_output[:, 0])
        if not scored.all():
            _warn(
                "Some inputs do not have OOB scores. Every tree drew them, so their estimates are "
                f"NaN, and oob_score_ leaves them out{_unscored_classes(target, scored)}."
            )
        rows = slice(None) if scored.all() else scored
        metric: Any = r2_score
        if target.classes:
            by_class = _pad_classes(by_output, self._model.classes)
            self.oob_decision_function_ = by_class[..., 0] if self.n_outputs_ == 1 else by_class
            metric, predicted = _accuracy, self.oob_decision_function_[rows].argmax(axis=1)
        else:
            self.oob_prediction_ = values if self.n_outputs_ == 1 else by_output
            predicted = self.oob_prediction_[rows]
        metric = self.oob_score if callable(self.oob_score) else metric
        self.oob_score_ = (
            metric(target.y[rows].astype(np.float64), predicted) if scored.any() else np.nan
        )

    def _get_estimators_indices(self) -> Iterator[NDArray[np.int32]]:
        """The rows that each tree drew, from which scikit-learn makes `estimators_samples_`."""
        seeds = self._fitted().seeds
        if "_n_samples" not in self.__dict__:
            raise AttributeError(
                "estimators_samples_ needs a forest that was fitted in Python, with all its trees "
                "on the same rows"
            )
        if (bootstrap := self._bootstrap()) is None:
            return (np.arange(self._n_samples, dtype=np.int32) for _ in seeds)
        return iter(bootstrap.draw(seeds))


def _accuracy(y: Floats, predicted: NDArray[np.intp]) -> float:
    """scikit-learn's checks of a million labels would take a third of the time of their fit."""
    return float((y == predicted.reshape(y.shape)).all(axis=1).mean())


def _unscored_classes(target: Target, scored: NDArray[np.bool_]) -> str:
    for classes, codes in zip(target.classes, target.y.T, strict=False):
        if len(unscored := classes[np.bincount(codes[scored], minlength=len(classes)) == 0]):
            return f", with every row of the classes {unscored[:20].tolist()}"
    return ""


def _warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, stacklevel=6)


def _check_out_of_bag(target: Target) -> None:
    if len(target.classes) > 1 and max(map(len, target.classes)) > 2:
        raise ValueError(
            "The type of target cannot be used to compute OOB estimates: with several outputs, "
            "each can have only two classes."
        )


def _pad_classes(values: Floats, counts: list[int]) -> Floats:
    """From a column for each class of each output, to (rows, classes, outputs)."""
    if len(counts) == 1:
        return values[..., np.newaxis]
    padded = np.zeros((len(values), max(counts), len(counts)))
    for output, own in enumerate(np.split(values, np.cumsum(counts[:-1], dtype=int), axis=1)):
        padded[:, : own.shape[1], output] = own
    return padded


@replaces(ensemble.RandomForestClassifier)
class RandomForestClassifier(Forest, Classifier, ensemble.RandomForestClassifier):
    """scikit-learn's `RandomForestClassifier`, with a few more parameters."""

    _member = _trees.DecisionTreeClassifier


@replaces(ensemble.RandomForestRegressor)
class RandomForestRegressor(Forest, Regressor, ensemble.RandomForestRegressor):
    """scikit-learn's `RandomForestRegressor`, with a few more parameters."""

    _member = _trees.DecisionTreeRegressor


@replaces(ensemble.ExtraTreesClassifier)
class ExtraTreesClassifier(Forest, Classifier, ensemble.ExtraTreesClassifier):
    """scikit-learn's `ExtraTreesClassifier`, with a few more parameters."""

    _member = _trees.ExtraTreeClassifier


@replaces(ensemble.ExtraTreesRegressor)
class ExtraTreesRegressor(Forest, Regressor, ensemble.ExtraTreesRegressor):
    """scikit-learn's `ExtraTreesRegressor`, with a few more parameters."""

    _member = _trees.ExtraTreeRegressor
