"""Whether the joules are right, in total and for each kernel."""

from collections.abc import Iterator
from statistics import fmean

from benchmarks.energy.bench import Bench, Finding, Recording
from benchmarks.energy.counter import Counter

#: In the order in which kernels.cu numbers them.
KERNELS = ("multiply_add", "copy_words", "mix_shared", "spin")
RUNS = 10
#: The seconds that a kernel runs before its power is taken to be steady.
SETTLING = 0.4


def agreement(what: str, found: float, counted: float) -> Finding:
    """Compare woodlot's joules with the counter's."""
    error = found / counted - 1
    figures = f"{found:.1f} J against {counted:.1f} J, {error:+.2%}"
    return Finding(what, figures, "2%", abs(error) <= 0.02)


def total(bench: Bench) -> Iterator[Finding]:
    """The total against the counter, and the calls against the program's own count."""
    program = bench.kernels
    with Counter() as counter:
        run = bench.record("total", program, "bursts", 99, 3)
    span = run.saved["run"]["ranks"][0]["span"]
    yield agreement("total", run.joules, counter.joules(span["start"] / 1e9, span["end"] / 1e9))
    calls, launched = sum(map(run.calls, KERNELS)), int(run.output)
    yield Finding("launches, built by nvcc", f"{calls} of {launched}", "equal", calls == launched)
    notes = [note["kind"] for note in run.report["notes"]]
    yield Finding("notes", ", ".join(notes) or "none", "none", not notes)


def steady(bench: Bench) -> Iterator[Finding]:
    """Kernels whose shares never vary cannot be told apart, and the report must say so."""
    rows = bench.record("steady", bench.kernels, "steady", 4).report["rows"]
    groups = [{member["name"] for member in row.get("members", [])} for row in rows]
    most = max((len(group.intersection(KERNELS)) for group in groups), default=0)
    yield Finding("kernels in one group", str(most), str(len(KERNELS)), most == len(KERNELS))


def watts_alone(bench: Bench) -> list[float]:
    """Return each kernel's watts, by the counter and with no tracing."""
    program = bench.kernels
    with Counter() as counter:
        outputs = [
            bench.run("alone", program, "alone", kernel, 2) for kernel in range(len(KERNELS))
        ]
    spans = [map(float, output.split()) for output in outputs]
    return [counter.watts(start + SETTLING, end) for start, end in spans]


def _judge(name: str, alone: float, runs: list[Recording]) -> Iterator[Finding]:
    rows = [run.kernel(name) for run in runs]
    share = fmean(alone * row["seconds"] / run.joules for row, run in zip(rows, runs, strict=True))
    # A member of a group has no joules of its own.
    rows = [row for row in rows if row["joules"]]
    errors = [row["watts"] / alone - 1 for row in rows]
    joules = [row["joules"] for row in rows]
    reaches = [
        max(j["high"] - j["value"], j["value"] - j["low"]) / (j["value"] or 1) for j in joules
    ]
    covers = sum(
        row["joules"]["low"] <= alone * row["seconds"] <= row["joules"]["high"] for row in rows
    )

    def finding(what: str, found: str, target: str, met: bool) -> Finding:
        if share < 0.1:
            return Finding(f"{name}: {what}", found)
        return Finding(f"{name}: {what}", found, target, met)

    yield Finding(f"{name}: energy", f"{share:.0%} of the total")
    yield finding("told apart", f"in {len(rows)} runs", str(len(runs)), len(rows) == len(runs))
    if rows:
        figures = f"{min(errors):+.1%} to {max(errors):+.1%}, mean {fmean(errors):+.1%}"
        yield finding("error", figures, "5%", max(map(abs, errors)) <= 0.05)
        figures = f"{min(reaches):.1%} to {max(reaches):.1%} either way"
        yield finding("interval", figures, "10%", max(reaches) <= 0.1)
        yield finding("covered", f"in {covers} of {len(runs)} runs", "8", covers >= 8)


def bursts(bench: Bench) -> Iterator[Finding]:
    """Each kernel's watts in random bursts, against its watts alone."""
    # A warm card leaks more, so the kernels run alone halfway through.
    runs = []
    for seed in range(RUNS):
        if seed == RUNS // 2:
            alone = watts_alone(bench)
            for name, watts in zip(KERNELS, alone, strict=True):
                yield Finding(f"{name}: alone", f"{watts:.1f} W")
        runs.append(bench.record(f"bursts-{seed}", bench.kernels, "bursts", seed, 8))
    throttled = sum(gpu["throttled_seconds"] for run in runs for gpu in run.report["gpus"])
    yield Finding("throttled", f"{throttled:.2f} s", "0", throttled == 0)
    for name, watts in zip(KERNELS, alone, strict=True):
        yield from _judge(name, watts, runs)
