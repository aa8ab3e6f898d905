"""Fairness. Only as many of a tenant's long jobs as it may run at once are ever scheduled; the rest wait as rows.

Slots are counted from those rows, so there is nothing to leak: a slot comes back because every job ends.
"""

from capgate.infra.queue import Lane
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import step_message
from capgate.runtime.jobs.repository import Jobs
from capgate.runtime.tenants.lock import LockedTenant

_HEAD_START_SECONDS = 24 * 3600
_SECONDS_PER_JOB_AHEAD = 10


def backdating(ahead: int) -> float:
    """The delay for a message whose tenant has `ahead` jobs before it.

    When workers are short, this puts one tenant's first job before another's hundredth. Waiting makes up for it.
    """
    return min(0, ahead * _SECONDS_PER_JOB_AHEAD - _HEAD_START_SECONDS)


async def fill(rt: Runtime, tx: LockedTenant) -> None:
    given, taken = await Jobs(tx).give_slots(tx.limits.concurrent_jobs)
    messages = [
        step_message(Lane.STARTS, tx.tenant_id, job_id, step, backdating(ahead))
        for ahead, (job_id, step) in enumerate(given, start=taken)
    ]
    tx.after_commit(lambda: rt.queue.send(messages))
