"""Whether `--replay` gives each kernel of a loop the right joules, and leaves the results alone."""

import time
from collections.abc import Iterator

from benchmarks.energy.attribution import KERNELS, watts_alone
from benchmarks.energy.bench import Bench, Finding, Recording, python

#: Those of hazards.cu that can be repeated, and those that cannot.
REPEATABLE = ("stir", "append", "add_up", "roll", "follow", "in_turns")
UNREPEATABLE = ("count_on_host", "print", "await_post")
#: The mebibytes of a nearly full card that are free.
FREE = 1024
STEPS = 150
#: What the loop's report points to: its transposes and its casts.
CHANGE = ("--sequence-first", "--no-casts")


def _gap(run: Recording) -> Finding:
    gap = run.split["gap"]
    return Finding("parts against their group", f"{gap:+.1%}", "10%", abs(gap) <= 0.1)


def _same(what: str, plain: str, run: Recording) -> Finding:
    same = plain == run.output and not run.saved["run"]["gaps"]
    return Finding(what, "the same" if same else f"{plain!r}, {run.output!r}", "the same", same)


def truth(bench: Bench) -> Iterator[Finding]:
    """The watts of a steady loop's kernels, against their watts in long bursts."""
    run = bench.record("truth", bench.kernels, "steady", 4, replay=True)
    yield _gap(run)
    for name, alone in zip(KERNELS, watts_alone(bench), strict=True):
        row = run.kernel(name)
        if not row["joules"]:
            yield Finding(name, row.get("not_replayed", "in a group"), "10%", False)
            continue
        error = row["watts"] / alone - 1
        figures = f"{row['watts']:.0f} W against {alone:.0f} W, {error:+.1%}"
        yield Finding(name, figures, "10%", abs(error) <= 0.1)


def results(bench: Bench) -> Iterator[Finding]:
    """Kernels that work in place, use atomics, draw numbers or wait, on a nearly full card."""
    command = bench.built("hazards"), 6000, FREE
    run = bench.record("hazards", *command, replay=True)
    yield _same("results", bench.run("hazards-plain", *command), run)
    for name in REPEATABLE + UNREPEATABLE:
        reason, wanted = run.refusal(name), name in REPEATABLE
        target = "repeated" if wanted else "refused"
        yield Finding(name, reason or "repeated", target, wanted == (reason is None))


def weights(bench: Bench) -> Iterator[Finding]:
    """A transformer's weights, with dropout, in mapped memory, on a nearly full card."""
    settings = "PYTORCH_ALLOC_CONF=expandable_segments:True", "CUBLAS_WORKSPACE_CONFIG=:4096:8"
    command = "env", *settings, *python("transformer", 100, "--exact", "--leave", 2 * FREE)
    run = bench.record("weights", *command, replay=True)
    yield _same("weights", bench.run("weights-plain", *command), run)
    count = sum(row.get("replayed", False) for row in run.kernels())
    yield Finding("kernels replayed", str(count), "some", count > 0)


def loop(bench: Bench) -> Iterator[Finding]:
    """A transformer's training loop, and the saving from the change that its report points to."""
    start = time.monotonic()
    plain = bench.record("loop-plain", *python("transformer", STEPS))
    middle = time.monotonic()
    run = bench.record("loop", *python("transformer", STEPS), replay=True)
    longer = time.monotonic() - middle - (middle - start)
    kernels, share = run.split["kernels"], run.split["time_share"]
    yield Finding("kernels replayed", str(kernels), "10", kernels >= 10)
    yield Finding("their part of the group's time", f"{share:.1%}", "80%", share >= 0.8)
    yield _gap(run)
    yield Finding("longer than without replay", f"{longer:.0f} s", "60 s", longer <= 60)
    old, new = plain.step_joules, run.step_joules
    figures = f"{new:.1f} J against {old:.1f} J, {new / old - 1:+.1%}"
    yield Finding("a step, with and without replay", figures, "5%", abs(new / old - 1) <= 0.05)

    after = bench.record("loop-after", *python("transformer", STEPS, *CHANGE))
    paths = [bench.kept / f"{name}.json" for name in ("loop", "loop-after")]
    comparison = bench.run("compare", "woodlot", "energy", "--compare", *paths)
    (bench.kept / "loop-compared.txt").write_text(comparison)
    changed = after.step_joules
    figures = f"{new:.1f} J to {changed:.1f} J, {changed / new - 1:+.1%}"
    yield Finding("a step, after the change", figures, "less", changed < new)
