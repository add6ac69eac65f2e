"""Tables in Markdown, and the numbers in them."""

from collections.abc import Iterable, Sequence
from statistics import median


def print_header(columns: Sequence[str]) -> None:
    print_row(columns)
    print("|" + "---|" * len(columns), flush=True)


def print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cell.replace("|", "/") for cell in cells), "|", flush=True)


def rounded(value: float) -> str:
    """Three digits, or all before the point."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def rounded_median(values: list[float], scale: float) -> str:
    return rounded(scale * median(values)) if values else ""
