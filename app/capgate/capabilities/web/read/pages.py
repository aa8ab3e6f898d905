"""From an address, or from bytes already fetched, to a `Page`. Crawling and search use this too."""

from capgate.content.reading.document import parse
from capgate.content.reading.page import Page
from capgate.runtime.context import Runtime
from capgate.runtime.visits.fetch import fetch

__all__ = ["ACCEPT", "Page", "read_page", "to_page"]

ACCEPT = {"accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


async def read_page(rt: Runtime, tenant_id: str, url: str) -> Page:
    """Raises `BlockedAddress`, `FetchFailed`, `TooLarge` or `UnsupportedType`."""
    async with fetch(rt, tenant_id, url, headers=ACCEPT) as fetched:
        content = await fetched.read(rt.settings.max_fetch_bytes, "The page")
    return await to_page(rt, str(fetched.url), content, fetched.headers.get("Content-Type"))


async def to_page(rt: Runtime, url: str, content: bytes, content_type: str | None) -> Page:
    """`url` is the final address. Raises `UnsupportedType`, or `TooLarge` past the parsers' limits."""
    return await rt.parsers.run(parse, url, content, content_type)
