"""Each step for the default forest on wide28, beside scikit-learn's functions on that forest."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import inspection, model_selection

import woodlot
from benchmarks.generated import GENERATED
from benchmarks.markdown import print_header, print_row, rounded

from .common import EXPLAINED_ROWS, FOREST_GRID, peer, timed


def run(rows: int, has_peers: bool) -> None:
    table, labels, first_test = GENERATED["wide28"](False)
    table = np.ascontiguousarray(table, np.float32)
    x, y = table[:first_test][:rows], labels[:first_test][:rows]
    new, truth = table[first_test:][: len(x) // 5], labels[first_test:][: len(x) // 5]

    def forest(**parameters: Any) -> Any:
        return woodlot.RandomForestClassifier(random_state=0, **parameters)

    def show(name: str, work: Callable[[Any], object], theirs: Any = None) -> None:
        """`work` gets woodlot's module, or scikit-learn's. A short one is timed again, warm."""
        seconds = timed(work, woodlot)[1]
        seconds = timed(work, woodlot)[1] if seconds < 10 else seconds
        other = rounded(timed(work, theirs)[1]) if has_peers and theirs else ""
        print_row([name, rounded(seconds), other])

    model = forest().fit(x, y)
    print(f"{len(x):,} training rows and {len(new):,} others, on {model.device_}\n")
    print_header(["Step", "woodlot, s", "scikit-learn's function, s"])
    show("`fit`", lambda _: forest().fit(x, y))
    show("`fit` with `oob_score`", lambda _: forest(oob_score=True).fit(x, y))
    show("`feature_importances_`", lambda _: model.feature_importances_)
    forest().fit(x[:99], y[:99]).set_params(device=model.device_).apply(new)
    print_row(["`apply`, the first for a model", rounded(timed(model.apply, new)[1]), ""])
    show("`apply`, again", lambda _: model.apply(new))
    show("`oob_permutation_importance`", lambda own: own.oob_permutation_importance(model, x, y))
    show(
        "`permutation_importance`",
        lambda own: own.permutation_importance(model, new, truth),
        inspection,
    )
    show("`cross_val_score`", lambda own: own.cross_val_score(forest(), x, y), model_selection)
    show(
        "`GridSearchCV`",
        lambda own: own.GridSearchCV(forest(), FOREST_GRID).fit(x, y),
        model_selection,
    )
    few = new[:EXPLAINED_ROWS]
    show(f"SHAP values of {len(few):,} rows", lambda own: own.TreeExplainer(model).shap_values(few))
    show(
        "The same, against 100 background rows",
        lambda own: own.TreeExplainer(model, x[:100]).shap_values(few),
    )
    show(
        "Interactions of 10 rows",
        lambda own: own.TreeExplainer(model).shap_interaction_values(few[:10]),
    )
    if xgboost := peer("xgboost", has_peers):
        _beside_xgboost(xgboost, model.device_, (x, y), new[: 10 * EXPLAINED_ROWS])


def _beside_xgboost(xgboost: Any, device: str, data: tuple[Any, Any], new: Any) -> None:
    """Both explain 100 trees of depth 10."""
    size: dict[str, Any] = {"max_depth": 10, "learning_rate": 0.1, "device": device}
    ours = woodlot.HistGradientBoostingClassifier(
        min_samples_leaf=1, max_leaf_nodes=None, early_stopping=False, **size
    ).fit(*data)
    theirs = xgboost.XGBClassifier(min_child_weight=0, **size).fit(*data)
    booster = theirs.get_booster()
    works: tuple[Callable[[Any], object], ...] = (
        lambda rows: woodlot.TreeExplainer(ours).shap_values(rows),
        lambda rows: booster.predict(xgboost.DMatrix(rows), pred_contribs=True),
    )
    nodes = ours._model.nodes, sum(own.count("\n") for own in booster.get_dump())
    print(f"\nSHAP values of {len(new):,} rows, for a booster of depth 10\n")
    print_header(["Library", "Nodes", "Seconds"])
    for name, work, count in zip(("woodlot", "XGBoost"), works, nodes, strict=True):
        work(new[:10])
        print_row([name, f"{count:,}", rounded(timed(work, new)[1])])
