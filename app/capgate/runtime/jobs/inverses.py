"""What Postgres knows of undo: each write's inverse, whether it is spent, and which runs still have one to spend."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from capgate.infra.errors import OutcomeUnknown, Timeout
from capgate.runtime.audit.tables import events
from capgate.runtime.catalog.capability import Effect
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.family import UNDOING
from capgate.runtime.jobs.repository import Jobs
from capgate.runtime.jobs.states import Status
from capgate.runtime.jobs.tables import jobs

UNDONE = "job.undone"
WRITES = (Effect.WRITE, Effect.PUBLISH)


class Trace(NamedTuple):
    """A job that changed something, or may have."""

    job_id: str
    is_external: bool


class Inverses(Jobs):
    async def of(self, job_id: str) -> dict[str, Any] | None:
        return (await self._execute(self._select(jobs.c.inverse).where(jobs.c.id == job_id))).scalar()

    async def spend(self, job_id: str) -> None:
        await self._execute(self._update(jobs.c.id == job_id).values(inverse=None, undoable=False))

    async def spent_by(self, job_id: str) -> str | None:
        undone = sa.select(events.c.data["by"].astext).where(
            events.c.tenant_id == self.tenant_id, events.c.job_id == job_id, events.c.type == UNDONE
        )
        return (await self._execute(undone)).scalar()

    async def drop(self, capabilities: Sequence[str]) -> None:
        undoable = self._update(jobs.c.undoable, jobs.c.capability.in_(capabilities))
        await self._execute(undoable.values(inverse=None, undoable=False))

    async def traces(self, job_ids: Collection[str]) -> list[Trace]:
        """Among these ended jobs, newest first."""
        code = jobs.c.error["code"].astext.label("code")
        query = self._select(jobs.c.id, jobs.c.acts, jobs.c.status, jobs.c.started_at, code)
        newest_first = query.where(jobs.c.id.in_(job_ids)).order_by(jobs.c.finished_at.desc(), jobs.c.id.desc())
        found = []
        for job in await self._execute(newest_first):
            effects, succeeded = {effect for _, effect in job.acts or ()}, job.status == Status.SUCCEEDED
            was_cut_off = job.status == Status.CANCELED or job.code in (OutcomeUnknown.code, Timeout.code)
            if Effect.EXTERNAL in effects and (succeeded or (job.started_at and was_cut_off)):
                found.append(Trace(job.id, is_external=True))
            elif succeeded and not effects.isdisjoint(WRITES):
                found.append(Trace(job.id, is_external=False))
        return found

    async def review_runs(self, rt: Runtime, run_ids: Collection[str] | None = None) -> None:
        """After steps of these runs, or of any, have lost their inverses: a run with none left is not `undoable`."""
        step, adopted = jobs.alias("step"), jobs.c.attempt["adopted"]
        can_be_undone = sa.exists().where(step.c.tenant_id == self.tenant_id, step.c.undoable)
        own = can_be_undone.where(step.c.parent_id == jobs.c.id, ~step.c.label.startswith(UNDOING))
        adoptions = sa.func.jsonb_each_text(adopted).table_valued("value")
        taken_over = can_be_undone.where(step.c.id == adoptions.c.value)
        names = [name for name, capability in rt.catalog.capabilities.items() if capability.is_parent]
        spent = self._update(jobs.c.capability.in_(names), jobs.c.undoable, ~own, ~taken_over)
        if run_ids is not None:  # only a later run can have adopted their steps
            spent = spent.where(jobs.c.id >= min(run_ids), jobs.c.id.in_(run_ids) | (adopted.astext != "{}"))
        await self._execute(spent.values(undoable=False))
