"""Reads robots.txt (RFC 9309). This runs in a parser process: the cost is its agents times its rules."""

from typing import NamedTuple

from protego import Protego

AGENT = "capgate"


class Wishes(NamedTuple):
    crawl_delay: float
    sitemaps: list[str]


def wishes(robots: str) -> Wishes:
    parsed = Protego.parse(robots)
    return Wishes(parsed.crawl_delay(AGENT) or 0, list(parsed.sitemaps))


def allows(robots: str, address: str) -> bool:
    return Protego.parse(robots).can_fetch(address, AGENT)
