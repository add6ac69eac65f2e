"""The two boosters whose trees try every threshold."""

import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor

from woodlot import _boost_parameters, _core, _dlpack, _parameters, _sklearn
from woodlot._boost_parameters import ExactParameters
from woodlot._boosting import BoostedClassifier, BoostedRegressor, Booster, as_array, held_out
from woodlot._estimator import replaces
from woodlot._features import Features
from woodlot._targets import Floats, Target
from woodlot._training import Extras, Training
from woodlot._trees import DecisionTreeRegressor

_OUT_OF_BAG = ("oob_improvement_", "oob_scores_", "oob_score_")


class _Arguments(dict[str, Any]):
    """What a monitor gets in place of the local variables of scikit-learn's trainer."""

    def __missing__(self, name: str) -> Any:
        raise ValueError(f"a monitor that reads {name!r}; it gets only X, y and sample_weight")


class ExactBooster(Booster):
    """Fits a regression tree to the gradients in each round."""

    _ROUNDS, _ROUNDS_DONE = "n_estimators", "n_estimators_"
    _init: Any = None
    """The fitted `init`, or "zero". With `None` the model's baseline stands for it."""

    max_features_: int
    n_estimators_: int
    train_score_: Floats
    oob_improvement_: Floats
    oob_scores_: Floats
    oob_score_: float

    def __init__(self, **parameters: Unpack[ExactParameters]) -> None:
        super().__init__(**parameters)

    @_sklearn.checks_parameters
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        monitor: Callable[[int, Any, dict[str, Any]], object] | None = None,
    ) -> Self:
        """Trains the booster. `monitor(round, booster, arguments)` can stop it after any round."""
        _sklearn.warn_of_criterion(self)
        given = {"X": X, "y": y, "sample_weight": sample_weight}
        return self._learn(self._read(X, y, sample_weight), monitor, given)

    def _learn(self, training: Training, monitor: Any = None, given: Any = None) -> Self:
        earlier = self._earlier()
        params = _boost_parameters.to_core(self, training.problem, getattr(self, "alpha", None))
        if self.n_iter_no_change is not None:
            params["validation_fraction"] = float(self.validation_fraction)
            params["early_stopping"] = _boost_parameters.stopping(self)
        with self._staged() as new:
            if earlier is None:
                new._init = new._fit_init(training, params)

            def goes_on(model: _core.Model) -> bool:
                so_far = new._copy()._take(training.problem, model, self.device)
                return not monitor(model.rounds - 1, so_far, _Arguments(given))

            start = new._first_scores(training)
            new._boost(training, params, Extras(None, earlier, start, monitor and goes_on))
        return self

    def apply(self, X: Any) -> Any:
        """For each row, the number of its leaf in each round and, for a classifier, each tree."""
        own = self._view()
        leaves = own._leaves(X).astype(np.float64)
        shape = (own.n_estimators_, own.n_trees_per_iteration_) if own._classes() else (-1,)
        return _dlpack.like(X, leaves.reshape(len(leaves), *shape))

    @property
    def init_(self) -> Any:
        """What gave the scores before the first round."""
        model = self._fitted()
        if self._init is not None:
            return self._init
        first = model.predict_from_scores(np.array(model.baseline))
        if model.classes:
            codes = np.arange(len(first), dtype=np.float64)
            return DummyClassifier(strategy="prior").fit(codes[:, None], codes, first)
        if self.loss == "squared_error":
            return DummyRegressor().fit([[0]], first)
        share = self.alpha if self.loss == "quantile" else 0.5
        return DummyRegressor(strategy="quantile", quantile=share).fit([[0]], first)

    @property
    def estimators_(self) -> NDArray[np.object_]:
        """The trees of each round, without the learning rate. They can be cut short, not edited."""
        return self._trees()

    @estimators_.setter
    def estimators_(self, trees: Any) -> None:
        if not (len(trees) and np.array_equal(trees, self._trees()[: len(trees)])):
            raise AttributeError(
                "estimators_ can only be cut to its first rounds; to edit it, edit to_sklearn()"
            )
        kept = self._model.with_rounds(0, len(trees))
        self._model, self.n_estimators_ = self._with_encodings(kept), len(trees)
        self._forget("_tree")

    def __len__(self) -> int:
        """The number of rounds."""
        return self._fitted().rounds

    def _trees(self) -> NDArray[np.object_]:
        own = self._view()
        model, rate = own._fitted(), own.learning_rate
        if not rate and _boost_parameters.from_core(model)[1]["learning_rate"]:
            raise ValueError(
                "learning_rate was set to 0 after the fit, which no trees can stand for"
            )
        if vars(own).get("_tree", (None,))[0] != rate:
            trees = np.empty(model.trees, object)
            for index in range(model.trees):
                trees[index] = own._as_tree(model.unshrunk_tree(index, rate))
            trees.flags.writeable = False
            own.__dict__["_tree"] = rate, trees.reshape(model.rounds, -1)
        return vars(own)["_tree"][1]  # type: ignore[no-any-return]

    def _as_tree(self, model: _core.Model) -> DecisionTreeRegressor:
        parameters = _parameters.from_core(model)
        placed = {name: getattr(self, name) for name in ("device", "launch", "memory_limit")}
        member = DecisionTreeRegressor(**parameters | placed)
        member._adopt(model, [], None, self.device_)
        member._encodings, member._forest = self._encodings, self._origin()
        return member

    def _plain(self) -> Any:
        if self._fitted().has_subsets:
            raise ValueError(
                f"this model has subset splits, which scikit-learn's {type(self).__name__} cannot "
                "hold; fit without categorical_features"
            )
        plain = self._export({})
        del plain.is_categorical_
        plain.estimators_ = np.empty(self._trees().shape, object)
        for place, member in np.ndenumerate(self._trees()):
            plain.estimators_[place] = member._export({})
            _sklearn.complete(plain.estimators_[place], {}, is_member=True)
        plain.init_, plain._loss = deepcopy(self.init_), self._loss
        plain._rng = np.random.RandomState(self._model.seeds[-1])
        return plain

    def _notes(self) -> dict[str, Any]:
        if not self._is_plain():
            raise ValueError("a model file cannot hold the estimator given as init; use pickle")
        return {"starts_at_zero": self._init is not None}

    def _restore(self, notes: dict[str, Any]) -> None:
        self._init = "zero" if notes.get("starts_at_zero") else None

    def _adopt(
        self, model: _core.Model, classes: list[NDArray[Any]], names: Any, device: str
    ) -> Self:
        self._forget("_tree", *_OUT_OF_BAG)
        training, _, out_of_bag = model.history()
        self.n_estimators_, self.train_score_ = model.rounds, training[1:]
        self.max_features_ = _parameters.drawn_features(self.max_features, model.features)
        if len(out_of_bag):
            # Earlier rounds that drew every row have zeros.
            earlier = (model.rounds + 1 - len(out_of_bag), 0)
            self.oob_scores_, self.oob_score_ = np.pad(out_of_bag[1:], earlier), out_of_bag[-1]
            self.oob_improvement_ = np.pad(-np.diff(out_of_bag), earlier)
        return super()._adopt(model, classes, names, device)

    def _fit_init(self, training: Training, params: dict[str, Any]) -> Any:
        """It learns from the encoded features of the training rows, and from the labels' codes."""
        if self.init is None or isinstance(self.init, str):
            return self.init
        problem, init = training.problem, clone(self.init, safe=False)
        rows = np.flatnonzero(~held_out(problem, params))
        X, y = as_array(training.x)[rows], problem.target.y[rows, 0].astype(np.float64)
        if problem.weights is None:
            init.fit(X, y)
            return init
        try:
            init.fit(X, y, sample_weight=problem.weights[rows])
        except (TypeError, ValueError) as error:
            if "argument 'sample_weight'" in str(error) or "stepname__parameter" in str(error):
                raise ValueError(
                    f"The initial estimator {type(init).__name__} does not support sample weights."
                ) from error
            raise
        return init

    def _first_scores(self, training: Training) -> Floats | None:
        if not isinstance(self._init, str):
            return self._start(training.x)
        classes = max(map(len, training.problem.target.classes), default=0)
        return np.zeros((training.x.shape[0], classes if classes > 2 else 1))

    def _is_plain(self) -> bool:
        return self._init is None or isinstance(self._init, str)

    def _start(self, x: Features) -> Floats | None:
        if self._is_plain():
            return None
        if not hasattr(self, "predict_proba"):
            return np.asarray(self._init.predict(as_array(x)), np.float64).reshape(-1, 1).copy()
        least = np.finfo(np.float64).eps
        chances = np.asarray(self._init.predict_proba(as_array(x)), np.float64, "C")
        chances = chances.clip(least, 1 - least)
        if chances.shape[1] > 2:
            return np.asarray(np.log(chances) - np.log(chances).mean(axis=1, keepdims=True))
        odds = np.log(chances[:, 1:] / (1 - chances[:, 1:]))
        return np.asarray(odds / 2 if self.loss == "exponential" else odds)

    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> Floats:
        if self.init is not None:
            warnings.warn(
                "Using recursion method with a non-constant init predictor will lead to incorrect "
                f"partial dependence values. Got init={self.init}.",
                stacklevel=2,
            )
        return super()._compute_partial_dependence_recursion(grid, target_features)


@replaces(ensemble.GradientBoostingClassifier)
class GradientBoostingClassifier(
    ExactBooster, BoostedClassifier, ensemble.GradientBoostingClassifier
):
    """scikit-learn's `GradientBoostingClassifier`, with a few more parameters."""

    _IS_SECOND = np.greater_equal

    def staged_decision_function(self, X: Any) -> Iterator[Any]:
        """The scores after each round, with a column for each."""
        return (_dlpack.like(X, scores) for scores in self._staged_scores(X))

    def _weights(self, weights: Floats | None, target: Target) -> Floats | None:
        if (classes := np.count_nonzero(np.bincount(target.y[:, 0], weights))) < 2:
            raise ValueError(
                f"y contains {classes} class after sample_weight trimmed classes with zero "
                "weights, while a minimum of 2 classes are required."
            )
        return weights


@replaces(ensemble.GradientBoostingRegressor)
class GradientBoostingRegressor(ExactBooster, BoostedRegressor, ensemble.GradientBoostingRegressor):
    """scikit-learn's `GradientBoostingRegressor`, with a few more parameters."""
