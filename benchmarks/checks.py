"""Whether the models that were timed are the right ones."""

from .results import CPU, GPU, SKLEARN, Result

#: How far our score may lie from scikit-learn's. Seeds alone move one tree's, or a small run's.
FOREST_TOLERANCE = 0.002
TREE_TOLERANCE = 0.02
QUICK_TOLERANCE = 0.06
#: These have few test rows.
LOOSER = {"fashion": 0.006, "classes-1000": 0.01, "wide-int8": 0.04}


def check(result: Result, earlier: list[Result], quick: bool) -> None:
    """Compare `result` with the earlier ones of its workload and model, and note the verdicts."""
    case = {
        other.contender: other
        for other in [*earlier, result]
        if (other.workload, other.model) == (result.workload, result.model)
        and other.prediction_digest
    }

    def expect(holds: bool, passed: str, failed: str) -> None:
        (result.passed if holds else result.failed).append(passed if holds else failed)

    if result.contender == CPU and {CPU, GPU} <= case.keys():
        gpu = case[GPU]
        expect(result.fingerprint == gpu.fingerprint, "same model", "model differs from the GPU's")
        same_bits = result.prediction_digest == gpu.prediction_digest
        expect(same_bits, "same bits", "predictions differ from the GPU's")

    ours = case.get(GPU) or case.get(CPU)
    if result.contender == SKLEARN and ours and ours.score is not None and result.score is not None:
        full_size = TREE_TOLERANCE if result.model == "tree" else FOREST_TOLERANCE
        tolerance = QUICK_TOLERANCE if quick else max(full_size, LOOSER.get(result.workload, 0))
        gap = ours.score - result.score
        expect(abs(gap) <= tolerance, f"ours {gap:+.4f}", f"ours {gap:+.4f}, past {tolerance}")
