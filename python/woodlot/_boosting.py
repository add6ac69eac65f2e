"""What the four boosters share: the way to the core, and predictions from scores."""

import json
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array
from sklearn.utils import column_or_1d

from woodlot import _boost_parameters, _core, _dlpack
from woodlot._derived import derive
from woodlot._ensembles import ManyTrees
from woodlot._features import Exact, Features, Sparse, check_size
from woodlot._frames import feature_names
from woodlot._progress import progress_bar
from woodlot._targets import Floats, Target, encode_values, names_of, read_weights, read_y
from woodlot._tasks import Classifier, Regressor
from woodlot._training import Extras, Problem, Training


class Booster(ManyTrees):
    """Adds trees to a baseline, a round at a time."""

    _ROUNDS: ClassVar[str]
    _ROUNDS_DONE: ClassVar[str]
    """The parameter that limits the rounds, and the attribute that counts them."""

    n_trees_per_iteration_: int

    @property
    def _loss(self) -> Any:
        """scikit-learn's own object, for the tools that read it."""
        trained, own = _boost_parameters.from_core(self._fitted())[1], self._copy()
        own.__dict__ |= trained
        return own._get_loss(None)

    def _notes(self) -> dict[str, Any]:
        """What a model file must keep besides the core's model, as JSON can hold it."""
        return {}

    def _restore(self, notes: dict[str, Any]) -> None:
        """Undoes `_notes`."""

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        """The half of a fit that sees the user's data. It leaves the estimator as it is."""
        earlier, names, rounds = self._earlier(), feature_names(X), getattr(self, self._ROUNDS)
        check_size(X, 1)
        if earlier is not None:
            self._check_same_names(names)
            if rounds < earlier.rounds:
                raise ValueError(
                    f"{self._ROUNDS}={rounds} must be larger than or equal to "
                    f"{self._ROUNDS_DONE}={earlier.rounds} when warm_start==True"
                )
        learned = self._training_rows(X, self._earlier_encodings())
        x, encodings, missing_left, categorical, is_open = learned
        target = self._target(self._read_y(y), names_of(y), x)
        weights = self._weights(read_weights(sample_weight, target), target)
        problem = Problem(x.shape[1], names, encodings, target, weights, missing_left, categorical)
        problem.has_given_weights = sample_weight is not None
        training, signs = Training(problem, x), self._monotonic(problem)
        if is_open:
            joins = earlier is not None
            training = derive(self, training, "best", signs, is_forest=True, joins=joins)
        if earlier is not None:
            self._check_same_task(training.problem)
        return training

    def _read_y(self, y: Any) -> NDArray[Any]:
        return np.asarray(column_or_1d(read_y(y, self), warn=True))

    def _weights(self, weights: Floats | None, target: Target) -> Floats | None:
        return weights

    def _monotonic(self, problem: Problem) -> Any:
        """The constraints as an array, or `None`."""
        return None

    def _boost(self, training: Training, params: dict[str, Any], extras: Extras) -> Self:
        """The half that trains, and sets the attributes."""
        problem = training.problem
        with progress_bar(params["rounds"], self.verbose > 0, "rounds") as bar:
            grown = training.boost(json.dumps(params), extras, self._placement(), bar)
            if bar is not None:
                bar.end(grown[0].rounds, *grown[0].history()[1][-1:])
        self._take(problem, grown[0], grown[1])._phases = grown[2]
        return self

    def _take(self, problem: Problem, model: _core.Model, device: str) -> Self:
        names = self._names_after(problem, self._earlier() is not None)
        return self._adopt(problem.described(model), problem.target.classes, names, device)

    def _adopt(
        self, model: _core.Model, classes: list[NDArray[Any]], names: Any, device: str
    ) -> Self:
        self.n_trees_per_iteration_ = len(model.baseline)
        return super()._adopt(model, classes, names, device)

    def _start(self, x: Features) -> Floats | None:
        """What each row's scores have besides the model's, if anything."""
        return None

    def _is_plain(self) -> bool:
        """Whether the model alone gives the scores."""
        return True

    def _scores(self, X: Any) -> Floats:
        """A column for each score."""
        model, x = self._rows(X)
        scores = _core.predict(model.without_link(), x, self._options()).reshape(x.shape[0], -1)
        return scores if (start := self._start(x)) is None else scores + start

    def _staged_scores(self, X: Any) -> Iterator[Floats]:
        own = self._copy()
        model, x = own._rows(X)
        scores, start = np.zeros((x.shape[0], len(model.baseline))), own._start(x)
        for done in range(model.rounds):
            part = model.with_rounds(done, done + 1).without_link()
            scores = scores + _core.predict(part, x, own._options()).reshape(scores.shape)
            yield scores.copy() if start is None else scores + start

    def _linked(self, scores: Floats) -> Floats:
        return self._fitted().predict_from_scores(scores.ravel()).reshape(len(scores), -1)

    def _host_values(self, X: Any, check_names: bool) -> Floats:
        return self._linked(self._scores(X))

    def _values(self, X: Any, shape: tuple[int, ...], check_names: bool) -> Any:
        if self._is_plain():
            return super()._values(X, shape, check_names)
        return _dlpack.like(X, self._host_values(X, check_names).reshape(-1, *shape))

    def _raw_predict(self, X: Any, n_threads: Any = None) -> Floats:
        return self._view()._scores(X)

    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> Floats:
        """As in scikit-learn, the baseline is left out."""
        return self._dependence(grid, target_features)


class BoostedClassifier(Booster, Classifier):
    """Predicts labels from a score for each class, or from one score for two classes."""

    _IS_SECOND: ClassVar[np.ufunc]
    """Compares one score with zero. scikit-learn's two boosters part ways where it is zero."""

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row."""
        own = self._view()
        return _dlpack.like(X, own._labels(own._scores(X)))

    def decision_function(self, X: Any) -> Any:
        """Each row's scores. For two classes it has one, which is high for the second."""
        own = self._copy()
        shape = (width,) if (width := len(own._fitted().baseline)) > 1 else ()
        own._model = own._model.without_link()
        return own._values(X, shape, True)

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """`predict` after each round."""
        return (_dlpack.like(X, self._labels(scores)) for scores in self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Any]:
        """`predict_proba` after each round."""
        return (_dlpack.like(X, self._linked(scores)) for scores in self._staged_scores(X))

    def _labels(self, scores: Floats) -> NDArray[Any]:
        return np.asarray(self.classes_.take(self._likeliest(scores)))

    def _likeliest(self, scores: Floats) -> Any:
        """The position of a class for each set of scores, which lie along the last axis."""
        return self._IS_SECOND(scores[..., 0], 0) if len(self.classes_) == 2 else scores.argmax(-1)


class BoostedRegressor(Booster, Regressor):
    """Predicts a number."""

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """`predict` after each round."""
        return (_dlpack.like(X, self._linked(scores)[:, 0]) for scores in self._staged_scores(X))

    def _encode_target(self, y: NDArray[Any]) -> Target:
        return encode_values(y)


def as_array(x: Features) -> Any:
    """Features as other estimators take them: on the host, and by rows if they are sparse."""
    if isinstance(x, Sparse):
        kind = csr_array if x.by_rows else csc_array
        index = np.int32 if len(x.values) < 1 << 31 else np.intp
        return kind((x.values, x.indices.astype(index), x.offsets.astype(index)), x.shape).tocsr()
    if isinstance(x, _core.GpuArray):
        return _dlpack.on_host(_dlpack.DeviceArray(x))
    return x.as_float64() if isinstance(x, Exact) else x


def held_out(problem: Problem, params: dict[str, Any]) -> NDArray[np.bool_]:
    """Whether the core holds out each row."""
    y, fraction = problem.target.y[:, 0], params["validation_fraction"]
    if fraction is None:
        return np.zeros(len(y), bool)
    labels = y if problem.target.classes else np.empty(0, np.uint32)
    return _core.held_out(len(y), labels, fraction, params["tree"]["seed"])
