"""Reads a sitemap (sitemaps.org): XML or plain text, gzipped or not. This runs in a parser process."""

import codecs
import zlib
from contextlib import suppress
from typing import NamedTuple, NoReturn
from xml.parsers import expat

# The protocol's own limits. What lies past them is not read.
MOST_ADDRESSES = 50_000
MOST_BYTES = 50 * 1024 * 1024
LONGEST_ADDRESS = 2048


class Sitemap(NamedTuple):
    pages: list[str]
    sitemaps: list[str]
    """What an index file lists."""


class _Enough(Exception):
    pass


def parse_sitemap(content: bytes) -> Sitemap:
    """A damaged or cut file gives the addresses that come before the damage."""
    if content.startswith(b"\x1f\x8b"):
        try:
            content = zlib.decompressobj(wbits=31).decompress(content, MOST_BYTES)
        except zlib.error:
            return Sitemap([], [])
    content = content.removeprefix(codecs.BOM_UTF8).lstrip()
    if content.startswith(b"http"):
        lines = content.decode(errors="replace").split(maxsplit=MOST_ADDRESSES)[:MOST_ADDRESSES]
        return Sitemap([line for line in lines if len(line) <= LONGEST_ADDRESS], [])
    return _XmlReader().read(content)


class _XmlReader:
    def __init__(self) -> None:
        self._found = Sitemap([], [])
        self._open: list[str] = []
        self._text = ""

    def read(self, content: bytes) -> Sitemap:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._characters, self._refuse_entity
        with suppress(expat.ExpatError, _Enough, LookupError, ValueError):  # the last two: an unknown encoding
            parser.Parse(content, True)
        return self._found

    def _refuse_entity(self, *_: object) -> NoReturn:
        raise _Enough  # no sitemap declares one, so none is ever expanded or fetched

    def _start(self, name: str, _attributes: object) -> None:
        self._open.append(name.rpartition(":")[2])
        self._text = ""

    def _characters(self, text: str) -> None:
        self._text = (self._text + text).lstrip()[: 2 * LONGEST_ADDRESS]

    def _end(self, _name: str) -> None:
        # By its parent, because images and videos have a `loc` too.
        if self._open.pop() == "loc" and self._open and 0 < len(address := self._text.strip()) <= LONGEST_ADDRESS:
            if self._open[-1] == "url":
                self._found.pages.append(address)
            elif self._open[-1] == "sitemap":
                self._found.sitemaps.append(address)
            if len(self._found.pages) + len(self._found.sitemaps) >= MOST_ADDRESSES:
                raise _Enough
