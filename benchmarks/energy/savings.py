"""Energy that the tuner saves, and what a forest costs."""

import json
from collections.abc import Iterator

from benchmarks.energy.attribution import agreement
from benchmarks.energy.bench import Bench, Finding, python
from benchmarks.energy.counter import Counter

#: The first is the one to improve on.
TILES = ("8", "16", "32")


def tune(bench: Bench) -> Iterator[Finding]:
    """The tile of a matrix product, tuned without privileges and then run afresh."""
    path, product = bench.kept / "tune.json", (bench.kernels, "product")
    flags = ["--try", f"TILE={','.join(TILES)}", "--max-slowdown", "5%", "--json", str(path)]
    flags += ["--max-rounds", "4", "--min-time", "0.5s", "--no-warm-up"]
    table = bench.run("tune", "woodlot", "tune", *flags, "--", *product, "{TILE}")
    (bench.kept / "tune-table.txt").write_text(table)
    tuning = json.loads(path.read_text())
    first, best = (tuning["outcomes"][place]["joules"] for place in (0, tuning["best"]))
    tile, saving = TILES[tuning["best"]], 1 - best["mean"] / first["mean"]
    figures = f"{first['mean']:.0f} J to {best['mean']:.0f} J, {saving:.1%} less"
    is_clear = best["mean"] + best["margin"] < first["mean"] - first["margin"]
    yield Finding(f"TILE={TILES[0]} to TILE={tile}", figures, "more than noise", is_clear)

    before = bench.record("tune-before", *product, TILES[0]).joules
    after = bench.record("tune-after", *product, tile).joules
    fresh = 1 - after / before
    figures = f"{before:.0f} J to {after:.0f} J, {fresh:.1%} less"
    yield Finding("a fresh run of each", figures, "half of that or more", fresh >= saving / 2 > 0)


def forest(bench: Bench) -> Iterator[Finding]:
    """The default forest on wide28, by `woodlot.energy.measure`."""
    with Counter() as counter:
        run = json.loads(bench.run("forest", *python("forest", bench.scratch / "wide28")))
    joules, seconds = run["joules"] / run["fits"], run["seconds"] / run["fits"]
    figures = f"{joules:.1f} J, {seconds:.3f} s, {run['watts']:.0f} W, of {run['fits']} fits"
    yield Finding("wide28, a fit", figures)
    yield agreement("measure()", run["joules"], counter.joules(run["start"], run["end"]))
