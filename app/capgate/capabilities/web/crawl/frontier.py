"""The addresses that a crawl has met, and the order in which it will read them. Its memory is bounded."""

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from yarl import URL

from capgate.capabilities.web.crawl import scope
from capgate.capabilities.web.crawl.schemas import Reason, WebCrawlInput
from capgate.capabilities.web.crawl.skips import Skip, Skipped
from capgate.infra.errors import FetchFailed, UnsupportedType
from capgate.infra.http import follow

MOST_WAITING = 5_000
MOST_REMEMBERED = 200_000


class Lead(NamedTuple):
    url: URL
    depth: int


class Frontier:
    def __init__(self, given: WebCrawlInput, skipped: Skipped) -> None:
        self._given, self._skipped = given, skipped
        self.site = ""
        """Set once the start page has been reached, wherever its redirects led."""
        self._waiting: deque[Lead] = deque()
        self._met: set[int] = set()  # hashes, since an address can take kilobytes
        self._visited: set[str] = set()

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= MOST_WAITING or len(self._met) >= MOST_REMEMBERED

    async def offer(self, base: URL, links: Iterable[str], depth: int) -> None:
        for number, link in enumerate(links):
            if number % 100 == 0:
                await asyncio.sleep(0)  # a long list must not hold up the worker's other jobs
            try:
                lead = Lead(follow(str(base), link), depth)
                page = scope.identity(lead.url)
            except (FetchFailed, ValueError):  # mailto: and the like
                continue
            if page in self._visited or hash(page) in self._met:
                continue
            if self.is_full:
                detail = "The crawl has met too many addresses. This list of links was read no further."
                self._skipped.add(lead.url, Skip(Reason.TOO_MANY_LINKS, detail))
                return
            self._met.add(hash(page))
            try:
                self._admit(lead)
            except Skip as skip:
                self._skipped.add(lead.url, skip)

    def take(self) -> Lead | None:
        """The nearest address that no redirect has led to in the meantime."""
        while self._waiting:
            if self.visit((lead := self._waiting.popleft()).url):
                return lead
        return None

    def visit(self, url: URL) -> bool:
        """False if it has been visited before."""
        is_new = (page := scope.identity(url)) not in self._visited
        self._visited.add(page)
        return is_new

    def require_in_scope(self, url: URL) -> None:
        if scope.site_of(url) != self.site:
            raise Skip(Reason.OTHER_SITE, f"It leads to {scope.site_of(url)}, which is another site.")
        if scope.matches(url, self._given.exclude or ()):
            raise Skip(Reason.EXCLUDED, f"{url.path} matches exclude.")
        if self._given.include and not scope.matches(url, self._given.include):
            raise Skip(Reason.EXCLUDED, f"{url.path} does not match include.")

    def _admit(self, lead: Lead) -> None:
        self.require_in_scope(lead.url)
        if scope.is_plainly_no_page(lead.url):
            raise Skip(UnsupportedType.code, "By its name, it is a file with no text to read.")
        if lead.depth > self._given.depth:
            raise Skip(Reason.TOO_DEEP, f"It is past the depth of {self._given.depth}.")
        self._waiting.append(lead)
