import re
from collections.abc import Iterable
from urllib.parse import urljoin

_IGNORED = re.compile(r"[\t\n\r]")
_WEB = re.compile(r"https?://[^/?#]", re.IGNORECASE)


def absolute(base: str, link: str | None) -> str | None:
    """As a browser would resolve it. None if it is no address at all."""
    if link is None:
        return None
    try:
        return urljoin(base, _IGNORED.sub("", link.strip())).replace(" ", "%20")
    except ValueError:
        return None


def web_link(base: str, link: str | None) -> str | None:
    address = absolute(base, link)
    return address if address and _WEB.match(address) else None


def web_links(base: str, links: Iterable[str | None]) -> tuple[str, ...]:
    resolved = (web_link(base, link) for link in dict.fromkeys(links))
    return tuple(dict.fromkeys(filter(None, resolved)))
