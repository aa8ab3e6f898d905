import re
from collections.abc import Iterator

from lxml.html import HtmlElement

from capgate.content.reading.addresses import web_link, web_links
from capgate.content.reading.dom import remove_unseen, text_of, tree_of
from capgate.content.reading.main_text import declares_article, keep_main_text
from capgate.content.reading.markdown import Markdown
from capgate.content.reading.page import Page

_NEXT_TO_NOTHING = 200
_PLACEHOLDER = re.compile(
    r"\W*$|\W*(loading|please wait)\b|.*\b(enable|requires?|needs?)\b.{0,30}javascript", re.I | re.S
)
_LINKS = "//a/@href | //area/@href | //frame/@src"


def parse_html(url: str, text: str) -> Page:
    root = tree_of(text)
    base = web_link(url, _first(root, "//base/@href")) or url
    title = _first(root, "//title[not(ancestor::svg)]/text()") or _first(root, "//meta[@property='og:title']/@content")
    links = web_links(base, map(str, root.xpath(_LINKS)))
    canonical = next((link.get("href") for link in root.iter("link") if "canonical" in _words(link.get("rel"))), None)
    robots = _robots(root)
    has_script = any("json" not in script.get("type", "") for script in root.iter("script"))
    is_article = declares_article(root)

    remove_unseen(root)
    title = title or next(map(text_of, root.iter("h1")), "")
    is_a_shell = has_script and _is_a_shell(root)
    # Some applications put their whole text in `noscript`, and not just a plea.
    has_fallback = any(len(text_of(each)) > 2 * _NEXT_TO_NOTHING for each in root.iter("noscript"))
    keep_main_text(root, is_article=is_article)
    return Page(
        url=url,
        title=title,
        markdown=Markdown(base).of(root),
        links=links,
        canonical=web_link(base, canonical),
        noindex=bool(robots & {"noindex", "none"}),
        nofollow=bool(robots & {"nofollow", "none"}),
        is_html=True,
        needs_script=is_a_shell and not has_fallback,
    )


def _first(root: HtmlElement, path: str) -> str:
    return " ".join(next(iter(root.xpath(path)), "").split())


def _words(text: str | None) -> list[str]:
    return re.split(r"[\s,]+", (text or "").lower())


def _robots(root: HtmlElement) -> set[str]:
    ours = (meta for meta in root.iter("meta") if meta.get("name", "").lower() in ("robots", "capgate"))
    return {word for meta in ours for word in _words(meta.get("content"))}


def _is_a_shell(root: HtmlElement) -> bool:
    text = " ".join("".join(_text_outside_frame(root)).split())
    return len(text) < _NEXT_TO_NOTHING and bool(_PLACEHOLDER.match(text))


def _text_outside_frame(element: HtmlElement) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if child.tag not in ("noscript", "nav", "footer"):
            yield from _text_outside_frame(child)
        yield child.tail or ""
