"""Fits and scores each candidate on each fold, with as little work as gives the same scores."""

import math
import time
import traceback
import warnings
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from woodlot import _core, _dlpack, _frames, _sklearn
from woodlot._boosting import Booster
from woodlot._estimator import Estimator
from woodlot._progress import progress_bar
from woodlot._quantiles import RandomForestQuantileRegressor
from woodlot._sharing import Ranks, Sharing

# A tighter value of each gives a part of the model: a lower one where the sign is -1.
_NESTED = {
    "max_depth": -1,
    "min_samples_split": 1,
    "min_impurity_decrease": 1,
    "max_leaf_nodes": -1,
    "ccp_alpha": 1,
    "n_estimators": -1,
    "max_iter": -1,
}
# These have no bearing on how the rows are read.
_AFTER_READING = {
    *_NESTED,
    *("criterion", "max_features", "min_samples_leaf", "min_weight_fraction_leaf", "random_state"),
    *("loss", "learning_rate", "subsample", "l2_regularization", "max_samples", "tol"),
}
# A smaller table is no job for a GPU.
_GPU_CELLS = 100_000

Split = tuple[NDArray[Any], NDArray[Any]]
Outcome = dict[str, Any]
"""As scikit-learn keeps the result of one fit."""


def takes(estimator: Any, fit_params: dict[str, Any], error_score: Any) -> bool:
    """Whether `Folds` does this job. A subclass may fit in a way of its own."""
    return (
        isinstance(estimator, Estimator)
        and type(estimator).__module__ == "woodlot"
        and fit_params.keys() <= {"sample_weight"}
        and (isinstance(error_score, Real) or error_score == "raise")
        and not _sklearn.IS_NEWER
    )


def jobs_for(estimator: Any, X: Any, n_jobs: int | None) -> int | None:
    """For scikit-learn's own code. Processes that each open the GPU take longer than one does."""
    if n_jobs in (None, 1) or not hasattr(estimator, "get_params"):
        return n_jobs
    parts = [estimator, *estimator.get_params().values()]
    devices = {str(own.device) for own in parts if isinstance(own, Estimator)} - {"cpu"}
    is_large = "auto" in devices and math.prod(getattr(X, "shape", ())) >= _GPU_CELLS
    return None if devices - {"auto"} or (is_large and _core.has_gpu()) else n_jobs


@dataclass
class Folds:
    """The rows, and how a fit on some of them is scored."""

    X: Any
    y: Any
    fit_params: dict[str, Any]
    scorer: Any
    score_params: dict[str, Any]
    error_score: Any
    scores_training_rows: bool
    keeps_estimators: bool = False

    def evaluate(
        self, estimator: Any, candidates: list[dict[str, Any]], splits: list[Split], verbose: int
    ) -> list[Outcome]:
        """Each candidate's outcomes on all the splits, one candidate's after another's."""
        if not candidates or not splits:
            raise ValueError("No fits were performed: there are no candidates, or no splits.")
        outcomes: list[Outcome] = [{}] * (len(candidates) * len(splits))
        done, groups = 0, _in_order(estimator, candidates)
        unseen: list[str] = []
        bars = progress_bar(len(outcomes), verbose > 0, "fits")
        with bars as bar, _frames.warnings_to(unseen.append):
            for group in groups:
                whole: list[Ranks | None] = []
                for number, split in enumerate(splits):
                    fold = _Fold(self, split, whole, len(group) * len(splits))
                    for at in group:
                        own = clone(estimator).set_params(**clone(candidates[at], safe=False))
                        outcomes[at * len(splits) + number] = fold.outcome(own)
                        done += 1
                        if bar is not None:
                            bar(done, len(outcomes))
        if unseen:
            warnings.warn(f"{unseen[0]} (in one fold; others may have their own)", stacklevel=3)
        _sklearn.report_failures(outcomes, self.error_score)
        return outcomes


class _Fold:
    """One split, for candidates that read their rows alike."""

    def __init__(self, folds: Folds, split: Split, whole: list[Ranks | None], fits: int) -> None:
        self.folds, self.split, self.fits = folds, tuple(map(np.asarray, split)), fits
        self.whole = whole
        """Once it is known: the ranks of all rows, if every fold can use those."""
        self.training: Sharing | None = None
        self.parts: dict[int, tuple[Any, Any, dict[str, Any]]] = {}
        self.seed: int | None = None

    def outcome(self, estimator: Any) -> Outcome:
        folds, start = self.folds, time.perf_counter()
        outcome: Outcome = {"fit_error": None, "n_test_samples": len(self.split[1])}
        try:
            self._fit(estimator)
        except Exception:
            if folds.error_score == "raise":
                raise
            outcome["fit_error"] = traceback.format_exc()
        outcome["fit_time"] = time.perf_counter() - start
        is_fitted = outcome["fit_error"] is None
        outcome["test_scores"] = self._score(estimator, 1) if is_fitted else folds.error_score
        outcome["score_time"] = time.perf_counter() - start - outcome["fit_time"]
        if folds.scores_training_rows:
            outcome["train_scores"] = self._score(estimator, 0) if is_fitted else folds.error_score
        return outcome | ({"estimator": estimator} if folds.keeps_estimators else {})

    def _part(self, side: int) -> tuple[Any, Any, dict[str, Any]]:
        """X, y and the scorer's arguments. Side 0 is the training rows, and side 1 the others."""
        if side not in self.parts:
            folds, rows = self.folds, self.split[side]
            params = _sklearn.params_of_rows(folds.X, folds.score_params, rows)
            self.parts[side] = (
                _sklearn.rows_of(folds.X, rows),
                _sklearn.rows_of(folds.y, rows),
                params,
            )
        return self.parts[side]

    def _score(self, estimator: Any, side: int) -> Any:
        X, y, params = self._part(side)
        return _sklearn.score(estimator, X, y, self.folds.scorer, params, self.folds.error_score)

    def _fit(self, estimator: Any) -> None:
        _sklearn.check_parameters(estimator)
        if self.training is None:
            self.training = self._read(estimator)
        if (state := estimator.random_state) is None:
            # Any seed will do, and with the same one the candidates can be parts of one another.
            self.seed = self.seed or int(np.random.randint(1, np.iinfo(np.int32).max))
            estimator.random_state = self.seed
        try:
            estimator._learn(self.training)
        finally:
            estimator.random_state = state

    def _read(self, estimator: Any) -> Sharing:
        folds, rows = self.folds, self.split[0]
        weights = _sklearn.params_of_rows(folds.X, folds.fit_params, rows).get("sample_weight")
        if not self.whole:
            self.whole.append(_ranks_of_all(estimator, folds.X, self.fits))
        rises = rows.dtype.kind in "iu" and len(rows) and rows[0] >= 0 and (np.diff(rows) > 0).all()
        if (ranks := self.whole[0]) is None or not rises:
            own = estimator._read(*self._part(0)[:2], weights)
            return Sharing(own.problem, own.x, Ranks(own.x, self.fits))
        # Reading takes only the shape of numbers, so these stand for the fold's without a copy.
        blank = np.broadcast_to(np.float32(0), (len(rows), ranks.x.shape[1]))
        problem = estimator._read(blank, _sklearn.rows_of(folds.y, rows), weights).problem
        problem = replace(problem, names=_frames.feature_names(folds.X))
        return Sharing(problem, blank, ranks, rows.astype(np.uint32))


def _ranks_of_all(estimator: Any, X: Any, fits: int) -> Ranks | None:
    """They serve plain numbers, whose features are the same in every fold."""
    library = _frames.library_of(X)
    if library is None:
        kind = getattr(getattr(X, "dtype", None), "kind", "O")
        are_numbers = kind in "biuf" or _dlpack.gpu_of(X) is not None
    elif library == "pandas":
        are_numbers = all(isinstance(own, np.dtype) and own.kind in "biuf" for own in X.dtypes)
    else:
        are_numbers = library == "polars" and all(own.is_numeric() for own in X.dtypes)
    reads_rows_again = isinstance(estimator, Booster | RandomForestQuantileRegressor) or getattr(
        estimator, "oob_score", False
    )
    settings = (estimator.categorical_features, *estimator._reading())
    if not are_numbers or reads_rows_again or any(own is not None for own in settings):
        return None
    learned = estimator._training_rows(X)
    return Ranks(learned.x, fits) if learned.encodings is None else None


def _in_order(estimator: Any, candidates: Sequence[dict[str, Any]]) -> Iterator[list[int]]:
    """Groups of the candidates that read their rows alike. In each, parts follow their wholes."""
    groups: dict[Hashable, dict[Hashable, list[int]]] = {}
    for at, own in enumerate(candidates):
        families = groups.setdefault(_key(own, _AFTER_READING), {})
        families.setdefault(_key(own, _NESTED.keys()), []).append(at)

    def size(at: int) -> list[float]:
        def of(name: str) -> float:
            value = candidates[at].get(name, getattr(estimator, name, None))
            return float(value) if isinstance(value, Real) else math.inf

        return [of("max_leaf_nodes") == math.inf, *(of(k) * sign for k, sign in _NESTED.items())]

    for families in groups.values():
        yield [at for family in families.values() for at in sorted(family, key=size)]


def _key(candidate: dict[str, Any], without: Any) -> Hashable:
    """It is the same only where the other parameters are."""
    return frozenset(
        (name, type(own), own if isinstance(own, str | Real) else id(own))
        for name, own in candidate.items()
        if name not in without
    )
