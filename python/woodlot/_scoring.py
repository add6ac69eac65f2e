"""Early stopping by one of scikit-learn's scorers, which the core knows nothing of."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import resample

from woodlot import _core
from woodlot._boosting import as_array, held_out
from woodlot._targets import Floats
from woodlot._training import Rows, Training

_MOST_TRAINING_ROWS = 10_000


@dataclass
class Scored:
    """Some rows, their raw scores so far, and what the scorer has said of them."""

    X: Any
    y: Any
    weights: Floats | None
    results: list[float]
    scores: Floats = field(init=False)


class Scoring:
    """Scores a sample of the training rows, and any validation rows, after each round."""

    def __init__(
        self, booster: Any, training: Training, params: dict[str, Any], validation: Rows | None
    ) -> None:
        problem, earlier = training.problem, booster._earlier()
        self.booster, self.classes = booster, problem.target.classes
        self.scorer = check_scoring(booster, booster.scoring)
        X, y, weights = as_array(training.x), problem.target.y[:, 0], problem.weights
        is_held = held_out(problem, params)
        rows = np.flatnonzero(~is_held)
        if len(rows) > _MOST_TRAINING_ROWS:
            seed, labels = params["tree"]["seed"] % 2**32, y[rows] if self.classes else None
            options = {"replace": False, "random_state": seed, "stratify": labels}
            rows = resample(rows, n_samples=_MOST_TRAINING_ROWS, **options)
        chosen: list[Any] = [rows, is_held] if is_held.any() else [rows]
        sets = [(X[own], y[own], None if weights is None else weights[own]) for own in chosen]
        if validation is not None:
            sets.append((as_array(validation[0]), validation[1][:, 0], validation[2]))
        so_far = ([], []) if earlier is None else (booster.train_score_, booster.validation_score_)
        self.sets = [
            Scored(X, self.classes[0][y] if self.classes else y, weights, list(results))
            for (X, y, weights), results in zip(sets, so_far, strict=False)
        ]
        self.has_begun = False

    def results(self) -> list[list[float]]:
        """Those of the training and of the validation rows."""
        return [self.sets[0].results, self.sets[1].results if len(self.sets) > 1 else []]

    def __call__(self, model: _core.Model) -> bool:
        """Returns whether to go on."""
        booster, done = self.booster._copy(), model.rounds
        booster._adopt(model, self.classes, None, "cpu")
        for rows in self.sets:
            if not self.has_begun:
                rows.scores = np.tile(model.baseline, (len(rows.X), 1))
                if done > 1:
                    rows.scores = self._predict(model.with_rounds(0, done - 1), rows)
                if not rows.results:
                    self._score(booster, rows)
            # A model that starts at the first round has the baseline in it.
            before = rows.scores if done > 1 else 0
            rows.scores = before + self._predict(model.with_rounds(done - 1, done), rows)
            self._score(booster, rows)
        self.has_begun = True
        patience, results = booster.n_iter_no_change, self.sets[-1].results
        return len(results) <= patience or any(
            own > results[-patience - 1] + booster.tol for own in results[-patience:]
        )

    def _predict(self, model: _core.Model, rows: Scored) -> Floats:
        scores = _core.predict(model.without_link(), rows.X, self.booster._options())
        return scores.reshape(len(rows.X), -1)

    def _score(self, booster: Any, rows: Scored) -> None:
        booster._known = rows.X, rows.scores
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        rows.results.append(float(self.scorer(booster, rows.X, rows.y, **weights)))
