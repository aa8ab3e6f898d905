"""The one way in which a site changes, and the record from which the change can be taken back."""

from datetime import timedelta
from typing import Any

from pydantic import Field

from capgate.capabilities.page.records import DraftSettings, SiteRecord, SiteState, VersionRecord
from capgate.capabilities.page.repository import Sites, Versions
from capgate.infra import clock
from capgate.runtime.catalog.capability import Inverse
from capgate.runtime.context import Runtime
from capgate.runtime.tenants.lock import LockedTenant


class SiteInverse(Inverse):
    site_id: str
    site: str
    before: SiteState | None
    """None where the job made the site. A higher `latest_version` after it is the version that it added."""
    after: SiteState
    first_published: int | None = None
    """The version that had never been live until then."""
    cleared: dict[int, DraftSettings] = Field(default_factory=dict)
    """By version, the settings that drafts lost because this job set them on the site."""


async def change(rt: Runtime, tx: LockedTenant, site: SiteRecord, undone_by: str, **new: Any) -> SiteInverse:
    """A single row says what is live, so a switch is atomic."""
    changed = site.model_copy(update={**new, "updated_at": clock.now()})
    await Sites(tx).save(changed)
    if site.live_version not in (None, changed.live_version):
        await Versions(tx).note_replaced(site)
    await Versions(tx).set_expiry(changed, timedelta(days=rt.settings.retention_days))
    # The later wish wins: no draft from before it may bring back its own setting.
    wished_at = new.get("live_version") or site.latest_version + 1
    cleared = await Versions(tx).clear_drafts(site, new.keys() & DraftSettings.model_fields.keys(), before=wished_at)
    before = site.state if site.latest_version else None
    return SiteInverse(
        capability=undone_by, site_id=site.id, site=site.name, before=before, after=changed.state, cleared=cleared
    )


async def go_live(rt: Runtime, tx: LockedTenant, site: SiteRecord, version: VersionRecord) -> SiteInverse:
    """Only the first time does a version bring its settings: a rollback must not bring back an old password."""
    is_a_draft = version.published_at is None
    settings = version.model_dump(include={"spa", "password_hash"}, exclude_none=True) if is_a_draft else {}
    numbers = {"live_version": version.version, "latest_version": max(site.latest_version, version.version)}
    undone_by = "page.publish" if site.live_version else "page.unpublish"
    inverse = await change(rt, tx, site, undone_by, **numbers, **settings)
    if is_a_draft:
        await Versions(tx).note_published(site, version.version)
        inverse.first_published = version.version
    return inverse
