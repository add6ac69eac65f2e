"""Whether the tracer sees every launch, and what it costs."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.energy.bench import Bench, Finding, python

STEPS = 200
LAUNCHES = 1000
#: In the order in which kernels.cu prints them.
LOOPS = (
    "back to back",
    "20,000 a second, host busy",
    "20,000 a second, GPU busy",
    "back to back, in a range",
    "host busy, in a range",
)


def cupy(bench: Bench) -> Iterator[Finding]:
    """CuPy's launches, one by one and in a graph that is replayed."""
    run = bench.record("cupy", *python("graphs", LAUNCHES))
    for name in ("launched", "replayed"):
        yield Finding(
            f"kernels {name}", str(run.calls(name)), str(LAUNCHES), run.calls(name) == LAUNCHES
        )


def torch(bench: Bench) -> Iterator[Finding]:
    """A training loop under woodlot, under torch.profiler, and under both."""
    train, trace = python("train", STEPS), bench.scratch / "profiler.json"
    # This run has the card to itself, so that its joules are its own. Those of the others are not.
    ours = bench.record("torch", *train)
    with ThreadPoolExecutor() as pool:
        theirs = pool.submit(bench.run, "torch-profiler", *train, trace)
        both = pool.submit(bench.record, "torch-both", *train, bench.scratch / "both.json")

    theirs.result()
    events = json.loads(trace.read_text())["traceEvents"]
    right = sum(event.get("cat") == "kernel" for event in events)
    calls = sum(row["calls"] for row in ours.kernels())
    yield Finding("launches", f"{calls}; torch.profiler {right}", "equal", 0 < calls == right)
    ranges = {row["name"]: row["calls"] for row in ours.report["ranges"]}
    counts = [ranges.get(name, 0) for name in ("forward", "backward", "update")]
    yield Finding("calls of three NVTX ranges", str(counts), str(STEPS), counts == [STEPS] * 3)

    notes = [note["kind"] for note in ours.report["notes"]]
    others = "some" if "other_users" in notes else "none"
    yield Finding("other users of the card", others, "none", others == "none")

    run = both.result()
    reasons = [note["text"] for note in run.report["notes"] if "torch.profiler" in note["text"]]
    figures = f"{run.joules:.0f} J, {'with' if reasons else 'without'} the reason"
    yield Finding("under torch.profiler too", figures, "a total and the reason", bool(reasons))


def overhead(bench: Bench) -> Iterator[Finding]:
    """The microseconds of a launch in each loop, with and without tracing."""
    plain, traced = [], []
    for _ in range(3):
        plain.append(bench.run("untraced", bench.kernels, "launches").split())
        run = bench.record("overhead", bench.kernels, "launches")
        if not run.calls("nothing"):
            raise RuntimeError("the launches were not traced")
        traced.append(run.output.split())
    for loop, what in enumerate(LOOPS):
        before, after = (median(float(times[loop]) for times in runs) for runs in (plain, traced))
        figures = f"{before:.2f} to {after:.2f} us"
        if what.startswith("back to back"):
            yield Finding(
                what, f"{figures}, {after - before:+.2f} us", "1.5 us", after - before <= 1.5
            )
        else:
            yield Finding(
                what, f"{figures}, {after / before - 1:+.1%}", "3%", after <= 1.03 * before
            )
