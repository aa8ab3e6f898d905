"""Fairness. Only as many of a tenant's long jobs as it may run at once are ever scheduled; the rest wait as rows.

Slots are counted from those rows, so there is nothing to leak: a slot comes back because every job ends.
"""

from capgate.infra.queue import Lane
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import step_message
from capgate.runtime.jobs.repository import Jobs
from capgate.runtime.tenants.lock import LockedTenant

# When workers are short, a tenant's first job goes before another's hundredth: a start is backdated by this many
# seconds, less one for each job that its tenant already has under way. Waiting makes up for that in the end.
HEAD_START_SECONDS = 3600


async def fill(rt: Runtime, tx: LockedTenant) -> None:
    given, taken = await Jobs(tx).give_slots(tx.limits.concurrent_jobs)
    messages = [
        step_message(Lane.STARTS, tx.tenant_id, job_id, step, min(0, ahead - HEAD_START_SECONDS))
        for ahead, (job_id, step) in enumerate(given, start=taken)
    ]
    tx.after_commit(lambda: rt.queue.send(messages))
