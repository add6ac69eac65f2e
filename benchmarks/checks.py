"""Whether the models that were timed are the right ones."""

from collections.abc import Iterator

from .cases import CPU, GPU, LIGHTGBM, SKLEARN, XGBOOST
from .results import Result, Run

#: How far our score may lie from scikit-learn's. Seeds alone move one tree's, or a small run's.
FOREST_TOLERANCE = 0.002
TREE_TOLERANCE = 0.02
QUICK_TOLERANCE = 0.06
#: These have few rows.
LOOSER = {
    "fashion": 0.006,
    "wide28-10k": 0.01,
    "wide28-20k": 0.01,
    "classes-10": 0.01,
    "classes-100": 0.01,
    "classes-1000": 0.01,
    "wide-int8": 0.04,
}


def verdicts(result: Result, run: Run) -> Iterator[tuple[bool, str]]:
    """Compare `result` with woodlot's of its workload and model. Yield what holds, and in words."""
    if result.failure:
        yield False, result.failure
    if result.score is None:
        return
    gpu, cpu = (run.results.get(result.case._replace(contender=name)) for name in (GPU, CPU))

    if result.contender == CPU and gpu and gpu.fingerprint:
        same = result.fingerprint == gpu.fingerprint
        yield same, "same model" if same else "model differs from the GPU's"
        same = result.prediction_digest == gpu.prediction_digest
        yield same, "same bits" if same else "predictions differ from the GPU's"

    scores = [ours.score for ours in (gpu, cpu) if ours and ours.score is not None]
    if result.contender in (XGBOOST, LIGHTGBM) and scores:
        yield True, f"ours {scores[0] - result.score:+.4f}"
    if result.contender == SKLEARN and scores:
        usual = TREE_TOLERANCE if result.trees == 1 else FOREST_TOLERANCE
        tolerance = QUICK_TOLERANCE if run.quick else max(usual, LOOSER.get(result.workload, 0))
        gap = scores[0] - result.score
        near = abs(gap) <= tolerance
        yield near, f"ours {gap:+.4f}" + ("" if near else f", past {tolerance}")
