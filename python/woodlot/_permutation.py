"""How far a model's score falls when a column is shuffled."""

from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import inspection
from sklearn.metrics import check_scoring
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.random import sample_without_replacement

from woodlot import _core, _dlpack, _sklearn
from woodlot._boosting import Booster, as_array
from woodlot._estimator import Estimator
from woodlot._features import Exact, Features, Sparse, read_features
from woodlot._folds import jobs_for
from woodlot._forests import Forest
from woodlot._frames import plain_encodings
from woodlot._progress import progress_bar
from woodlot._tasks import _accuracy

# The most columns that are shuffled in one pass, and the most predicted numbers that it gives.
_MOST_COLUMNS, _MOST_NUMBERS = 64, 1 << 25


def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    max_samples: float = 1.0,
) -> Any:
    """scikit-learn's `permutation_importance`, with the same results.

    For a woodlot estimator, one pass through the trees predicts for many shuffled columns.
    """
    arguments = dict(locals())
    if not _takes(estimator, scoring, n_repeats, max_samples):
        arguments["n_jobs"] = jobs_for(estimator, X, n_jobs)
        return inspection.permutation_importance(**arguments)
    own, scorer = estimator._view(), check_scoring(estimator, scoring)
    x, y, weights = own._rows(X)[1], _dlpack.on_host(y), _dlpack.on_host(sample_weight)
    x, rows = as_array(x) if isinstance(x, _core.GpuArray) else x, x.shape[0]
    count = int(max_samples if isinstance(max_samples, Integral) else max_samples * rows)
    if not 1 <= count <= rows:
        raise ValueError(f"max_samples must come to between 1 and n_samples={rows}, not {count}")
    baseline = _score(scorer, own, X, y, weights)

    # These draws are scikit-learn's, which shuffles every column in the same way.
    random = np.random.RandomState(check_random_state(random_state).randint(2**31))
    if count < rows:
        chosen = sample_without_replacement(rows, count, random_state=random)
        x, y, weights = _take(x, chosen), *(_sklearn.rows_of(own, chosen) for own in (y, weights))
    classes = vars(own).get("classes_")
    counts_hits = scoring in (None, "accuracy") and isinstance(classes, np.ndarray)
    codes = _codes(classes, y) if counts_hits else None
    step, order, scores = np.arange(count), np.arange(count), []
    with progress_bar(n_repeats, getattr(own, "verbose", 0) > 0, "repeats") as bar:
        for done in range(1, n_repeats + 1):
            random.shuffle(step)
            order = order[step]
            both = x, _take(x, order)
            if codes is None:
                scores.append([_score(scorer, it, None, y, weights) for it in _versions(own, both)])
            else:
                scores.append(list(_accuracies(own, both, codes, weights)))
            if bar is not None:
                bar(done, n_repeats)
    if not isinstance(baseline, dict):
        return _summary(baseline - np.array(scores).T)
    return {
        name: _summary(first - np.array([[own[name] for own in each] for each in scores]).T)
        for name, first in baseline.items()
    }


def oob_permutation_importance(forest: Any, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
    """How far each tree's score on its out-of-bag rows falls when a column is shuffled among them.

    `X`, `y` and `sample_weight` are those of the forest's fit. The score is the probability of a
    row's own class, or R². `importances` has a row for each column, and a column for each tree.
    """
    if not isinstance(forest, Forest):
        raise TypeError(
            f"only a woodlot forest has out-of-bag rows, not a {type(forest).__name__}; give "
            "permutation_importance some held-out rows"
        )
    own = forest._view()
    model, encodings = own._fitted(), own._encodings or plain_encodings(own._fitted().features)
    if not own.bootstrap:
        raise ValueError("out-of-bag rows need a forest with bootstrap=True")
    own._check_names(X)
    training = own._read(X, y, sample_weight, encodings)
    problem = training.problem
    is_alike = problem.features == model.features and all(
        map(np.array_equal, problem.target.classes, own._classes())
    )
    if not (is_alike and training.has_grown(model, own._placement())):
        raise ValueError("X, y and sample_weight must be those of the fit, in the same order")
    with progress_bar(model.trees, own.verbose > 0) as bar:
        rows, options = training.to_predict(), own._placement().options(bar)
        falls = _core.out_of_bag_importances(model, rows, encodings.sources(), options)
    by_tree = falls.reshape(model.trees, -1)
    if np.isnan(by_tree[:, 0]).all():
        raise ValueError("every tree drew every row, so no row is out of bag")
    return _summary(by_tree[~np.isnan(by_tree[:, 0])].T)


def _takes(estimator: Any, scoring: Any, n_repeats: Any, max_samples: Any) -> bool:
    """Whether the scores depend only on the model's own predictions, and the counts are valid."""
    scorers = scoring.values() if isinstance(scoring, dict) else scoring
    scorers = (
        [scoring] if scoring is None or isinstance(scoring, str) or callable(scoring) else scorers
    )
    return (
        isinstance(estimator, Estimator)
        and type(estimator).__module__ == "woodlot"
        and (not isinstance(estimator, Booster) or estimator._is_plain())
        and all(not callable(own) or _sklearn.is_made_scorer(own) for own in scorers)
        and isinstance(n_repeats, Integral)
        and int(n_repeats) > 0
        and (
            isinstance(max_samples, Integral)
            or (isinstance(max_samples, Real) and max_samples <= 1)
        )
    )


def _score(scorer: Callable[..., Any], estimator: Any, X: Any, y: Any, weights: Any) -> Any:
    return scorer(estimator, X, y, **({} if weights is None else {"sample_weight": weights}))


def _codes(classes: NDArray[Any], y: Any) -> NDArray[np.uint32]:
    """Each label's place among the classes, or their count if it is not one."""
    labels = np.ravel(y)
    places = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
    return np.where(classes[places] == labels, places, len(classes)).astype(np.uint32)


def _summary(falls: NDArray[np.float64]) -> Bunch:
    falls = np.ascontiguousarray(falls)
    return Bunch(importances_mean=falls.mean(1), importances_std=falls.std(1), importances=falls)


def _take(x: Any, rows: NDArray[np.intp]) -> Features:
    if isinstance(x, Sparse):
        return read_features(as_array(x)[rows], "csr", None)
    return x.cut([rows])[0] if isinstance(x, Exact) else x.take(rows, axis=0)


def _swapped(
    estimator: Any, both: tuple[Features, Features], only_labels: bool
) -> Iterator[NDArray[Any]]:
    """For a few columns at a time, each row's results if the first matrix had the second's."""
    model, encodings = estimator._fitted(), estimator._encodings
    model = model.without_link() if isinstance(estimator, Booster) else model
    sources = np.array(range(model.features) if encodings is None else encodings.sources())
    rows, columns = both[0].shape[0], estimator._columns()
    width = len(model.baseline) or (0 if only_labels else sum(model.classes)) or model.outputs
    at_once = max(1, min(_MOST_COLUMNS, _MOST_NUMBERS // (rows * width)))
    for first in range(0, columns, at_once):
        count = min(at_once, columns - first)
        groups = (sources - first).astype(np.uint32), count
        predicted = _core.predict_swapped(model, both, groups, only_labels, estimator._options())
        yield predicted.reshape(rows, count, width)


def _accuracies(
    estimator: Any, both: tuple[Features, Features], codes: NDArray[np.uint32], weights: Any
) -> Iterator[float]:
    """For each column, the accuracy if the first matrix had the second's."""
    is_booster = isinstance(estimator, Booster)
    for part in _swapped(estimator, both, only_labels=not is_booster):
        predicted = estimator._likeliest(part) if is_booster else part[..., 0]
        if weights is None:
            yield from (predicted == codes[:, None]).sum(0, np.uint32) / len(codes)
        else:
            yield from (_accuracy(codes, own, weights) for own in predicted.T)


def _versions(estimator: Any, both: tuple[Features, Features]) -> Iterator[Any]:
    """For each column, an estimator that predicts as if the first matrix had the second's."""
    for part in _swapped(estimator, both, only_labels=False):
        for values in part.swapaxes(0, 1):
            yield _with_results(
                estimator, np.ascontiguousarray(values), isinstance(estimator, Booster)
            )


def _with_results(estimator: Any, results: NDArray[Any], are_scores: bool) -> Any:
    """A copy that takes these scores or values for those of any X."""
    copy = estimator._copy()
    if are_scores:
        vars(copy).update(_scores=lambda X: results, _is_plain=lambda: False)
        return copy

    def codes(X: Any, check_names: bool) -> NDArray[Any]:
        ends = np.cumsum(copy._model.classes[:-1], dtype=int)
        return np.column_stack([own.argmax(1) for own in np.split(results, ends, 1)]).ravel()

    vars(copy).update(
        _host_values=lambda X, check_names: results,
        _values=lambda X, shape, check_names: results.reshape(-1, *shape),
        _codes=codes,
    )
    return copy
