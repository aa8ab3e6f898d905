import re

import pytest
from markdown_it import MarkdownIt

from capgate.console.wording import WORDS
from tests.docs import pages
from tests.support.needs import ROOT

INDEX = "docs/README.md"


def anchors(path):
    headings = re.findall(r"^#+ (.*)$", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


def links_in(page):
    inline = [child for token in MarkdownIt().parse(pages.read(page)) for child in token.children or ()]
    return [each.attrs["href"] for each in inline if each.type == "link_open" and "://" not in each.attrs["href"]]


@pytest.mark.parametrize("page", pages.PAGES)
def test_links_within_the_project_lead_somewhere(page):
    assert not [link for link in links_in(page) if not leads_somewhere(ROOT / page, link)]


def test_the_index_leads_to_every_page():
    listed = {(ROOT / "docs" / link.partition("#")[0]).resolve() for link in links_in(INDEX)}
    assert [page for page in pages.PAGES if page != INDEX and (ROOT / page).resolve() not in listed] == []


def test_the_manual_lists_every_event_that_the_console_can_word():
    assert [each for each in WORDS if f"`{each}`" not in pages.read("docs/events.md")] == []
