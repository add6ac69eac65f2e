"""The manual's links."""

import re

import pytest
from pages import FENCED, PAGES, ROOT, text_of


def links_of(page):
    """Each link within the repository, as a path and the name of a heading."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", text_of(page)))
    here = ROOT / page
    return [((here.parent / path).resolve() if path else here, name) for path, name in links]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text_of(page)), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for path, name in links_of(page):
        assert path.exists()
        assert not name or name in anchors_of(path)


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/*.md")) <= {path for path, _ in links_of("README.md")}
