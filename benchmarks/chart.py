"""The forests' seconds as a bar chart in SVG."""

from .cases import CPU, CUML, GPU, SKLEARN, USUAL, Case
from .markdown import rounded
from .results import Run

# With no background and only middle tones, one drawing suits light and dark pages.
GREY, GREEN = "#7b838c", "#2a9148"
BARS = {GPU: "woodlot, GPU", CPU: "woodlot, CPU", CUML: "cuML", SKLEARN: "scikit-learn"}
WIDTH, LEFT, LONGEST, LINE = 600, 112, 424, 20


def forests_svg(run: Run) -> str:
    """A group of bars for each usual workload, all on one linear scale."""
    cases = [Case(workload, "forest", contender) for workload in USUAL for contender in BARS]
    seconds = {case: (case in run.results and run.results[case].seconds) or 0.0 for case in cases}
    if lacking := ["/".join(case) for case in cases if not seconds[case]]:
        raise ValueError(f"the chart also needs {', '.join(lacking)}")
    title = f"Seconds to fit {run.results[cases[0]].trees} unpruned trees"
    shapes, y = [f'<text y="16" font-size="16" font-weight="600">{title}</text>'], 16
    for case in cases:
        if case.contender == GPU:
            rows, features = run.results[case].shape
            y += LINE + 12
            name = f'<tspan font-weight="600">{case.workload}</tspan>'
            shapes.append(f'<text y="{y}">{name}: {rows:,} rows, {features} features</text>')
        y += LINE
        length = LONGEST * seconds[case] / max(seconds.values())
        ours = f' fill="{GREEN}"' if case.contender in (GPU, CPU) else ""
        bold = ' font-weight="700"' if case.contender == GPU else ""
        shapes += [
            f"<g{ours}{bold}>",
            f' <text x="{LEFT - 8}" y="{y}" text-anchor="end">{BARS[case.contender]}</text>',
            f' <rect x="{LEFT}" y="{y - 12}" width="{length:.2f}" height="14"/>',
            f' <text x="{LEFT + length + 6:.0f}" y="{y}">{rounded(seconds[case])}</text>',
            "</g>",
        ]
    size = f'width="{WIDTH}" height="{y + 8}" viewBox="0 0 {WIDTH} {y + 8}"'
    style = f'font-family="system-ui, sans-serif" font-size="13" fill="{GREY}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {style}>'
    return "\n".join([start, f"<title>{title}</title>", *shapes, "</svg>\n"])
