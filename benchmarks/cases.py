"""The cases that can be measured, and the patterns that choose among them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

GPU = "woodlot-gpu"
CPU = "woodlot-cpu"
AUTO = "woodlot-auto"
CUML = "cuml"
SKLEARN = "scikit-learn"
XGBOOST = "xgboost"
LIGHTGBM = "lightgbm"
#: In the order in which they run, which puts a result after those that it is checked against.
CONTENDERS = (GPU, CPU, AUTO, CUML, XGBOOST, LIGHTGBM, SKLEARN)

BOOSTED = ("wide28", "covertype", "classes-10", "wide28-20k")
USUAL = ("wide28", "covertype", "flights")
#: The peers would take hours for these, or hundreds of gigabytes.
OUTSIZE = ("wide28-10m", "classes-1000", "wide-int8")
WORKLOADS = (
    *USUAL,
    "fashion",
    "wide28-10k",
    "wide28-20k",
    "wide28-values",
    "classes-10",
    "classes-100",
    "iris",
    *OUTSIZE,
)


@dataclass(frozen=True)
class Model:
    """An estimator, and how its fit differs from the default."""

    family: str
    contenders: tuple[str, ...]
    parameters: dict[str, Any] = field(default_factory=dict)
    weighted: bool = False
    #: The share of the cells that become NaN.
    missing: float = 0.0
    #: For a booster, its rounds.
    trees: int = 100


OURS = (GPU, CPU, AUTO)
LIMITED = {f"forest-in-{mebibytes}-mib": mebibytes for mebibytes in (600, 1024, 2048)}
HISTOGRAMS = "HistGradientBoosting"
_BOOSTERS = (*OURS, XGBOOST, LIGHTGBM, SKLEARN)
MODELS = {
    "tree": Model("DecisionTree", (*OURS, CUML, SKLEARN), trees=1),
    "forest": Model("RandomForest", (*OURS, CUML, SKLEARN)),
    "extra-trees": Model("ExtraTrees", (*OURS, SKLEARN)),
    "forest-skip-constant": Model("RandomForest", OURS, {"skip_constant_features": True}),
    "forest-depth-16": Model("RandomForest", (*OURS, CUML, SKLEARN), {"max_depth": 16}),
    "forest-depth-6": Model("RandomForest", (*OURS, CUML, SKLEARN), {"max_depth": 6}),
    "forest-1000-leaves": Model("RandomForest", (*OURS, SKLEARN), {"max_leaf_nodes": 1000}),
    "forest-pruned": Model("RandomForest", (*OURS, SKLEARN), {"ccp_alpha": 1e-6}),
    **{
        name: Model("RandomForest", (GPU,), {"memory_limit": mebibytes << 20})
        for name, mebibytes in LIMITED.items()
    },
    "forest-entropy": Model("RandomForest", (*OURS, SKLEARN), {"criterion": "entropy"}),
    "forest-nan": Model("RandomForest", (*OURS, SKLEARN), missing=0.1),
    "forest-weights": Model("RandomForest", (*OURS, SKLEARN), weighted=True),
    # A forest's weights only steer its bootstrap. A tree's enter every sum.
    "tree-weights": Model("DecisionTree", (*OURS, SKLEARN), weighted=True, trees=1),
    "forest-one-thread": Model("RandomForest", (CPU,), {"n_jobs": 1}, trees=8),
    "boosting": Model(HISTOGRAMS, _BOOSTERS, {"max_leaf_nodes": 31}),
    "boosting-depth-6": Model(
        HISTOGRAMS, _BOOSTERS, {"max_leaf_nodes": None, "max_depth": 6}, trees=1000
    ),
    "exact-boosting": Model("GradientBoosting", (*OURS, SKLEARN)),
}


class Case(NamedTuple):
    """One row of the report."""

    workload: str
    model: str
    contender: str

    def takes_one_core(self) -> bool:
        alone = self.contender == SKLEARN and MODELS[self.model].family == "DecisionTree"
        return alone or self.model == "forest-one-thread"


_NAMES = (WORKLOADS, tuple(MODELS), CONTENDERS)
_THREE, _FOUR = ",".join(USUAL), f"{GPU},{CPU},{CUML},{SKLEARN}"

#: The cases whose figures are in the docs.
STANDARD = (
    f"{_THREE}/tree,forest/{_FOUR}",
    f"{_THREE}/forest-depth-16/{GPU},{CUML}",
    f"{_THREE}/forest-nan,forest-weights,tree-weights/{GPU}",
    f"wide28,covertype/forest-entropy/{GPU}",
    f"wide28/forest-depth-6,forest-1000-leaves,forest-pruned,{','.join(LIMITED)}/{GPU}",
    f"wide28-values,classes-10/forest/{GPU}",
    f"wide28/extra-trees/{GPU}",
    f"{_THREE}/forest-one-thread/{CPU}",
    f"covertype/extra-trees,forest-skip-constant/{GPU},{CPU},{SKLEARN}",
    f"fashion,wide28-10k/forest/{_FOUR}",
    f"classes-100/forest/{GPU},{CUML}",
    f"iris/forest/{AUTO},{SKLEARN}",
    f"{','.join(OUTSIZE)}/forest/{GPU}",
    f"{','.join(BOOSTED)}/boosting/{GPU},{CPU},{XGBOOST},{LIGHTGBM}",
    f"wide28/boosting-depth-6/{GPU},{XGBOOST}",
    f"wide28-10m/boosting/{GPU},{XGBOOST}",
    f"wide28/exact-boosting/{GPU}",
)


def matching(pattern: str) -> set[Case]:
    """The cases of WORKLOADS/MODELS/CONTENDERS. `all`, or no part, keeps to the standard cases."""
    parts = pattern.split("/")
    if len(parts) > len(_NAMES):
        raise ValueError(f"{pattern} has more parts than WORKLOADS/MODELS/CONTENDERS")
    parts += ["all"] * (len(_NAMES) - len(parts))
    lists = []
    for part, known in zip(parts, _NAMES, strict=True):
        lists.append(list(known) if part == "all" else part.split(","))
        if unknown := set(lists[-1]) - set(known):
            raise ValueError(f"{pattern}: '{min(unknown)}' is none of {', '.join(known)}")
    cases = {Case(*names) for names in product(*lists) if names[2] in MODELS[names[1]].contenders}
    if "all" in parts:
        cases &= set().union(*map(matching, STANDARD))
    if not cases:
        raise ValueError(f"{pattern} matches no case; --list shows the standard ones")
    return cases


def in_order(cases: Iterable[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: [*map(tuple.index, _NAMES, case)])
