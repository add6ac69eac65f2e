"""The manual's pages, and the fenced blocks in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [
    str(path.relative_to(ROOT))
    for pattern in ("README.md", "docs/*.md", "examples/**/README.md")
    for path in sorted(ROOT.glob(pattern))
]
FENCED = re.compile(r"^ *(```|~~~)(?P<language>.*)\n(?P<code>(?s:.*?))^ *\1\n", re.MULTILINE)


class Block(NamedTuple):
    page: str
    line: int
    language: str
    code: str


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


BLOCKS = [
    Block(page, found.string.count("\n", 0, found.start()) + 1, *found.group("language", "code"))
    for page in PAGES
    for found in FENCED.finditer(text_of(page))
]
