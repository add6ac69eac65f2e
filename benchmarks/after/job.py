"""An analyst's whole job on Adult: read, tune, explain, rank the columns, and export."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import inspection, model_selection
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import OrdinalEncoder

import woodlot
from benchmarks.markdown import print_header, print_row, rounded

from .common import EXPLAINED_ROWS, FOREST_GRID, peer

STEPS = ["Read", "Tune", "SHAP", "Permutations", "Export"]
RATES, LEAVES, ROUNDS = [0.03, 0.1, 0.3], [7, 15, 31], [100, 200]

# A job yields after each of the steps: after the second, its score on the held-out rows.
Job = Iterator[float | None]


def _read(path: Path, as_categories: bool = False) -> list[Any]:
    table = pd.read_csv(path)
    y = pd.factorize(table.pop(table.columns[-1]), sort=True)[0]
    if as_categories:
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    return list(model_selection.train_test_split(table, y, random_state=0))


def _with_woodlot(path: Path, model: Any, grid: dict[str, Any]) -> Job:
    x, new, y, truth = _read(path)
    yield None
    search = woodlot.GridSearchCV(model, grid, scoring="roc_auc").fit(x, y)
    yield search.score(new, truth)
    woodlot.TreeExplainer(best := search.best_estimator_).shap_values(new[:EXPLAINED_ROWS])
    yield None
    woodlot.permutation_importance(best, new, truth, scoring="roc_auc")
    yield None
    woodlot.to_onnx(best)
    yield None


def _with_scikit_learn(path: Path, shap: Any, skl2onnx: Any) -> Job:
    x, new, y, truth = _read(path)
    yield None
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    text = list(x.select_dtypes(exclude="number"))
    encoder = make_column_transformer((codes, text), remainder="passthrough")
    x, new = (own.astype(np.float32) for own in (encoder.fit_transform(x), encoder.transform(new)))
    forest = RandomForestClassifier(random_state=0)
    search = model_selection.GridSearchCV(forest, FOREST_GRID, scoring="roc_auc", n_jobs=-1).fit(
        x, y
    )
    yield search.score(new, truth)
    shap.TreeExplainer(best := search.best_estimator_).shap_values(new[:EXPLAINED_ROWS])
    yield None
    inspection.permutation_importance(best, new, truth, scoring="roc_auc", n_jobs=-1)
    yield None
    skl2onnx.to_onnx(best, x[:1]).SerializeToString()
    yield None


def _with_xgboost(path: Path, xgboost: Any, device: str) -> Job:
    x, new, y, truth = _read(path, as_categories=True)
    yield None
    model = xgboost.XGBClassifier(
        device=device, grow_policy="lossguide", max_depth=0, enable_categorical=True
    )
    grid = {"learning_rate": RATES, "max_leaves": LEAVES, "n_estimators": ROUNDS}
    search = model_selection.GridSearchCV(model, grid, scoring="roc_auc").fit(x, y)
    yield search.score(new, truth)
    booster = search.best_estimator_.get_booster()
    booster.predict(
        xgboost.DMatrix(new[:EXPLAINED_ROWS], enable_categorical=True), pred_contribs=True
    )
    yield None
    inspection.permutation_importance(search.best_estimator_, new, truth, scoring="roc_auc")
    yield None
    booster.save_raw()
    yield None


def run(path: Path, has_peers: bool) -> None:
    booster = woodlot.HistGradientBoostingClassifier(early_stopping=False, random_state=0)
    grid = {"learning_rate": RATES, "max_leaf_nodes": LEAVES, "max_iter": ROUNDS}
    forest = woodlot.RandomForestClassifier(random_state=0)
    jobs = {"woodlot's forest": partial(_with_woodlot, path, forest, FOREST_GRID)}
    if (shap := peer("shap", has_peers)) and (skl2onnx := peer("skl2onnx", has_peers)):
        jobs["scikit-learn's forest, with shap"] = partial(_with_scikit_learn, path, shap, skl2onnx)
    jobs["woodlot's booster"] = partial(_with_woodlot, path, booster, grid)
    if xgboost := peer("xgboost", has_peers):
        jobs["XGBoost"] = partial(_with_xgboost, path, xgboost, "cpu")
        if woodlot._core.has_gpu():
            jobs["XGBoost, on the GPU"] = partial(_with_xgboost, path, xgboost, "cuda")
    print()
    print_header(["Seconds", *STEPS, "In all", "Held-out AUC"])
    for name, job in jobs.items():
        marks = [(time.perf_counter(), None), *((time.perf_counter(), own) for own in job())]
        seconds = np.diff([mark[0] for mark in marks]).tolist()
        print_row([name, *map(rounded, [*seconds, sum(seconds)]), f"{marks[2][1]:.4f}"])
