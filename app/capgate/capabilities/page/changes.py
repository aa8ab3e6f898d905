"""The one way in which a site changes: from one snapshot to another. An undo is the same move, the other way."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from capgate.capabilities.page.records import DraftSettings, SiteRecord, SiteState, VersionRecord, VersionState
from capgate.capabilities.page.repository import Sites, Versions
from capgate.infra import clock
from capgate.infra.errors import Conflict
from capgate.runtime.catalog.capability import Act, Effect, Inverse
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant

DRAFTS = Act("page.deploy", Effect.WRITE)
PUBLISHES = Act("page.publish", Effect.PUBLISH)
CONFIGURES = Act("page.configure", Effect.PUBLISH)
UNPUBLISHES = Act("page.unpublish", Effect.PUBLISH)
DELETES = Act("page.delete", Effect.PUBLISH)
RESTORES = Act("page.deploy", Effect.PUBLISH)

_BY_HAND = "Make the change that you want with page.deploy, page.publish or page.configure."


class Snapshot(BaseModel):
    site: SiteState
    versions: dict[int, VersionState]
    """Only those that the change touches."""


class SiteInverse(Inverse):
    effect: Effect
    """Of taking it back. Withdrawing a draft is only a write."""
    done: Act
    """What the change itself amounts to, and so undoing its undo."""
    site_id: str
    site: str
    at: datetime
    before: Snapshot
    after: Snapshot


async def change(run: Run, tx: LockedTenant, site: SiteRecord, act: Act, **new: Any) -> SiteInverse:
    """A single row says what is live, so a switch is atomic. A version that it adds is stored already, as withdrawn."""
    now = clock.now()
    changed = site.state.model_copy(update={**new, "changed_by": run.job.id, "updated_at": now})
    settings = new.keys() & DraftSettings.model_fields.keys()
    numbers = {site.live_version, changed.live_version, changed.latest_version}
    was = await Versions(tx).states(site, filter(None, numbers), or_drafts_with=settings)
    # The later wish wins: no draft from before it may bring back its own setting.
    wished_at = new.get("live_version") or site.latest_version + 1

    def next_state(number: int, state: VersionState) -> VersionState:
        update: dict[str, Any] = {"withdrawn": False} if number == changed.latest_version else {}
        if number == changed.live_version:
            update["published_at"] = state.published_at or now
        elif number == site.live_version:
            update["replaced_at"] = now
        elif number < wished_at and state.published_at is None:
            update |= dict.fromkeys(settings)
        return state.model_copy(update=update)

    touched = {number: to for number, state in was.items() if (to := next_state(number, state)) != state}
    # Before its first deploy, a site is as good as deleted.
    earlier = site.state if site.latest_version else site.state.model_copy(update={"deleted": True})
    before = Snapshot(site=earlier, versions={number: was[number] for number in touched})
    after = Snapshot(site=changed, versions=touched)
    return await _move(run.rt, tx, site, before, after, done=act, back=_opposite(act, earlier))


async def go_live(run: Run, tx: LockedTenant, site: SiteRecord, version: VersionRecord) -> SiteInverse:
    numbers = {"live_version": version.version, "latest_version": max(site.latest_version, version.version)}
    return await change(run, tx, site, PUBLISHES, **numbers, **version.brings.model_dump(exclude_none=True))


async def undo(rt: Runtime, tx: LockedTenant, job_id: str, stored: Mapping[str, Any]) -> SiteInverse:
    """`changed_by` goes back with all the rest, so that the job before this one is then the last to have changed it."""
    inverse = SiteInverse.model_validate(stored)
    site = await _as_it_was_left(tx, inverse)
    await _require_versions(tx, site, inverse.before)
    done = Act(inverse.capability, inverse.effect)
    return await _move(rt, tx, site, inverse.after, inverse.before, done=done, back=inverse.done)


def _opposite(act: Act, before: SiteState) -> Act:
    if act in (DRAFTS, CONFIGURES):
        return act
    if before.deleted:
        return DELETES
    if before.live_version:
        return PUBLISHES
    return RESTORES if act == DELETES else UNPUBLISHES


async def _move(
    rt: Runtime, tx: LockedTenant, site: SiteRecord, before: Snapshot, after: Snapshot, *, done: Act, back: Act
) -> SiteInverse:
    site = site.model_copy(update={**dict(after.site), "versions_made": max([site.versions_made, *after.versions])})
    await Sites(tx).save(site)
    await Versions(tx).set_states(site, after.versions)
    await Versions(tx).set_expiry(site, timedelta(days=rt.settings.retention_days))
    return SiteInverse(
        **back._asdict(),
        outcome=f"The site {site.name} will then be {_in_words(before.site)}.",
        about=site.id,
        done=done,
        site_id=site.id,
        site=site.name,
        at=clock.now(),
        before=before,
        after=after,
    )


def _in_words(state: SiteState) -> str:
    if state.deleted or not state.live_version:
        return "gone" if state.deleted else "offline"
    return f"live at version {state.live_version}, with {'a' if state.password_hash else 'no'} password"


async def _as_it_was_left(tx: LockedTenant, inverse: SiteInverse) -> SiteRecord:
    site = await Sites(tx).with_id(inverse.site_id)
    if site is None:
        raise Conflict(f"The site '{inverse.site}' is no longer kept: it has expired or was purged.", hint=_BY_HAND)
    # Once a site is gone, its name may have passed to another.
    later = site if site.changed_by != inverse.after.site.changed_by else await Sites(tx).namesake(site, inverse.at)
    if later is None:
        return site
    if later.changed_by is None or later.updated_at < inverse.after.site.updated_at:
        raise Conflict(f"A later undo has changed the site '{site.name}'.", hint="Undo that job first.")
    detail = f"A later job, {later.changed_by}, has changed the site '{site.name}'."
    raise Conflict(detail, hint="Undo the later jobs first, newest first.")


async def _require_versions(tx: LockedTenant, site: SiteRecord, wanted: Snapshot) -> None:
    """The one that is to be live, and a withdrawn one that is to come back."""
    coming_back = wanted.site.latest_version if wanted.site.latest_version > site.latest_version else None
    needed = {number for number in (wanted.site.live_version, coming_back) if number}
    if gone := needed - (await Versions(tx).states(site, needed)).keys():
        detail = f"Version {min(gone)} of the site '{site.name}' is no longer kept: it has expired or was purged."
        raise Conflict(detail, hint=_BY_HAND)
