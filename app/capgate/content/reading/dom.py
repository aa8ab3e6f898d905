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
_DEEPEST_INLINE = 100
_MOST_OPEN_FONTS = 50
_MOST_STREAMED_PARTS = 500
NEVER_TEXT = (
    *("title", "script", "style", "template", "svg", "canvas", "iframe", "video", "audio", "select", "textarea"),
    *("datalist", "dialog", "rt", "rp", "annotation", "annotation-xml", "noembed"),
)
_FONT = re.compile(r"<(/?)font(?:\s[^<>]*)?>", re.IGNORECASE)
_STREAMED = re.compile(r"(.*)S:([0-9a-f]+)")
# Browsers read on past these end tags, and libxml2 does not.
_EARLY_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def tree_of(text: str) -> HtmlElement:
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(_without_open_fonts(_EARLY_END.sub("", text)).encode("utf-8", "replace"), parser)
    if any("depth" in error.message for error in parser.error_log.filter_from_fatals()):
        raise TooLarge("The page's elements are nested thousands deep.", hint="This page cannot be read.")
    if root is None:
        return parser.makeelement("html")
    _place_streamed_parts(root)
    _make_editable(root)
    return root


def drop(elements: Iterable[HtmlElement]) -> None:
    """The text that follows each stays. Joining it to its neighbour, as `drop_tree` does, would be quadratic."""
    for element in list(elements):
        element.clear(keep_tail=True)
        element.tag = "div" if element.tag in BLOCKS else "span"


def text_of(element: HtmlElement) -> str:
    return " ".join(element.text_content().split())


def is_mostly_links(element: HtmlElement) -> bool:
    linked = sum(len(text_of(link)) for link in element.iter("a", "button"))
    return linked > len(text_of(element)) / 2


def _without_open_fonts(text: str) -> str:
    """Old editors open a `font` for each paragraph and close none, which nests the page ever deeper."""
    slashes = _FONT.findall(text)
    return _FONT.sub("", text) if slashes.count("") - slashes.count("/") > _MOST_OPEN_FONTS else text


def _place_streamed_parts(root: HtmlElement) -> None:
    """React sends late parts hidden at the end of the page, for a script to move to the `template` that waits."""
    slots = {slot.get("id"): slot for slot in root.iter("template")}
    for part in root.xpath("//div[@hidden][contains(@id, 'S:')]")[:_MOST_STREAMED_PARTS]:
        if not (name := _STREAMED.fullmatch(part.get("id"))):
            continue
        del part.attrib["hidden"]
        slot = slots.get(f"{name[1]}B:{name[2]}", slots.get(f"{name[1]}P:{name[2]}"))
        if slot is not None and part not in slot.iterancestors():
            slot.addprevious(part)


def _make_editable(root: HtmlElement) -> None:
    """Flattens what is too deep to recurse into, and blanks the control characters that lxml reads but won't write."""
    depth, flattened_blocks, too_deep = 0, [], False
    for event, element in etree.iterwalk(root, events=("start", "end")):
        if event == "end":
            depth -= element.tag != "too-deep"
            continue
        if element.text and _NOT_XML.search(element.text):
            element.text = _NOT_XML.sub(" ", element.text)
        if element.tail and _NOT_XML.search(element.tail):
            element.tail = _NOT_XML.sub(" ", element.tail)
        if not _is_too_deep(element, depth):
            depth += 1
            continue
        if element.tag in BLOCKS:
            flattened_blocks.append(element)
        element.tag, too_deep = "too-deep", True
    for block in flattened_blocks:
        _set_apart(block)
    if too_deep:
        etree.strip_tags(root, "too-deep")


def _is_too_deep(element: HtmlElement, depth: int) -> bool:
    """Inline wrappers go first, as they are mostly tags left open. That leaves room for the blocks inside them."""
    if depth < _DEEPEST_INLINE or element.tag in (*NEVER_TEXT, "br"):
        return False
    return depth >= _DEEPEST or (element.tag not in BLOCKS and element.tag != "a" and len(element) > 0)


def _set_apart(block: HtmlElement) -> None:
    """Two line breaks are written as the start of a paragraph."""
    for _ in range(2):
        block.addprevious(block.makeelement("br"))
        block.append(block.makeelement("br"))
