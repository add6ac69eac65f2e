"""scikit-learn's searches and cross-validation, which here share the work of woodlot's fits."""

import time
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import sklearn
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, ParameterSampler, check_cv
from sklearn.utils import indexable

from woodlot import _sklearn
from woodlot._folds import Folds, jobs_for, takes


class Search:
    """Stands before one of scikit-learn's searches, and replaces its `fit`."""

    estimator: Any
    cv: Any
    error_score: Any
    n_jobs: int | None
    refit: Any
    return_train_score: bool
    verbose: int

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Scores every candidate, and with `refit` fits the best to all the rows."""
        routed = _sklearn.routed_by_search(self, params) if self._is_plain() else None
        if routed is None or y is None or not takes(self.estimator, routed[0], self.error_score):
            return self._fit_as_scikit_learn_does(X, y, params)
        (fit_params, split_params, score_params), (X, y) = routed, indexable(X, y)
        scorer, cv = _sklearn.scorer_of_search(self), self._splitter(y)
        candidates, splits = list(self._candidates()), list(cv.split(X, y, **split_params))
        folds = Folds(
            X, y, fit_params, scorer, score_params, self.error_score, self.return_train_score
        )
        outcomes = folds.evaluate(self.estimator, candidates, splits, self.verbose)
        found = _sklearn.attributes_of_search(self, scorer, candidates, outcomes)
        if self.refit:
            best = clone(self.estimator).set_params(**clone(found["best_params_"], safe=False))
            start = time.perf_counter()
            found["best_estimator_"] = best.fit(X, y, **fit_params)
            found["refit_time_"] = time.perf_counter() - start
            if hasattr(best, "feature_names_in_"):
                found["feature_names_in_"] = best.feature_names_in_
        self.__dict__ = {k: v for k, v in vars(self).items() if k not in _FITTED} | found
        return self

    def _is_plain(self) -> bool:
        return type(self).__module__ == "woodlot" and takes(self.estimator, {}, self.error_score)

    def _splitter(self, y: Any) -> Any:
        return check_cv(self.cv, y, classifier=is_classifier(self.estimator))

    def _candidates(self) -> Iterable[dict[str, Any]]:
        raise NotImplementedError

    def _fit_as_scikit_learn_does(self, X: Any, y: Any, params: dict[str, Any]) -> Self:
        asked, self.n_jobs = self.n_jobs, jobs_for(self.estimator, X, self.n_jobs)
        try:
            super().fit(X, y, **params)  # type: ignore[misc]
        finally:
            self.n_jobs = asked
        return self


_FITTED = ("best_estimator_", "best_index_", "best_params_", "best_score_", "feature_names_in_")


class GridSearchCV(Search, model_selection.GridSearchCV):
    """scikit-learn's `GridSearchCV`. It grows no model that is a part of another candidate's."""

    __module__ = "woodlot"

    def _candidates(self) -> Iterable[dict[str, Any]]:
        return list(ParameterGrid(self.param_grid))


class RandomizedSearchCV(Search, model_selection.RandomizedSearchCV):
    """scikit-learn's `RandomizedSearchCV`. It grows no model that is a part of another's."""

    __module__ = "woodlot"

    def _candidates(self) -> Iterable[dict[str, Any]]:
        rule, count = self.param_distributions, self.n_iter
        return list(ParameterSampler(rule, count, random_state=self.random_state))


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
) -> dict[str, Any]:
    """scikit-learn's `cross_validate`. The folds of a tree or forest share one ranking."""
    arguments = dict(locals())
    routes = sklearn.get_config()["enable_metadata_routing"]
    if routes or y is None or not takes(estimator, params or {}, error_score):
        arguments["n_jobs"] = jobs_for(estimator, X, n_jobs)
        return dict(model_selection.cross_validate(**arguments))
    X, y = indexable(X, y)
    splits = list(check_cv(cv, y, classifier=is_classifier(estimator)).split(X, y, groups))
    scorer = check_scoring(estimator, scoring, raise_exc=error_score == "raise")
    folds = Folds(X, y, params or {}, scorer, {}, error_score, return_train_score, return_estimator)
    outcomes = folds.evaluate(estimator, [{}], splits, verbose)
    results: dict[str, Any] = {
        name: np.array([own[name] for own in outcomes]) for name in ("fit_time", "score_time")
    }
    if return_estimator:
        results["estimator"] = [own["estimator"] for own in outcomes]
    if return_indices:
        results["indices"] = dict(zip(("train", "test"), zip(*splits, strict=True), strict=True))
    first = outcomes[0]["test_scores"]
    for name in first if isinstance(first, dict) else [None]:
        for side in ("test", "train")[: 1 + return_train_score]:
            scores = [own[f"{side}_scores"] for own in outcomes]
            key = f"{side}_{'score' if name is None else name}"
            results[key] = np.array([own if name is None else own[name] for own in scores])
    return results


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: float | str = np.nan,
) -> Any:
    """scikit-learn's `cross_val_score`. The folds of a tree or forest share one ranking."""
    arguments = dict(locals())
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one name or scorer, not {scoring!r}; see cross_validate")
    arguments["scoring"] = {"score": check_scoring(estimator, scoring)}
    return cross_validate(**arguments)["test_score"]
