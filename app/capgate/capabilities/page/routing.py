"""Which file of a version answers a path. The server and the link check share these rules."""

import unicodedata
from collections.abc import Container, Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

from capgate.runtime.artifacts import media_types

INDEX = "index.html"
NOT_FOUND_PAGE = "404.html"


class Found(NamedTuple):
    path: str


class Moved(NamedTuple):
    location: str
    """An encoded path with exactly one slash in front, so it cannot name another host."""


def requested_path(raw_path: str) -> str | None:
    """In the spelling that is stored, with any final slash kept. None if no file can have it."""
    try:
        names = [unquote(name, errors="strict") for name in raw_path.split("/") if name]
    except UnicodeDecodeError:
        return None
    if any(name in (".", "..") or not {"/", "\0"}.isdisjoint(name) for name in names):
        return None
    return unicodedata.normalize("NFC", "/".join(names)) + "/" * (bool(names) and raw_path.endswith("/"))


def candidates(path: str) -> dict[str, Found | Moved]:
    """What becomes of a request for each file that may exist, in the order that they are tried."""
    bare = path.rstrip("/")
    indexes = [f"{bare}/{name}".lstrip("/") for name in (INDEX, "index.htm")]
    if not bare:
        return {index: Found(index) for index in indexes}
    page = f"{bare}.html"
    # Relative links in a page work only from the address that matches where its file lies.
    if path.endswith("/"):
        return {index: Found(index) for index in indexes} | {page: Moved(f"/{quote(bare)}")}
    return {bare: Found(bare), page: Found(page), **dict.fromkeys(indexes, Moved(f"/{quote(bare)}/"))}


def route(path: str, files: Container[str]) -> Found | Moved | None:
    return next((outcome for file, outcome in candidates(path).items() if file in files), None)


def may_be_a_page(path: str) -> bool:
    """`users/jane.doe` may be a route of a single-page app. `app.js` is not."""
    return path.endswith("/") or media_types.for_path(path) in ("text/html", media_types.BINARY)


def wants_a_page(path: str, headers: Mapping[str, str]) -> bool:
    """Whether a single-page app's index may stand in for a file that is missing."""
    accept = headers.get("accept", "*/*")
    if "text/html" in accept:
        return may_be_a_page(path)
    from_a_program = "sec-fetch-dest" not in headers and accept == "*/*"
    return from_a_program and "." not in path.rpartition("/")[2]
