"""Results as Markdown tables."""

from collections.abc import Iterable
from statistics import median

from .results import CPU, GPU, Result

COLUMNS = (
    "Workload",
    "Model",
    "Contender",
    "Fit s",
    "Score",
    "Host MiB",
    "GPU MiB",
    "B/node memory",
    "B/node disk",
    "Batch ms",
    "One row ms",
    "Checks",
)
DETAIL_COLUMNS = (*COLUMNS[:3], "First ever +s", "Later process +s", "Phases ms")
SCALING_COLUMNS = ("wide28-10m over wide28", "Contender", "Time", "Host memory", "GPU memory")

#: The most that ten times the rows may multiply each by. The work grows 12 to 15 times.
TIME_TARGET, MEMORY_TARGET = 20, 11


def print_header(columns: tuple[str, ...] = COLUMNS) -> None:
    print_row(columns)
    print("|" + "---|" * len(columns), flush=True)


def print_result(result: Result) -> None:
    print_row(
        [
            result.workload,
            result.model,
            result.contender,
            rounded_median(result.warm_fit_seconds, 1),
            "" if result.score is None else f"{result.score:.4f}",
            _ratio(result.host_bytes, 2**20),
            _ratio(result.device_bytes, 2**20),
            _ratio(result.memory_bytes, result.nodes),
            _ratio(result.disk_bytes, result.nodes),
            rounded_median(result.batch_seconds, 1e3),
            rounded_median(result.one_row_seconds, 1e3),
            "; ".join([*result.passed, *(f"FAILED: {reason}" for reason in result.failed)]),
        ]
    )


def print_details(results: list[Result]) -> None:
    """Print woodlot's own start-up costs, over the warm time, and its split by phase."""
    ours = [each for each in results if each.contender in (GPU, CPU) and each.warm_fit_seconds]
    if not ours:
        return
    print()
    print_header(DETAIL_COLUMNS)
    for result in ours:
        warm = median(result.warm_fit_seconds)
        cold, later = result.cold_fit_seconds, result.first_fit_seconds
        start_up = [f"{cold - warm:.2f}", f"{later - warm:.2f}"] if cold and later else ["", ""]
        phases = (f"{name} {rounded(1e3 * time)}" for name, time in result.phase_seconds.items())
        print_row([result.workload, result.model, result.contender, *start_up, ", ".join(phases)])


def print_scaling(results: list[Result]) -> None:
    """Print what ten times the rows cost, beside the targets."""
    timed = [each for each in results if each.warm_fit_seconds]
    small = {(each.model, each.contender): each for each in timed if each.workload == "wide28"}
    large = [each for each in timed if each.workload == "wide28-10m"]
    if large:
        print()
        print_header(SCALING_COLUMNS)
    for result in large:
        if base := small.get((result.model, result.contender)):
            growths = [
                _growth(
                    median(result.warm_fit_seconds), median(base.warm_fit_seconds), TIME_TARGET
                ),
                _growth(result.host_bytes, base.host_bytes, MEMORY_TARGET),
                _growth(result.device_bytes, base.device_bytes, MEMORY_TARGET),
            ]
            print_row([result.model, result.contender, *growths])


def _growth(large: float | None, small: float | None, target: int) -> str:
    if not large or not small:
        return ""
    return f"{large / small:.1f}x ({'within' if large <= target * small else 'OVER'} {target}x)"


def print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cell.replace("|", "/") for cell in cells), "|", flush=True)


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def rounded_median(values: list[float], scale: float) -> str:
    return rounded(scale * median(values)) if values else ""


def _ratio(amount: int | None, unit: int | None) -> str:
    return rounded(amount / unit) if amount is not None and unit else ""
