"""What each origin's robots.txt lets a crawl do (RFC 9309)."""

from typing import NamedTuple

from yarl import URL

from capgate.capabilities.web.crawl.schemas import Reason
from capgate.capabilities.web.crawl.skips import Skip
from capgate.capabilities.web.crawl.visitor import TooManyRedirects, Visitor, first_bytes
from capgate.content import robots, saved_text
from capgate.infra.errors import BlockedAddress, FetchFailed, NotFound, PolicyDenied, TooLarge
from capgate.infra.http import host_of
from capgate.runtime.context import Runtime

MOST_BYTES = 512 * 1024  # the RFC asks for 500 KiB at least


class _File(NamedTuple):
    text: str = ""
    sitemaps: tuple[str, ...] = ()


class Robots:
    def __init__(self, rt: Runtime, visitor: Visitor) -> None:
        self._rt, self._visitor = rt, visitor
        self._files: dict[URL, _File | FetchFailed | BlockedAddress | PolicyDenied] = {}

    async def require_leave(self, url: URL) -> None:
        text = (await self._file_for(url)).text
        if text and not await self._rt.parsers.run(robots.allows, text, str(url)):
            raise Skip(Reason.ROBOTS, f"The robots.txt of {host_of(url)} does not allow {url.path}.")

    async def sitemaps(self, url: URL) -> tuple[str, ...]:
        return (await self._file_for(url)).sitemaps or ("/sitemap.xml",)

    async def _file_for(self, url: URL) -> _File:
        """Where the file is out of reach, so is the whole origin."""
        origin = url.origin()
        if origin not in self._files:
            try:
                self._files[origin] = await self._read(origin)
            except (BlockedAddress, PolicyDenied) as blocked:
                self._files[origin] = blocked
            except (FetchFailed, TooLarge) as failure:
                detail = f"Without its robots.txt, a site is not crawled. {failure.detail}"
                self._files[origin] = FetchFailed(detail, retryable=failure.retryable)
        if isinstance(file := self._files[origin], _File):
            return file
        raise file.with_traceback(None)

    async def _read(self, origin: URL) -> _File:
        try:
            async with self._visitor.get(origin / "robots.txt") as fetched:
                if fetched.status >= 500:
                    fetched.require_success()
                content = await first_bytes(fetched, MOST_BYTES) if fetched.status < 300 else b""
        except (TooManyRedirects, NotFound):  # like any 4xx: there are no rules
            return _File()
        if len(content) == MOST_BYTES:  # half a rule would say something else
            content = content[: max(content.rfind(b"\n"), content.rfind(b"\r"), 0)]
        if not content:
            return _File()
        text = content.decode(saved_text.encoding_of(content), "replace")
        wishes = await self._rt.parsers.run(robots.wishes, text)
        self._visitor.slow_to(wishes.crawl_delay)
        return _File(text, tuple(wishes.sitemaps))
