"""A page that was loaded just before a switch gets its styles, scripts and images from its own version.

When a browser opens a page, a cookie notes the version. What the page then asks for comes from that version, until
it has been out of service for `GRACE`. Opening any page moves the browser on to the live version. The cookie says
nothing about the visitor, and is signed so that nobody can ask for a version that they were never shown.
"""

import re
from datetime import timedelta

from capgate.infra.vault import Vault
from capgate.runtime.visits.visit import Visit

GRACE = timedelta(minutes=10)
COOKIE = "capgate_version"
_COOKIES = re.compile(rf"(?:^|;)\s*{COOKIE}=([0-9]{{1,9}})\.([0-9a-f]+)")


def opens_a_page(visit: Visit) -> bool:
    # Over plain HTTP, browsers send no Sec-Fetch headers.
    if destination := visit.headers.get("sec-fetch-dest"):
        return destination == "document" or (destination == "empty" and _accepts_html(visit))
    return _accepts_html(visit)


def pinned_version(vault: Vault, visit: Visit, label: str) -> int | None:
    """The version of the page that makes this request, if a page does."""
    if opens_a_page(visit) or not visit.headers.keys() & {"sec-fetch-dest", "referer"}:
        return None
    cookies = _COOKIES.findall(visit.headers.get("cookie", ""))
    return next((int(number) for number, mark in cookies if vault.is_signed("pins", f"{label} {number}", mark)), None)


def cookie(vault: Vault, visit: Visit, label: str, version: int) -> str:
    secure = "; Secure" if visit.url.scheme == "https" else ""
    return f"{COOKIE}={version}.{vault.sign('pins', f'{label} {version}')}; Path=/; HttpOnly; SameSite=Lax{secure}"


def _accepts_html(visit: Visit) -> bool:
    """As a navigation does, and a service worker or a router that fetches the next page."""
    return "text/html" in visit.headers.get("accept", "")
