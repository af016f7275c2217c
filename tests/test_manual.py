"""The manual's links lead somewhere, and its generated parts agree with the code."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import pytest

from scripts import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return re.sub(r"(?ms)^ *(`{3,}).*?^ *\1$", "", page.read_text())


def anchors(page):
    """As GitHub makes them. A heading that repeats gets a number."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    texts = (re.sub(r"\]\(.*?\)", "", heading).lower() for heading in headings)
    slugs = Counter(re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in texts)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def leads_somewhere(page, link):
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("page", reference.PAGES, ids=name_of)
def test_the_generated_parts_are_current(page):
    assert reference.PART.search(page.read_text())
    assert page.read_text() == reference.regenerated(page), "Run scripts/reference.py."
