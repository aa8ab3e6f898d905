"""The pages that a crawl returns: each once, as a markdown artifact."""

import hashlib
import re
from contextlib import suppress

from yarl import URL

from capgate.capabilities.web.crawl.schemas import CrawledPage, Reason
from capgate.capabilities.web.crawl.scope import identity
from capgate.capabilities.web.crawl.skips import Skip, Stop
from capgate.capabilities.web.read.pages import Page
from capgate.infra.settings import MB
from capgate.infra.text import byte_size
from capgate.runtime.jobs.run import Run

MOST_BYTES = 100 * MB


class Harvest:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.pages: list[CrawledPage] = []
        self._size = 0
        self._first_with: dict[str, URL] = {}

    async def keep(self, url: URL, page: Page, content: bytes) -> None:
        markdown = page.markdown.encode()
        if page.moved_to:
            raise Skip(Reason.EMPTY, f"It only sends the reader on to {page.moved_to}")
        if page.needs_script or not markdown.strip():
            raise Skip(Reason.EMPTY, "It has no text. If a script writes it, use web.read with render.")
        # The bytes as well as the text: at two addresses, one file's relative links come out differently.
        marks = [_canonical(url, page), *(hashlib.sha256(each).hexdigest() for each in (content, markdown))]
        if twin := next((self._first_with[mark] for mark in marks if mark in self._first_with), None):
            raise Skip(Reason.DUPLICATE, f"It is the same page as {twin}")
        if self._size + len(markdown) > MOST_BYTES:
            raise Stop(Reason.SIZE_LIMIT, f"The pages have reached the limit of {byte_size(MOST_BYTES)}.")
        self._size += len(markdown)
        self._first_with |= dict.fromkeys(marks, url)
        stored = await self._run.store(markdown, name=_file_name(url), content_type="text/markdown")
        self.pages.append(CrawledPage(url=str(url), title=page.title, artifact=self._run.present(stored)))


def _canonical(url: URL, page: Page) -> str:
    with suppress(ValueError):
        # A common fault of templates is to name the home page as every page's canonical address.
        if page.canonical and (named := URL(page.canonical)).path_qs != "/":
            return identity(named)
    return identity(url)


def _file_name(url: URL) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"\.\w{2,4}$", "", url.path) + " " + url.query_string)
    return f"{'-'.join(words)[:60] or 'index'}.md"
