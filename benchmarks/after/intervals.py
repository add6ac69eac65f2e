"""Prediction intervals on real tables, beside the quantile-forest package."""

from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

import woodlot
from benchmarks.markdown import print_header, print_row, rounded
from benchmarks.text.__main__ import as_numbers
from benchmarks.text.tables import TABLES

from .common import peer, timed

NAMES = ["insteval", "ames", "hotel", "incomes"]
COVERAGE = 0.9


def measure(model: Any, x: Any, y: Any, seeds: int) -> list[float]:
    """The mean coverage and width on a held-out quarter, and the seconds to fit and to predict."""
    runs = []
    for seed in range(seeds):
        train, new, known, truth = train_test_split(x, y, random_state=seed)
        fitting = timed(model.set_params(random_state=seed).fit, train, known)[1]
        if hasattr(model, "predict_interval"):
            ends, predicting = timed(model.predict_interval, new, COVERAGE)
        else:
            ends, predicting = timed(model.predict, new, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
        is_covered = (ends[:, 0] <= truth) & (truth <= ends[:, 1])
        runs.append([100 * is_covered.mean(), np.diff(ends).mean(), fitting, predicting])
    return list(np.mean(runs, axis=0))


def run(has_peers: bool) -> None:
    models = {"woodlot": woodlot.RandomForestQuantileRegressor()}
    if theirs := peer("quantile_forest", has_peers):
        models["quantile-forest"] = theirs.RandomForestQuantileRegressor(n_jobs=-1)
    print()
    print_header(["Table", "Library", "Covered, %", "Mean width", "Fit, s", "Predict, s"])
    for name in NAMES:
        table = TABLES[name]()
        # Both get the same numbers.
        x = as_numbers(table.x, table.x, "OM").astype(np.float32).fillna(-1).to_numpy()
        for library, model in models.items():
            figures = measure(model, x, np.float64(table.y), -(-15_000 // len(x)))
            print_row([name, library, *map(rounded, figures)])
