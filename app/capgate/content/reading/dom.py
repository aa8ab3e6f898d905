"""HTML as a tree that is safe to walk."""

import re
from collections.abc import Iterable

import lxml.html
from lxml import etree
from lxml.html import HtmlElement

from capgate.infra.errors import TooLarge

HEADINGS = frozenset(("h1", "h2", "h3", "h4", "h5", "h6"))
BLOCKS = HEADINGS | {
    *("html", "head", "body", "main", "article", "section", "header", "footer", "nav", "aside", "div", "center", "p"),
    *("ul", "ol", "menu", "li", "dl", "dt", "dd", "table", "caption", "thead", "tbody", "tfoot", "tr", "td", "th"),
    *("pre", "blockquote", "figure", "figcaption", "details", "summary", "form", "fieldset", "address", "hgroup", "hr"),
}

_DEEPEST = 150
_NEVER_TEXT = (
    *("title", "script", "style", "template", "svg", "canvas", "iframe", "video", "audio", "select", "textarea"),
    *("datalist", "dialog", "rt", "rp", "annotation", "annotation-xml", "noembed"),
)
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_HIDING_CLASS = re.compile(r"sr-only|visually-?hidden|screen-reader-text|linenos?|line-?numbers-rows|lnt?")
# Browsers read on past these end tags, and libxml2 does not.
_EARLY_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def tree_of(text: str) -> HtmlElement:
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(_EARLY_END.sub("", text).encode("utf-8", "replace"), parser)
    if any("depth" in error.message for error in parser.error_log.filter_from_fatals()):
        raise TooLarge("The page's elements are nested thousands deep.", hint="This page cannot be read.")
    if root is None:
        return parser.makeelement("html")
    _make_editable(root)
    return root


def remove_unseen(root: HtmlElement) -> None:
    etree.strip_elements(root, *_NEVER_TEXT, with_tail=False)
    drop(element for element in root.iterdescendants() if _is_hidden(element))


def drop(elements: Iterable[HtmlElement]) -> None:
    """The text that follows each stays. Joining it to its neighbour, as `drop_tree` does, would be quadratic."""
    for element in list(elements):
        element.clear(keep_tail=True)
        element.tag = "div" if element.tag in BLOCKS else "span"


def text_of(element: HtmlElement) -> str:
    return " ".join(element.text_content().split())


def _make_editable(root: HtmlElement) -> None:
    """Flattens what is too deep to recurse into, and blanks the control characters that lxml reads but won't write."""
    depth, too_deep = 0, False
    for event, element in etree.iterwalk(root, events=("start", "end")):
        depth += 1 if event == "start" else -1
        if event == "end":
            continue
        if element.text and _NOT_XML.search(element.text):
            element.text = _NOT_XML.sub(" ", element.text)
        if element.tail and _NOT_XML.search(element.tail):
            element.tail = _NOT_XML.sub(" ", element.tail)
        if depth > _DEEPEST and element.tag not in (*_NEVER_TEXT, "br"):
            element.text = f" {element.text or ''}" if element.tag in BLOCKS else element.text
            element.tag, too_deep = "too-deep", True
    if too_deep:
        etree.strip_tags(root, "too-deep")


def _is_hidden(element: HtmlElement) -> bool:
    if not element.attrib or element.tag == "body":
        return False
    if element.get("role") == "tabpanel" or element.get("hidden") == "until-found":
        return False  # the reader is a click away from these
    hidden = element.get("hidden") is not None or _HIDING_STYLE.search(element.get("style", ""))
    if hidden and element.find(".//h1") is None:  # with the headline, it is a whole page that a script unveils
        return True
    return any(_HIDING_CLASS.fullmatch(name) for name in element.get("class", "").split())
