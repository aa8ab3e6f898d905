"""Tells what kind of document some bytes are. The bytes come first, because servers' labels are often wrong."""

import json
import re
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from capgate.content.reading.addresses import absolute, web_links
from capgate.content.reading.encodings import decode, wide_encoding
from capgate.content.reading.page import Page
from capgate.content.reading.pdf import parse_pdf
from capgate.content.reading.syntax import fenced
from capgate.infra.errors import UnsupportedType
from capgate.infra.text import clean, shorten

LONGEST_TITLE = 500

_HEAD_BYTES = 4096
_BINARIES = {
    name: re.compile(signature, re.DOTALL)
    for name, signature in {
        "an Office document": rb"PK\x03\x04.*(\[Content_Types\]\.xml|word/|xl/|ppt/|opendocument)|\xd0\xcf\x11\xe0",
        "a zip archive": rb"PK(\x03\x04|\x05\x06)",
        "an archive": rb"\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar(\0|  \0)",
        "an image": rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|\0...ftyp(avi|hei|mif)",
        "audio or video": rb"\0...ftyp|\x1aE\xdf\xa3|RIFF....(WAVE|AVI )|fLaC[\0\x80]|OggS\0|ID3[\x02-\x04]",
        "an RTF document": rb"\{\\rtf1",
    }.items()
}
_PDF = re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-\d|.{1,1024}?%PDF-\d\.\d[\r\n]+(%[\x80-\xff]|\d+ 0 obj)", re.DOTALL)
_CONTROLS = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_UNASSIGNED = re.compile("[\ue000-\uf8ff\ufffd]")
_PROLOGUE = r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--(?:(?!-->).)*-->\s*)*"
_WHOLE_HTML = re.compile(_PROLOGUE + r"<(!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE | re.DOTALL)
_SOME_HTML = re.compile(_PROLOGUE + r"<(meta|title|script|div|p|h1|table|article|main)[\s>]", re.IGNORECASE | re.DOTALL)
_VAGUE = ("", "application/octet-stream", "binary/octet-stream", "application/pdf")
_HEADING = re.compile(r"\A\s*(?:---\n.*?\n---\n\s*)?# +([^\n]+)", re.DOTALL)
_CODE_OR_LINK = re.compile(
    r"^ *(?P<fence>`{3,}+|~{3,}+).*?(?:^ *(?P=fence)|\Z)|`[^`\n]+`|\]\((?P<target>[^\s()\[\]<]+)",
    re.MULTILINE | re.DOTALL,
)


def parse(url: str, content: bytes, content_type: str | None) -> Page:
    """This runs in a parser process."""
    page = _parse(url, content, content_type)
    return replace(
        page,
        title=shorten(clean(page.title or unquote(urlsplit(url).path.rpartition("/")[2])), LONGEST_TITLE),
        markdown=clean(page.markdown),
        links=tuple(clean(page.links)),
        moved_to=page.moved_to and clean(page.moved_to),
    )


def _parse(url: str, content: bytes, content_type: str | None) -> Page:
    head = content[:_HEAD_BYTES]
    for name, signature in _BINARIES.items():
        if signature.match(head):
            raise _refusal(name)
    if _PDF.match(head):
        return parse_pdf(url, content)
    if _is_binary(head):
        raise _refusal("a binary file")
    text = decode(content, content_type).replace("\x00", "").replace("\r\n", "\n").replace("\r", "\n")
    kind, start = (content_type or "").partition(";")[0].strip().lower(), text[:_HEAD_BYTES]
    is_json = text.lstrip()[:1] in ("{", "[") and _is_json(text)
    if not is_json and _is_html(kind, start):
        from capgate.content.reading.html import parse_html  # here, so that the servers need not load lxml

        return parse_html(url, text)
    if is_json or kind.endswith("json"):
        return Page(url, "", fenced(text.strip(), "json"))
    if kind.endswith("xml") or start.startswith("<?xml"):
        return Page(url, "", fenced(text.strip(), "xml"))
    if kind.endswith("markdown") or urlsplit(url).path.lower().endswith((".md", ".markdown")):
        return _markdown_page(url, text)
    return Page(url, "", text)


def _markdown_page(url: str, text: str) -> Page:
    targets = []

    def made_absolute(found: re.Match[str]) -> str:
        if not found["target"]:
            return found[0]
        targets.append(found["target"])
        return f"]({absolute(url, found['target']) or found['target']}"

    markdown, heading = _CODE_OR_LINK.sub(made_absolute, text), _HEADING.match(text[:_HEAD_BYTES])
    return Page(url, heading[1].strip() if heading else "", markdown, web_links(url, targets))


def _is_binary(head: bytes) -> bool:
    """A stray control character does not make a page binary. In compressed data, one byte in ten is one."""
    wide = wide_encoding(head)
    text = head.decode(wide or "latin-1", "replace")
    return len(_CONTROLS.findall(text)) + len(_UNASSIGNED.findall(text)) > 4 + len(text) / 25


def _is_html(kind: str, start: str) -> bool:
    if kind in ("text/html", "application/xhtml+xml") or _WHOLE_HTML.match(start):
        return True
    return kind in _VAGUE and bool(_SOME_HTML.match(start))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _refusal(what: str) -> UnsupportedType:
    return UnsupportedType(
        f"The address gives {what}, which cannot be read as text.",
        hint="HTML, PDF, plain text, markdown, JSON and XML can be read. Look for a copy in one of those forms.",
    )
