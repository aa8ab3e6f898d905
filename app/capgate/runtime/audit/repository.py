from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from capgate.infra.postgres import TENANT, Repository, given
from capgate.infra.prepared import Prepared
from capgate.runtime.audit.schemas import Event
from capgate.runtime.audit.tables import events
from capgate.runtime.jobs.tables import jobs

_FIELDS = given(*(events.c[name] for name in Event.model_fields))
_JOB_AGENT = sa.select(jobs.c.agent).where(jobs.c.id == _FIELDS["job_id"]).scalar_subquery()
# A write is repeated when the answer to its COMMIT is lost.
_ADD = Prepared(
    insert(events).values(**_FIELDS, tenant_id=TENANT, job_agent=_JOB_AGENT).on_conflict_do_nothing().inline()
)


class Events(Repository):
    table = events

    async def add(self, new: Sequence[Event]) -> None:
        await self._run_for_each(_ADD, map(vars, new))

    async def of_job(self, job_id: str, *, after: str | None, limit: int) -> list[Event]:
        """Oldest first, from the one that follows the event `after`, or from the start if the job has no such event."""
        query = self._select().where(events.c.job_id == job_id).order_by(events.c.position).limit(limit)
        if after:
            seen = self._select(events.c.position).where(events.c.job_id == job_id, events.c.id == after)
            query = query.where(events.c.position > sa.func.coalesce(seen.correlate(None).scalar_subquery(), 0))
        return [Event.model_validate(row) for row in await self._execute(query)]
