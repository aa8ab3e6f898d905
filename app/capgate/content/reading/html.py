import re
from collections.abc import Iterator
from urllib.parse import urldefrag

from lxml.html import HtmlElement

from capgate.content.reading.addresses import web_link, web_links
from capgate.content.reading.dom import BLOCKS, text_of, tree_of
from capgate.content.reading.main_text import declares_article, keep_main_text
from capgate.content.reading.markdown import Markdown
from capgate.content.reading.mathml import spell_formulas
from capgate.content.reading.page import Page
from capgate.content.reading.unseen import remove_unseen

_NEXT_TO_NOTHING = 200
_WAITING = re.compile(
    r"\b(loading|please wait)\b([\w ]{0,30}(\.\.\.|…)|( the)? (app|application|page|content|data)\b)?", re.IGNORECASE
)
_PLEA = re.compile(r"\b(enable|requires?|needs?)\b.{0,30}javascript", re.IGNORECASE)
_MOUNT_POINT = "//*[self::main or self::div[@id] or contains(name(), '-')][not(normalize-space())]"
_REFRESH = re.compile(r"""\s*([0-9]{1,9})[0-9.]*[\s;,]+(?:url\s*=\s*)?(?:'([^']*)|"([^"]*)|(.*))""", re.I | re.S)
_LONGEST_REDIRECT_DELAY = 5
_LINKS = "//a/@href | //area/@href | //frame/@src"


def parse_html(url: str, text: str) -> Page:
    root = tree_of(text)
    base = web_link(url, _first(root, "//base/@href")) or url
    title = _first(root, "//title[not(ancestor::svg)]/text()") or _first(root, "//meta[@property='og:title']/@content")
    moved_to = _refresh_target(root, url, base)
    links = web_links(base, [moved_to, *map(str, root.xpath(_LINKS))])
    canonical = next((link.get("href") for link in root.iter("link") if "canonical" in _words(link.get("rel"))), None)
    robots = _robots(root)
    has_script = any("json" not in script.get("type", "") for script in root.iter("script"))
    is_article = declares_article(root)

    spell_formulas(root)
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
        moved_to=moved_to,
        needs_script=is_a_shell and not has_fallback,
    )


def _first(root: HtmlElement, path: str) -> str:
    return " ".join(next(iter(root.xpath(path)), "").split())


def _words(text: str | None) -> list[str]:
    return re.split(r"[\s,]+", (text or "").lower())


def _robots(root: HtmlElement) -> set[str]:
    ours = (meta for meta in root.iter("meta") if meta.get("name", "").lower() in ("robots", "capgate"))
    return {word for meta in ours for word in _words(meta.get("content"))}


def _refresh_target(root: HtmlElement, url: str, base: str) -> str | None:
    """A slow refresh, or one to the same page, is no redirect. One in `noscript` is not meant for most readers."""
    for meta in root.xpath("//meta[@http-equiv][not(ancestor::noscript)]"):
        if meta.get("http-equiv").lower() == "refresh" and (found := _REFRESH.match(meta.get("content", ""))):
            named = found[2] or found[3] or found[4]
            target = web_link(base, named or None)
            if target and int(found[1]) <= _LONGEST_REDIRECT_DELAY and urldefrag(target).url != urldefrag(url).url:
                return target
    return None


def _is_a_shell(root: HtmlElement) -> bool:
    text = " ".join("".join(_text_outside_frame(root)).split())
    if len(text) >= _NEXT_TO_NOTHING:
        return False
    if _PLEA.search(text):
        return True
    if any(map(str.isalnum, _WAITING.sub("", text))):
        return False
    # A header alone may be the whole of a small page, unless something beside it waits to be filled.
    return bool(text) or not root.xpath("//header[normalize-space()]") or bool(root.xpath(_MOUNT_POINT))


def _text_outside_frame(element: HtmlElement) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        is_logo = child.tag == "header" and child.find(".//p") is None
        if child.tag not in ("noscript", "nav", "footer") and not is_logo:
            yield " " if child.tag in BLOCKS else ""
            yield from _text_outside_frame(child)
        yield child.tail or ""
