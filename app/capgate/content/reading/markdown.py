"""Writes an HTML tree as GitHub-flavoured markdown."""

import re
from collections.abc import Iterator
from itertools import groupby, islice

from lxml.etree import SubElement
from lxml.html import HtmlElement

from capgate.content.reading import syntax, tables
from capgate.content.reading.addresses import absolute, web_link
from capgate.content.reading.dom import BLOCKS, HEADINGS

_EMPHASIS = {"strong": "**", "b": "**", "em": "*", "i": "*", "del": "~~", "s": "~~"}
_CODE = ("code", "kbd", "samp", "tt")
_LISTS = ("ul", "ol", "menu")
_SPACE = re.compile(r"[ \t\n\r\f\xa0]+")
_SPACES = re.compile(" {2,}")
_LANGUAGE = re.compile(r"(?:^|\s)(?:language|lang|highlight-source|highlight)-(?!default|none)([\w+#-]+)")
_LIST_ITEM = re.compile(r"(-|1\.) ")
_LINKABLE = ("http://", "https://", "mailto:", "tel:", "ftp://")
_EXPONENT = re.compile(r"[-−]?(\d+|[kn])")  # other letters end ordinals, as in 2e and 1o
_PERMALINK = re.compile(r"[\s¶#§🔗\u200b]*")


class Markdown:
    def __init__(self, base: str) -> None:
        self._base = base
        self._holds_blocks: set[HtmlElement] = set()

    def of(self, root: HtmlElement) -> str:
        for block in root.iter(*BLOCKS):
            for ancestor in block.iterancestors():
                if ancestor in self._holds_blocks:
                    break
                self._holds_blocks.add(ancestor)
        return "\n\n".join(self._blocks(root))

    def _blocks(self, parent: HtmlElement) -> list[str]:
        return self._flow(list(_contents(parent)))

    def _flow(self, nodes: list[HtmlElement | str]) -> list[str]:
        blocks: list[str] = []
        for is_block, run in groupby(nodes, self._is_block):
            if is_block:
                blocks += [block for node in run if not isinstance(node, str) for block in self._block(node)]
            else:
                blocks += _paragraphs(syntax.joined([self._inline(node) for node in run]))
        return blocks

    def _is_block(self, node: HtmlElement | str) -> bool:
        return not isinstance(node, str) and (node.tag in BLOCKS or node in self._holds_blocks)

    def _block(self, element: HtmlElement) -> list[str]:
        tag = element.tag
        if tag == "pre":
            return _code_block(element)
        if tag in _LISTS:
            return self._list(element)
        if tag == "table" and tables.holds_data(element):
            captions = [block for caption in element.findall("caption") for block in self._blocks(caption)]
            return captions + tables.written(element, self._cell)
        if tag == "hr":
            return ["---"]
        if tag == "a":
            return self._card(element)
        blocks = self._blocks(element)
        if blocks and tag in HEADINGS:
            return [f"{'#' * int(str(tag)[1])} {_one_line(' '.join(blocks))}"]
        if blocks and tag == "blockquote":
            return ["\n".join(f"> {line}" if line else ">" for line in "\n\n".join(blocks).split("\n"))]
        return blocks

    def _list(self, element: HtmlElement) -> list[str]:
        items: list[list[str]] = []
        for node in _contents(element):
            blocks = self._flow([node])
            if blocks and items and not isinstance(node, str) and node.tag in _LISTS:
                items[-1] += blocks  # a sub-list put beside its item, as many editors do
            elif blocks:
                items.append(blocks)
        start = element.get("start", "")
        step = 1 if element.get("reversed") is None else -1
        first = int(start) if re.fullmatch("[0-9]{1,8}", start) else 1 if step > 0 else len(items)
        marks = (f"{max(0, first + step * n)}. " if element.tag == "ol" else "- " for n in range(len(items)))
        written = list(map(_item, marks, items))
        return ["\n".join(written)] if written else []

    def _cell(self, cell: HtmlElement) -> str:
        for pre in list(cell.iter("pre")):  # a cell cannot hold a fence, so each line is a span of code
            lines = _code_of(pre).split("\n")
            pre.clear(keep_tail=True)
            pre.tag = "div"
            for line in lines:
                SubElement(SubElement(pre, "p"), "code").text = line
        return "<br>".join(line.strip() for block in self._blocks(cell) for line in block.split("\n"))

    def _card(self, anchor: HtmlElement) -> list[str]:
        """A link around whole blocks. Markdown has none, so the first plain one carries it."""
        blocks, address = self._blocks(anchor), self._address(anchor)
        for number, block in enumerate(blocks):
            plain = re.fullmatch(r"(#+ )?([^\n]+)", block)
            if address and plain and "](" not in block:
                blocks[number] = (plain[1] or "") + syntax.link(plain[2], address)
                break
        return blocks

    def _inline(self, node: HtmlElement | str, within: frozenset[str] = frozenset()) -> str:
        if isinstance(node, str):
            return syntax.escaped(_SPACE.sub(" ", node))
        tag = str(node.tag)
        if tag == "br":
            return "\n"
        if tag == "img":
            return self._image(node)
        if tag == "math" and node.get("alttext"):
            return syntax.code_span(_SPACE.sub(" ", node.get("alttext", "")).strip())
        if tag in _CODE and node.find(".//a[@href]") is None:
            before, code, after = _trimmed(_SPACE.sub(" ", _code_of(node)))
            return before + (code and syntax.code_span(code)) + after
        mark = _EMPHASIS.get(tag, tag)
        text = syntax.joined([self._inline(child, within | {mark}) for child in _contents(node)])
        before, words, after = _trimmed(text)
        if not words or mark in within:
            return text
        if tag == "a" and "#" in node.get("href", "") and _PERMALINK.fullmatch(words):
            return ""
        if tag == "a" and (address := self._address(node)):
            return before + syntax.link(_one_line(words), address) + after
        if tag in _EMPHASIS and "\n" not in words and any(map(str.isalnum, words)):
            return f"{before}{mark}{words}{mark}{after}"
        return f"^{text}" if tag == "sup" and _EXPONENT.fullmatch(words) else text

    def _address(self, anchor: HtmlElement) -> str | None:
        address = absolute(self._base, anchor.get("href"))
        return address if address and address.lower().startswith(_LINKABLE) else None

    def _image(self, image: HtmlElement) -> str:
        """One with no description tells a reader of text nothing."""
        description = _one_line(image.get("alt", ""))
        address = web_link(self._base, image.get("data-src") or image.get("src") or None)
        return "!" + syntax.link(syntax.escaped(description), address) if description and address else ""


def _contents(element: HtmlElement) -> Iterator[HtmlElement | str]:
    if element.text:
        yield element.text
    for child in element:
        yield child
        if child.tail:
            yield child.tail


def _paragraphs(text: str) -> list[str]:
    """One line break stays one, and two start a paragraph."""
    lines = (_SPACES.sub(" ", line).strip() for line in text.split("\n"))
    return [syntax.paragraph("  \n".join(run)) for filled, run in groupby(lines, bool) if filled]


def _item(marker: str, blocks: list[str]) -> str:
    text = blocks[0] + "".join(("\n" if _LIST_ITEM.match(block) else "\n\n") + block for block in blocks[1:])
    return marker + re.sub(r"\n(?=[^\n])", "\n" + " " * len(marker), text)


def _code_block(pre: HtmlElement) -> list[str]:
    code = _code_of(pre).replace("\xa0", " ").lstrip("\n").rstrip()
    return [syntax.fenced(code, _language_of(pre))] if code else []


def _code_of(element: HtmlElement) -> str:
    """Highlighters end a line with a newline, a `br`, or an element of its own."""
    parts: list[str] = []
    for node in _contents(element):
        if isinstance(node, str):
            parts.append(node)
        elif node.tag == "br":
            parts.append("\n")
        elif node.tag != "button" and (code := _code_of(node)):
            ends_line = node.tag in ("div", "p", "li", "tr") and not code.endswith("\n")
            parts.append(code + "\n" if ends_line and not (node.tail or "").startswith("\n") else code)
    return "".join(parts)


def _language_of(pre: HtmlElement) -> str:
    for element in (*pre.findall("code"), pre, *islice(pre.iterancestors(), 2)):
        named = f"lang-{element.get('data-language') or element.get('data-lang') or ''} {element.get('class', '')}"
        if found := _LANGUAGE.search(named):
            return found[1]
    return ""


def _trimmed(text: str) -> tuple[str, str, str]:
    words = text.strip()
    before = text[: len(text) - len(text.lstrip())]
    return before, words, text[len(before) + len(words) :]


def _one_line(text: str) -> str:
    return " ".join(text.split())
