"""The end of a job. Status, credits, call count, event, webhook deliveries and the freed slot commit together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import structlog

from capgate.infra import clock
from capgate.infra.errors import GatewayError, OutcomeUnknown
from capgate.runtime.artifacts import holding
from capgate.runtime.audit.repository import Events
from capgate.runtime.audit.schemas import Actor, Event
from capgate.runtime.catalog.capability import Inverse
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import family, pins, slots
from capgate.runtime.jobs.notify import notify
from capgate.runtime.jobs.record import JobRecord, Phase, ended
from capgate.runtime.jobs.repository import AT_ONCE, Jobs
from capgate.runtime.jobs.schemas import JobError
from capgate.runtime.jobs.states import Status, move
from capgate.runtime.limits import ledger
from capgate.runtime.limits.quotas import quotas_on
from capgate.runtime.limits.repository import DailyUsage
from capgate.runtime.tenants.lock import LockedTenant

log = structlog.get_logger()


@dataclass(frozen=True)
class Ending:
    status: Status
    credits: int = 0
    output: dict[str, Any] | None = None
    error: JobError | None = None
    inverse: Inverse | None = None
    actor: Actor = Actor.SYSTEM
    agent: str | None = None

    @classmethod
    def failure(cls, error: GatewayError, credits: int = 0) -> "Ending":
        return cls(Status.FAILED, credits, error=JobError.of(error))


async def finish(
    rt: Runtime, tx: LockedTenant, job: JobRecord, ending: Ending, notes: Sequence[Event] = ()
) -> JobRecord:
    """`job` is locked and unfinished. `notes` are events that its holder has yet to write."""
    if job.is_parent:
        job, ending = await _with_its_children(rt, tx, job, ending)
    code = ending.error and ending.error.code
    still_at_vendor = ending.status is not Status.SUCCEEDED and job.attempt.running is not None
    values: dict[str, Any] = {
        "status": move(job.status, ending.status),
        "output": ending.output,
        "error": ending.error,
        "charged": min(ending.credits, job.reserved),
        "progress": None,
        "passwords": None,
        "undoable": ending.inverse is not None or (job.is_parent and await _has_writes(tx, job)),
        "finished_at": clock.now(),
        "step": job.step + 1,  # so whoever holds the lease has lost it
    }
    due_at = AT_ONCE if still_at_vendor else None
    if job.attempt.phase is Phase.SUBMITTING and code != OutcomeUnknown.code:
        # Its holder hears the submit out, and then clears this. If that dies, a last step does.
        due_at = timedelta(seconds=rt.settings.vendor_timeout_seconds)
    await Jobs(tx).update(
        job,
        **values,
        model=job.model,
        attempt=job.attempt,
        inverse=ending.inverse,
        due_at=due_at,
        lease_until=None,
        kept_result=None,
    )
    job = job.model_copy(update=values)
    tx.after_commit(lambda: _count(rt, job))

    await _settle(rt, tx, job)
    if job.has_pins:
        await pins.release(tx, job.id)
    if job.borrowed:
        await holding.keep_only_while_held(tx, job.borrowed)
    event = Event.new(
        f"job.{job.status}",
        job.id,
        actor=ending.actor,
        agent=ending.agent,
        model=job.model or None,
        charged=job.charged,
        code=code,
    )
    await Events(tx).add([*notes, event])
    await notify(rt, tx, job, event)
    tx.after_commit(lambda: rt.signals.announce(ended(job.id)))
    if still_at_vendor:
        tx.after_commit(lambda: rt.queue.send([job.message()]))
    await family.wake_parent(rt, tx, job)
    if job.long:
        await slots.fill(rt, tx)
    return job


async def cancel_children(
    rt: Runtime, tx: LockedTenant, children: Iterable[JobRecord], actor: Actor = Actor.SYSTEM, agent: str | None = None
) -> None:
    for child in children:
        # The operator cancels only to erase the tenant, and charges nothing for that.
        credits = 0 if actor is Actor.ADMIN else child.owed_if_stopped
        await finish(rt, tx, child, Ending(Status.CANCELED, credits, actor=actor, agent=agent))


async def _with_its_children(rt: Runtime, tx: LockedTenant, job: JobRecord, ending: Ending) -> tuple[JobRecord, Ending]:
    """No child outlives its parent."""
    if unfinished := await family.Family(tx).unfinished(job.id):
        await cancel_children(rt, tx, unfinished, ending.actor, ending.agent)
        totals = (await Jobs(tx).get(job.id)).model_dump(include={"children_reserved", "children_charged"})
        job = job.model_copy(update=totals)
    capability = rt.catalog.capabilities.get(job.capability)
    if ending.output is None and capability and capability.salvage:
        ending = replace(ending, output=(await capability.salvage(rt, tx, job)).model_dump(mode="json"))
    return job, ending


async def _has_writes(tx: LockedTenant, parent: JobRecord) -> bool:
    return any(child.undoable for child in (await family.Family(tx).steps(parent)).values())


async def _settle(rt: Runtime, tx: LockedTenant, job: JobRecord) -> None:
    await ledger.settle(rt, tx, job.day, reserved=job.reserved, charged=job.charged)
    counts = job.status is Status.SUCCEEDED or job.charged > 0 or _outcome_is_unknown(job)
    # Admission counted the call under the first model.
    first, usage = job.offers[0].model, DailyUsage(tx)
    stays = counts and job.model == first
    if not stays:
        await usage.add(job.day, job.capability, first, calls=-1)
    if counts:
        await usage.add(job.day, job.capability, job.model, calls=0 if stays else 1, credits=job.charged)
    else:
        quotas = quotas_on(tx.limits, job.capability)
        tx.after_commit(lambda: rt.quotas.release(job.tenant_id, quotas, job.day, job.hold_name))


def _outcome_is_unknown(job: JobRecord) -> bool:
    return job.attempt.phase is Phase.SUBMITTING or (job.error is not None and job.error.code == OutcomeUnknown.code)


def _count(rt: Runtime, job: JobRecord) -> None:
    code = job.error.code if job.error else ""
    # Tenants choose the names within a family, and labels must stay few.
    label = next((f"{each}*" for each in rt.catalog.families if job.capability.startswith(each)), job.capability)
    rt.metrics.jobs.labels(label, job.status, code).observe(-clock.seconds_until(job.created_at))
    log.info(
        "job ended", tenant_id=job.tenant_id, job_id=job.id, status=job.status, code=code or None, charged=job.charged
    )
