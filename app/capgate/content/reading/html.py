import lxml.html

from capgate.content.reading.addresses import web_links
from capgate.content.reading.page import Page


def parse_html(url: str, text: str) -> Page:
    tree = lxml.html.document_fromstring(text or "<p>")
    links = web_links(url, (a.get("href") for a in tree.iter("a")))
    return Page(url, tree.findtext(".//title") or "", tree.text_content(), links)
