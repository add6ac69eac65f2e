"""The figures that woodlot aims for on an H100 with 16 cores, beside those of a run."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from .cases import AUTO, BOOSTED, CPU, CUML, GPU, LIGHTGBM, SKLEARN, USUAL, XGBOOST, Case
from .results import Result, Run

MOST_SECONDS = {"forest": (0.13, 0.20, 0.40), "tree": (0.04, 0.025, 0.025)}
OTHER_MOST_SECONDS = {
    Case("wide28", "forest-depth-6", GPU): 0.05,
    Case("wide28", "forest-1000-leaves", GPU): 0.13,
    Case("wide28", "forest-pruned", GPU): 0.4,
    Case("wide28-values", "forest", GPU): 0.55,
    Case("wide28", "exact-boosting", GPU): 1,
}
#: Each is a case, a peer, and how many times as fast as the peer it should be.
LEAST_SPEEDUPS = [
    (Case("wide28", "forest", GPU), CUML, 60),
    (Case("wide28", "tree", GPU), SKLEARN, 2000),
    (Case("fashion", "forest", GPU), CUML, 10),
    *((Case(workload, "forest-depth-16", GPU), CUML, 10) for workload in USUAL),
    (Case("wide28-10k", "forest", GPU), CUML, 1),
    (Case("classes-100", "forest", GPU), CUML, 1),
    *((Case(workload, "forest", CPU), SKLEARN, 8) for workload in USUAL),
    (Case("iris", "forest", AUTO), SKLEARN, 1),
    *((Case(own, "boosting", GPU), XGBOOST, 8 if own in USUAL else 4) for own in BOOSTED),
    (Case("wide28", "boosting-depth-6", GPU), XGBOOST, 6),
    *((Case(own, "boosting", CPU), LIGHTGBM, 1.5) for own in BOOSTED),
]
#: These may cost twice the model that starts their name.
VARIANTS = ("forest-weights", "tree-weights", "forest-nan", "forest-entropy")
#: The most that ten times the rows may multiply each by. The work grows 12 to 15 times.
MOST_GROWTHS = {"seconds": 13, "host_bytes": 11, "device_bytes": 11}


class Target(NamedTuple):
    case: Case
    what: str
    found: float | None
    least: float | None = None
    most: float | None = None


def on_one_thread(few: Result, trees: int | None) -> float | None:
    """What `trees` trees would take, from a fit of a few. The table is ranked only once."""
    if not (few.seconds and few.trees and trees and few.phase_seconds):
        return None
    return few.seconds + few.phase_seconds["grow"] * (trees / few.trees - 1)


def _with_import(result: Result) -> float | None:
    totals = [sum(parts) for parts in zip(result.import_seconds, result.fit_seconds, strict=False)]
    return median(totals) if totals else None


def _ratio(over: float | None, under: float | None) -> float | None:
    return over / under if over and under else None


def targets(run: Run) -> Iterator[Target]:
    """Yield every target. Nothing is found for one whose cases the run lacks."""

    def get(workload: str, model: str, contender: str) -> Result:
        case = Case(workload, model, contender)
        return run.results.get(case) or Result(*case)

    for model, limits in MOST_SECONDS.items():
        for workload, most in zip(USUAL, limits, strict=True):
            ours = get(workload, model, GPU)
            yield Target(ours.case, "seconds", ours.seconds, most=most)
    for case, most in OTHER_MOST_SECONDS.items():
        yield Target(case, "seconds", get(*case).seconds, most=most)
    for case, peer, least in LEAST_SPEEDUPS:
        speedup = _ratio(get(case.workload, case.model, peer).seconds, get(*case).seconds)
        yield Target(case, f"speed over {peer}'s", speedup, least)

    ours, theirs = get("iris", "forest", AUTO), get("iris", "forest", SKLEARN)
    speedup = _ratio(_with_import(theirs), _with_import(ours))
    yield Target(ours.case, "the same, with the import", speedup)
    ours, theirs = get("wide28", "forest", GPU), get("wide28", "forest", CUML)
    yield Target(ours.case, f"{CUML}'s joules over ours", _ratio(theirs.joules, ours.joules), 30)

    ours, theirs = (get("wide28", "boosting-depth-6", own) for own in (GPU, XGBOOST))
    batches = (median(own.batch_seconds or [0]) for own in (theirs, ours))
    yield Target(ours.case, f"speed of a batch over {XGBOOST}'s", _ratio(*batches), 1)
    large, small = get("wide28-10m", "boosting", GPU), get("wide28", "boosting", GPU)
    yield Target(large.case, "seconds over wide28's", _ratio(large.seconds, small.seconds), most=11)

    for workload in USUAL:
        many, few = get(workload, "forest", CPU), get(workload, "forest-one-thread", CPU)
        speedup = _ratio(on_one_thread(few, many.trees), many.seconds)
        what = f"speed over one thread's, scaled from {few.trees} trees"
        yield Target(many.case, what, speedup, 10)
    for contender in (GPU, CPU):
        for model in VARIANTS:
            plain = model.partition("-")[0]
            for workload in USUAL:
                ours = get(workload, model, contender)
                cost = _ratio(ours.seconds, get(workload, plain, contender).seconds)
                yield Target(ours.case, f"time over the plain {plain}'s", cost, most=2)
        large, small = get("wide28-10m", "forest", contender), get("wide28", "forest", contender)
        for figure, most in MOST_GROWTHS.items():
            growth = _ratio(getattr(large, figure), getattr(small, figure))
            yield Target(large.case, f"{figure.replace('_', ' ')} over wide28's", growth, most=most)
