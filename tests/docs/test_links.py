"""The manual's links lead somewhere, and its index and benchmark tables are whole."""

import re

import pytest

from tests.support.manual import PAGES, ROOT, prose


def relative_links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [each for each in targets if not re.match(r"[a-z]+:", each)]


def anchors(page):
    """The ids that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_relative_link_and_anchor_resolves(page):
    assert [link for link in relative_links(page) if not resolves(page, link)] == []


def test_the_index_lists_every_page():
    listed = {link.partition("#")[0] for link in relative_links(ROOT / "docs/README.md")}
    assert {page.name for page in PAGES} - listed == {"README.md"}


def test_each_benchmark_table_has_one_place_for_its_pipeline_to_write_to():
    markers = [name for page in PAGES for name in re.findall(r"<!-- (\S+) -->\n\|", prose(page))]
    assert len(markers) == len(set(markers)) > 0
