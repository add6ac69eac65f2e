"""Time by size as an SVG plot, with a panel for each program."""

from collections.abc import Sequence
from io import StringIO
from pathlib import Path
from statistics import median

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator

from benchmarks.results import write_text

from .programs import LANGUAGES, Program
from .results import Host

# The lines often coincide, so each has a marker that shows through the others.
STYLES = {"python": "C0o-", "rust": "C1x-", "cuda": "C2+--"}


def write_svg(path: Path, programs: Sequence[Program], hosts: list[Host]) -> None:
    """Replace `path` in one step."""
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    for program, axes in zip(programs, figure.subplots(2, 2).flat, strict=True):
        for host in hosts:
            points = [point for point in host.points if point.seconds]
            if host.program == program.name and points:
                sizes = [point.size for point in points]
                times = [1e6 * median(point.seconds) for point in points]
                name = LANGUAGES[host.language][0]
                axes.plot(sizes, times, STYLES[host.language], label=name, fillstyle="none")
                axes.legend()
        axes.set(title=program.name, xlabel=program.unit, ylabel="µs a pass")
        axes.set(xscale="log", yscale="log")
        axes.minorticks_off()
        axes.set_xticks(program.sizes, map(EngFormatter(sep="").format_eng, program.sizes))
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:,g}")
        axes.grid(alpha=0.3)
    svg = StringIO()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg")
    write_text(path, svg.getvalue())
