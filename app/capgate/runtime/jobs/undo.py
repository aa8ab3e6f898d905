"""Taking writes back. Their capabilities know how; this knows whether it may be done, and sees that it is done once.

A run has no inverse of its own. Undoing it spends those of its steps, newest first, and passes over each that is
refused. Undoing that undo is all or nothing, as for any one write.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from capgate.infra import clock
from capgate.infra.errors import Conflict, GatewayError, NotConfigured, Unavailable
from capgate.infra.postgres import TenantConnection
from capgate.runtime.audit.repository import Events
from capgate.runtime.audit.schemas import Event
from capgate.runtime.catalog.capability import Act, Effect, Inverse
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.family import Family
from capgate.runtime.jobs.inverses import UNDONE, WRITES, Inverses
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.repository import Jobs
from capgate.runtime.jobs.states import Status
from capgate.runtime.tenants.lock import LockedTenant

EXTERNAL = "It acts in another system, where the gateway cannot take it back."
_BY_HAND = "Read the present state, and make the change that you want with a new write."
_UNDO = "job.undo"
_MOST_REASONS = 3


class Redo(Inverse):
    """The inverse of an undo. However often it goes back and forth, the capability that first wrote applies it."""

    applied_by: str
    inverse: dict[str, Any]


class Redos(Inverse):
    """The inverse of a run's undo."""

    capability: str = _UNDO
    parts: list[Redo]
    """In the order in which to apply them."""


@dataclass(frozen=True)
class Undoable:
    """One write."""

    job: JobRecord
    stored: Mapping[str, Any]

    @property
    def parts(self) -> Sequence[Inverse]:
        return _redos(self.stored) if self.job.capability == _UNDO else [Inverse.model_validate(self.stored)]


@dataclass(frozen=True)
class Plan:
    """Whether a write's target has changed since shows only in trying."""

    job: JobRecord
    steps: dict[str, Undoable | str]
    """By job id and newest first: each change, or why it cannot be taken back. A single write is its own only step."""

    @property
    def writes(self) -> list[Undoable]:
        return [step for step in self.steps.values() if isinstance(step, Undoable)]

    def acts(self, rt: Runtime) -> list[Act]:
        """What carrying it out amounts to."""
        found, known = [], rt.catalog.capabilities
        for write in self.writes:
            for inverse in write.parts:
                # A plugin's inverse may amount to something that is no capability of its own.
                like = known.get(inverse.capability) or known.get(write.job.capability)
                effect = inverse.effect or (like.effect if like else Effect.PUBLISH)
                found += [Act(name, effect) for name in (inverse.capability, *inverse.also)]
        return found


class TakenBack(NamedTuple):
    undone: list[str]
    not_undone: dict[str, str]
    """Why, by job id."""
    redo: Inverse


async def plan(rt: Runtime, db: TenantConnection, job_id: str) -> Plan:
    """Else `NotFound`, or a `Conflict` that says why there is nothing to take back."""
    job = await Jobs(db).get(job_id)
    if not job.is_parent:
        return Plan(job, {job.id: await _undoable(rt, db, job)})
    if not job.has_ended:
        raise Conflict(f"{job.id} has not ended.", hint="Cancel it, or wait for its end, and then undo it.")
    if refusal := await _spent_or_too_old(rt, db, job):
        raise refusal
    steps: dict[str, Undoable | str] = {}
    for trace in await Inverses(db).traces([child.id for child in (await Family(db).steps(job)).values()]):
        try:
            step = EXTERNAL if trace.is_external else await _undoable(rt, db, await Jobs(db).get(trace.job_id))
        except Conflict as conflict:
            step = conflict.detail
        steps[trace.job_id] = step
    if not (found := Plan(job, steps)).writes:
        raise _nothing_to_undo(job, {job_id: why for job_id, why in steps.items() if isinstance(why, str)})
    return found


async def undone_by(db: TenantConnection, job_id: str) -> str | None:
    return await Inverses(db).spent_by(job_id)


async def take_back(rt: Runtime, tx: LockedTenant, job_id: str, by: JobRecord) -> TakenBack:
    """In the transaction that ends the job `by`. The tenant's lock lets one of several that race find the inverse."""
    found = await plan(rt, tx, job_id)
    if found.job.is_parent:
        taken = await _take_back_steps(rt, tx, found, by)
    else:
        taken = TakenBack([job_id], {}, await _take_back_write(rt, tx, found.writes[0], by))
    if runs := {write.job.parent_id for write in found.writes if write.job.parent_id}:
        await Inverses(tx).review_runs(rt, runs)
    return taken


async def redo(rt: Runtime, tx: LockedTenant, job_id: str, stored: Mapping[str, Any]) -> Redo | Redos:
    """The `undo` of an undo."""
    return _inverse_of([await _apply(rt, tx, job_id, part.applied_by, part.inverse) for part in _redos(stored)])


async def _take_back_steps(rt: Runtime, tx: LockedTenant, found: Plan, by: JobRecord) -> TakenBack:
    redos, reasons = {}, {}
    for job_id, step in found.steps.items():
        if isinstance(step, str):
            reasons[job_id] = step
            continue
        try:
            async with tx.savepoint():
                redos[job_id] = await _take_back_write(rt, tx, step, by)
        except Unavailable:
            raise
        except GatewayError as refusal:
            reasons[job_id] = refusal.detail
    if not redos:
        raise _nothing_to_undo(found.job, reasons)
    await _spend(tx, found.job, by)
    return TakenBack(list(redos), reasons, _inverse_of(list(redos.values())))


async def _take_back_write(rt: Runtime, tx: LockedTenant, write: Undoable, by: JobRecord) -> Redo | Redos:
    inverse = await _apply(rt, tx, by.id, write.job.capability, write.stored)
    await _spend(tx, write.job, by)
    return inverse


async def _spend(tx: LockedTenant, job: JobRecord, by: JobRecord) -> None:
    await Inverses(tx).spend(job.id)
    await Events(tx).add([Event.new(UNDONE, job.id, actor=by.actor, agent=by.agent, by=by.id)])


async def _apply(rt: Runtime, tx: LockedTenant, job_id: str, name: str, stored: Mapping[str, Any]) -> Redo | Redos:
    capability = rt.catalog.capabilities.get(name)
    if capability is None or capability.undo is None:
        raise NotConfigured(f"This gateway has no way to undo {name}.", hint=_BY_HAND)
    inverse = await capability.undo(rt, tx, job_id, stored)
    if isinstance(inverse, Redo | Redos):
        return inverse
    kept = inverse.model_dump(mode="json")
    return Redo(**inverse.model_dump(include=set(Inverse.model_fields)), applied_by=name, inverse=kept)


def _redos(stored: Mapping[str, Any]) -> list[Redo]:
    is_several = Inverse.model_validate(stored).capability == _UNDO
    return Redos.model_validate(stored).parts if is_several else [Redo.model_validate(stored)]


def _inverse_of(changes: Sequence[Redo | Redos]) -> Redo | Redos:
    """Given the inverses of changes in the order in which those were made."""
    parts = [part for each in reversed(changes) for part in (each.parts if isinstance(each, Redos) else [each])]
    return Redos(parts=parts) if len(parts) > 1 else parts[0]


async def _undoable(rt: Runtime, db: TenantConnection, job: JobRecord) -> Undoable:
    stored = await Inverses(db).of(job.id) if job.undoable and not _is_too_old(rt, job) else None
    if stored is None:
        raise await _why_not(rt, db, job)
    return Undoable(job, stored)


def _is_too_old(rt: Runtime, job: JobRecord) -> bool:
    return job.finished_at is not None and job.finished_at + timedelta(days=rt.settings.retention_days) <= clock.now()


async def _spent_or_too_old(rt: Runtime, db: TenantConnection, job: JobRecord) -> Conflict | None:
    if by := await undone_by(db, job.id):
        rest = " A step that it left can be undone by its own id." if job.is_parent else ""
        return Conflict(f"{job.id} is already undone, by {by}.", hint=f"To bring its change back, undo {by}.{rest}")
    if _is_too_old(rt, job):
        days = rt.settings.retention_days
        return Conflict(f"{job.id} is too old: a job can be undone for {days} days.", hint=_BY_HAND)
    return None


async def _why_not(rt: Runtime, db: TenantConnection, job: JobRecord) -> Conflict:
    capability = rt.catalog.capabilities.get(job.capability)
    if capability and capability.effect not in WRITES:
        return Conflict(
            f"{job.id} is not a write: the effect of {job.capability} is {capability.effect}.",
            hint="Only jobs whose effect is write or publish can be undone. A job's `undoable` says whether it can.",
        )
    if not job.has_ended:
        return Conflict(f"{job.id} has not ended, and has changed nothing yet.", hint="Cancel it, or wait for its end.")
    if job.status is not Status.SUCCEEDED:
        how = "failed" if job.status is Status.FAILED else "was canceled"
        return Conflict(f"{job.id} {how}, so it changed nothing.", hint="There is nothing to undo.")
    if capability and capability.undo is None:
        return Conflict(f"{job.id} is a {job.capability}, which is final and has no undo.", hint=_BY_HAND)
    if refusal := await _spent_or_too_old(rt, db, job):
        return refusal
    if capability is None:
        return Conflict(f"This gateway has no way to undo {job.capability}.", hint=_BY_HAND)
    return Conflict(f"The history that undoing {job.id} needs has been purged.", hint=_BY_HAND)


def _nothing_to_undo(run: JobRecord, reasons: Mapping[str, str]) -> Conflict:
    if not reasons:
        return Conflict(f"No step of {run.id} wrote or published anything.", hint="There is nothing to undo.")
    said = [why if job_id in why else f"{job_id}: {why}" for job_id, why in reasons.items()]
    more = f" Nor can {len(said) - _MOST_REASONS} more." if len(said) > _MOST_REASONS else ""
    hint = "Where later jobs changed the same things, undo those first. Else make the change with a new write."
    return Conflict(f"No step of {run.id} can be undone. {' '.join(said[:_MOST_REASONS])}{more}", hint=hint)
