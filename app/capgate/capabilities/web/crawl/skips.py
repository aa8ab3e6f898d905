"""What a crawl leaves out, and why."""

from collections import Counter

from yarl import URL

from capgate.capabilities.web.crawl.schemas import SkippedPage
from capgate.infra.text import shorten

LISTED_PER_REASON = 20  # so that a thousand outside links cannot crowd out the one page that failed


class _LeftOut(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail


class Skip(_LeftOut):
    """This address is left out."""


class Stop(_LeftOut):
    """The crawl ends here, with what it has."""


class Skipped:
    def __init__(self) -> None:
        self.listed: list[SkippedPage] = []
        self.counts: Counter[str] = Counter()

    def add(self, url: URL, why: Skip | Stop) -> None:
        self.counts[why.reason] += 1
        if self.counts[why.reason] <= LISTED_PER_REASON:
            self.listed.append(SkippedPage(url=str(url), reason=why.reason, detail=shorten(why.detail, 300)))
