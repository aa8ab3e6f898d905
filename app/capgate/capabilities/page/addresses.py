"""Hosts under the pages domain: `<site>-<random>` for a site, and `preview--<random>` for each of its versions."""

import secrets
import string
from urllib.parse import quote

from capgate.capabilities.page.repository import Sites, Versions
from capgate.infra.settings import Settings
from capgate.runtime.context import Runtime

# No site's label begins so, because a name has no two hyphens in a row.
_PREVIEW = "preview--"


def new_site_label(name: str) -> str:
    """Nobody can choose one, so the host of a deleted site does not come back as someone else's."""
    return f"{name}-{_random(12)}"


def new_preview_label() -> str:
    return _PREVIEW + _random(26)


def is_preview(label: str) -> bool:
    return label.startswith(_PREVIEW)


def url_of(settings: Settings, label: str) -> str:
    return f"{settings.pages_origin(label)}/"


async def address_of(rt: Runtime, tenant_id: str, site: str, version: int | None, path: str) -> str:
    """Where the tenant's own jobs can fetch a page, with no password and at any age. Else `NotFound`.

    With no `version` it is the live one, or the newest if the site is not published. `path` may have a query.
    """
    async with rt.db.connect(tenant_id) as db:
        found = await Sites(db).get(site.lower())
        if version is None and found.live_version:
            label = found.label
        else:
            label = (await Versions(db).get(found, found.latest_version if version is None else version)).preview_label
    return url_of(rt.settings, label) + quote(path.lstrip("/"), safe="/?#&=%+,:;@")


def _random(length: int) -> str:
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(length))
