"""Which addresses belong to a crawl, and which are the same page."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from urllib.parse import unquote

from yarl import URL

_TRACKING = re.compile(r"utm_\w+|gclid|fbclid|msclkid")
_ORIGIN = re.compile(r"^https?://[^/]*", re.IGNORECASE)
_NOT_A_PAGE = re.compile(
    r"\.(png|jpe?g|gif|webp|avif|svg|ico|mp[34]|mov|webm|wav|ogg|woff2?|ttf|css|zip|t?gz|bz2|xz|7z|dmg|exe|iso|whl)$",
    re.IGNORECASE,
)


def site_of(url: URL) -> str:
    """Its host and any unusual port. http and https, and the host with and without `www.`, are one site."""
    host = (url.raw_host or "").lower().rstrip(".").removeprefix("www.")
    return host if url.is_default_port() else f"{host}:{url.port}"


def identity(url: URL) -> str:
    """The same for every spelling of one page's address."""
    plain = URL(str(url))  # settles escapes and dot segments
    pairs = (pair for pair in plain.raw_query_string.split("&") if not _TRACKING.fullmatch(pair.partition("=")[0]))
    return f"{site_of(plain)}{plain.raw_path}?{'&'.join(sorted(filter(None, pairs)))}"


def is_plainly_no_page(url: URL) -> bool:
    return bool(_NOT_A_PAGE.search(url.path))


def check_pattern(text: str) -> str:
    """People paste whole addresses too, and leave out the first slash."""
    pattern = text.strip()
    if not pattern or pattern.startswith(("^", ".*")) or pattern.endswith("$"):
        raise ValueError("must be a path such as /docs/ or /blog/*/comments, not a regular expression")
    pattern = _ORIGIN.sub("", pattern)
    return pattern if pattern.startswith(("/", "*")) else f"/{pattern}"


def matches(url: URL, patterns: Sequence[str]) -> bool:
    # With a slash too, so that /docs/* takes in /docs.
    forms = (url.path, f"{url.path}/", unquote(url.raw_path_qs))
    return any(fnmatchcase(form, glob) for glob in map(_glob, patterns) for form in forms)


def _glob(pattern: str) -> str:
    literal = unquote(pattern).replace("[", "[[]").replace("?", "[?]")
    return literal if "*" in pattern else f"{literal}*"
