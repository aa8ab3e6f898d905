"""Removes what a reader never sees, and keeps what is only a click or a moment away."""

import re
from collections.abc import Iterator
from functools import cache

from lxml import etree
from lxml.html import HtmlElement

from capgate.content.reading.dom import HEADINGS, NEVER_TEXT, drop, is_mostly_links, text_of

_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_FOR_SCREEN_READERS = re.compile(r"sr-only|visually-?hidden|screen-reader-text")
_LINE_NUMBERS = re.compile(r"linenos?|line-?numbers-rows|lnt?")
_DIGITS = re.compile(r"[\d\s]*")
_FOLDING_CONTROLS = "//*[@aria-expanded][not(@aria-haspopup) or @aria-haspopup='false'] | //dt/button"


def remove_unseen(root: HtmlElement) -> None:
    labels = dict(_labels_of_cells(root))
    etree.strip_elements(root, *NEVER_TEXT, with_tail=False)
    _unfold(root)
    drop(element for element in root.iterdescendants() if _is_hidden(element))
    for cell, label in labels.items():
        if not text_of(cell):
            cell.text = label


def _labels_of_cells(root: HtmlElement) -> Iterator[tuple[HtmlElement, str]]:
    """A cell that shows only an icon says what it means to screen readers."""
    for element in root.xpath("//td//*[@class or self::svg] | //th//*[@class or self::svg]"):
        if element.tag == "svg":
            label = element.xpath("normalize-space(@aria-label | title)")
        else:
            label = text_of(element) if _has_class(element, _FOR_SCREEN_READERS) else ""
        if label.isprintable() and label:
            yield next(element.iterancestors("td", "th")), label


def _unfold(root: HtmlElement) -> None:
    """Opens each part of an accordion, and makes its button plain text. A menu that folds stays shut."""
    controls = root.xpath(_FOLDING_CONTROLS)
    by_id = {element.get("id"): element for element in root.xpath("//*[@id]")} if controls else {}
    is_a_menu = cache(is_mostly_links)  # many controls may share one panel
    for control in controls:
        panel = by_id.get(control.get("aria-controls"))
        if panel is None:
            panel = _next_to(control)
        if panel is None or not text_of(control) or is_a_menu(panel):
            continue
        for name in ("hidden", "style"):
            panel.attrib.pop(name, None)
        if control.tag == "button":
            control.tag = "span"


def _next_to(control: HtmlElement) -> HtmlElement | None:
    parent = control.getparent()
    if control.getnext() is None and parent is not None and parent.tag in (*HEADINGS, "dt", "div"):
        return parent.getnext()
    return control.getnext()


def _is_hidden(element: HtmlElement) -> bool:
    if not element.attrib or element.tag == "body":
        return False
    if element.get("role") == "tabpanel" or element.get("hidden") == "until-found":
        return False  # the reader is a click away from these
    hidden = element.get("hidden") is not None or _HIDING_STYLE.search(element.get("style", ""))
    if hidden and element.find(".//h1") is None:  # with the headline, it is a whole page that a script unveils
        return True
    return _has_class(element, _FOR_SCREEN_READERS) or _numbers_lines(element)


def _numbers_lines(element: HtmlElement) -> bool:
    """Digits, named as highlighters name them, inside code or just before it."""
    if not _has_class(element, _LINE_NUMBERS) or not _DIGITS.fullmatch(element.text_content()):
        return False
    code = "descendant-or-self::*[self::pre or self::code or contains(@class, 'code')]"
    beside = f"(. | ancestor::td[1])/following-sibling::*[1]/{code}"
    return bool(element.xpath(f"boolean(ancestor::pre | ancestor::code | {beside})"))


def _has_class(element: HtmlElement, kind: re.Pattern[str]) -> bool:
    return any(map(kind.fullmatch, element.get("class", "").split()))
