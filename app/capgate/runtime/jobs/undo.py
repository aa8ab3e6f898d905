"""Taking a write back. Its capability knows how; this knows whether it may be done, and sees that it is done once."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from capgate.infra import clock
from capgate.infra.errors import Conflict, Forbidden, NotConfigured
from capgate.infra.postgres import TenantConnection
from capgate.runtime.audit.repository import Events
from capgate.runtime.audit.schemas import Actor, Event
from capgate.runtime.audit.tables import events
from capgate.runtime.catalog.capability import Act, Effect, Inverse
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.repository import Jobs
from capgate.runtime.jobs.states import Status
from capgate.runtime.jobs.tables import jobs
from capgate.runtime.tenants.lock import LockedTenant

UNDONE = "job.undone"
_WRITES = (Effect.WRITE, Effect.PUBLISH)
_BY_HAND = "Read the present state, and make the change that you want with a new write."


class Redo(Inverse):
    """The inverse of an undo. However often it goes back and forth, the capability that first wrote applies it."""

    applied_by: str
    inverse: dict[str, Any]


@dataclass(frozen=True)
class Undoable:
    job: JobRecord
    inverse: Mapping[str, Any]
    act: Act
    """What taking it back amounts to."""


class _Inverses(Jobs):
    async def of(self, job_id: str) -> dict[str, Any] | None:
        return (await self._execute(self._select(jobs.c.inverse).where(jobs.c.id == job_id))).scalar()

    async def spend(self, job_id: str) -> None:
        await self._execute(self._update(jobs.c.id == job_id).values(inverse=None, undoable=False))

    async def spent_by(self, job_id: str) -> str | None:
        undone = sa.select(events.c.data["by"].astext).where(
            events.c.tenant_id == self.tenant_id, events.c.job_id == job_id, events.c.type == UNDONE
        )
        return (await self._execute(undone)).scalar()


async def undoable(rt: Runtime, db: TenantConnection, job_id: str) -> Undoable:
    """Else `NotFound`, or a `Conflict` that says why not. Whether its target has changed since shows only in trying."""
    job = await Jobs(db).get(job_id)
    inverse = await _Inverses(db).of(job_id) if job.undoable and not _is_too_old(rt, job) else None
    if inverse is None:
        raise await _why_not(rt, db, job)
    name = inverse["capability"]
    # A plugin's inverse may amount to something that is no capability of its own.
    like = rt.catalog.capabilities.get(name) or rt.catalog.capabilities.get(job.capability)
    effect = inverse.get("effect") or (like.effect if like else Effect.PUBLISH)
    return Undoable(job, inverse, Act(name, Effect(effect)))


async def undone_by(db: TenantConnection, job_id: str) -> str | None:
    return await _Inverses(db).spent_by(job_id)


async def take_back(rt: Runtime, tx: LockedTenant, job_id: str, by: JobRecord) -> Redo:
    """In the transaction that ends the job `by`. The tenant's lock lets one of several that race find the inverse."""
    found = await undoable(rt, tx, job_id)
    if found.job.actor is Actor.OWNER and by.actor is not Actor.OWNER:
        raise Forbidden("The owner key made this job, so the API key cannot undo it.")
    redo = await _apply(rt, tx, by.id, found.job.capability, found.inverse)
    await _Inverses(tx).spend(job_id)
    await Events(tx).add([Event.new(UNDONE, job_id, actor=by.actor, agent=by.agent, by=by.id)])
    return redo


async def redo(rt: Runtime, tx: LockedTenant, job_id: str, stored: Mapping[str, Any]) -> Redo:
    """The `undo` of an undo."""
    kept = Redo.model_validate(stored)
    return await _apply(rt, tx, job_id, kept.applied_by, kept.inverse)


async def _apply(rt: Runtime, tx: LockedTenant, job_id: str, name: str, stored: Mapping[str, Any]) -> Redo:
    capability = rt.catalog.capabilities.get(name)
    if capability is None or capability.undo is None:
        raise NotConfigured(f"This gateway has no way to undo {name}.", hint=_BY_HAND)
    inverse = await capability.undo(rt, tx, job_id, stored)
    if isinstance(inverse, Redo):
        return inverse
    kept = inverse.model_dump(mode="json")
    return Redo(**inverse.model_dump(include=set(Inverse.model_fields)), applied_by=name, inverse=kept)


def _is_too_old(rt: Runtime, job: JobRecord) -> bool:
    return job.finished_at is not None and job.finished_at + timedelta(days=rt.settings.retention_days) <= clock.now()


async def _why_not(rt: Runtime, db: TenantConnection, job: JobRecord) -> Conflict:
    capability = rt.catalog.capabilities.get(job.capability)
    if capability and capability.effect not in _WRITES:
        return Conflict(
            f"{job.id} is not a write: the effect of {job.capability} is {capability.effect}.",
            hint="Only jobs whose effect is write or publish can be undone. A job's `undoable` says whether it can.",
        )
    if not job.has_ended:
        return Conflict(f"{job.id} has not ended, and has changed nothing yet.", hint="Cancel it, or wait for its end.")
    if job.status is not Status.SUCCEEDED:
        how = "failed" if job.status is Status.FAILED else "was canceled"
        return Conflict(f"{job.id} {how}, so it changed nothing.", hint="There is nothing to undo.")
    if by := await _Inverses(db).spent_by(job.id):
        return Conflict(f"{job.id} is already undone, by {by}.", hint=f"To bring its change back, undo {by}.")
    if _is_too_old(rt, job):
        days = rt.settings.retention_days
        return Conflict(f"{job.id} is too old: a job can be undone for {days} days.", hint=_BY_HAND)
    if capability is None or capability.undo is None:
        return Conflict(f"This gateway has no way to undo {job.capability}.", hint=_BY_HAND)
    return Conflict(f"The history that undoing {job.id} needs has been purged.", hint=_BY_HAND)
