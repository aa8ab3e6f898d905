"""Finds the pages that a site lists in its sitemaps. A sitemap that is missing or broken is no fault."""

from collections import deque
from contextlib import suppress

from yarl import URL

from capgate.capabilities.web.crawl.frontier import Frontier
from capgate.capabilities.web.crawl.robots import Robots
from capgate.capabilities.web.crawl.schemas import Reason
from capgate.capabilities.web.crawl.scope import site_of
from capgate.capabilities.web.crawl.skips import Skip
from capgate.capabilities.web.crawl.visitor import Visitor, first_bytes
from capgate.content.sitemaps import parse_sitemap
from capgate.infra.errors import GatewayError
from capgate.infra.http import follow
from capgate.runtime.context import Runtime

MOST_FILES = 10


async def offer_sitemaps(rt: Runtime, start: URL, visitor: Visitor, robots: Robots, frontier: Frontier) -> None:
    async def judge(url: URL) -> None:
        if site_of(url) != frontier.site:
            raise Skip(Reason.OTHER_SITE, "The sitemap is on another site.")
        await robots.require_leave(url)

    waiting = deque((await robots.sitemaps(start))[:MOST_FILES])
    tried: set[str] = set()
    while waiting and len(tried) < MOST_FILES and not frontier.is_full:
        if (address := waiting.popleft()) in tried:
            continue
        tried.add(address)
        with suppress(Skip, GatewayError):
            async with visitor.get(follow(str(start), address), judge) as fetched:
                fetched.require_success()
                content = await first_bytes(fetched, rt.settings.max_fetch_bytes)
            sitemap = await rt.parsers.run(parse_sitemap, content)
            waiting += sitemap.sitemaps[:MOST_FILES]
            await frontier.offer(fetched.url, sitemap.pages, depth=1)
