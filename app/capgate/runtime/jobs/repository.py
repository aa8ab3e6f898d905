from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from capgate.infra import clock
from capgate.infra.errors import NotFound
from capgate.infra.postgres import Repository, Time, from_now
from capgate.infra.text import shorten
from capgate.runtime.catalog.provider import Finished
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.schemas import JobQuery
from capgate.runtime.jobs.states import Status
from capgate.runtime.jobs.tables import jobs

RECORD = tuple(jobs.c[name] for name in JobRecord.model_fields)
UNFINISHED = jobs.c.finished_at.is_(None)
SCHEDULED = jobs.c.due_at.is_not(None)
# A stopped job can linger at its vendor, and tie up a worker. Beyond this many, each still takes a slot.
FREE_LINGERERS = 3


class Jobs(Repository):
    table = jobs

    async def add(self, job: JobRecord, *, lease_seconds: float | None) -> bool:
        """False if another job has its idempotency key."""
        new = self._insert(lease_until=lease_seconds and from_now(lease_seconds)).on_conflict_do_nothing()
        values = {name: value for name, value in job if name != "tenant_id"}
        return (await self._execute(new, values)).rowcount == 1

    async def get(self, job_id: str, *, lock: bool = False) -> JobRecord:
        query = self._select(*RECORD).where(jobs.c.id == job_id)
        row = (await self._execute(query.with_for_update() if lock else query)).first()
        if row is None:
            raise NotFound(f"There is no job '{shorten(job_id)}'.")
        return JobRecord.model_validate(row)

    async def with_key(self, idempotency_key: str) -> JobRecord | None:
        row = (await self._execute(self._select(*RECORD).where(jobs.c.idempotency_key == idempotency_key))).first()
        return JobRecord.model_validate(row) if row else None

    async def page(self, asked: JobQuery) -> tuple[list[JobRecord], str | None]:
        query = self._matching(self._select(*RECORD), asked.model_dump(include={"status", "parent_id", "agent"}))
        if asked.capability and "*" in asked.capability:
            query = query.where(jobs.c.capability.like(asked.capability.replace("_", r"\_").replace("*", "%")))
        elif asked.capability:
            query = query.where(jobs.c.capability == asked.capability)
        if asked.status:
            query = query.where(~UNFINISHED if asked.status.is_final else UNFINISHED)  # says the same, and has an index
        rows, cursor = await self._page(query, asked)
        return [JobRecord.model_validate(row) for row in rows], cursor

    async def count_unfinished(self) -> int:
        return int((await self._execute(self._select(sa.func.count()).where(UNFINISHED))).scalar_one())

    async def count_awaiting_approval(self) -> int:
        waiting = self._select(sa.func.count()).where(UNFINISHED, jobs.c.status == Status.AWAITING_APPROVAL)
        return int((await self._execute(waiting)).scalar_one())

    async def unfinished_ids(self) -> Sequence[str]:
        """Newest first, so that ending them in this order gives no slot to one that is about to end."""
        return (
            (await self._execute(self._select(jobs.c.id).where(UNFINISHED).order_by(jobs.c.id.desc()))).scalars().all()
        )

    async def give_slots(self, slots: int | None) -> tuple[list[tuple[str, int]], int]:
        """Schedule the longest-waiting jobs that fit. Answers their ids and steps, and how many had a slot before."""
        long = self._select(jobs.c.id).where(UNFINISHED, jobs.c.long).correlate(None)
        taken = long.with_only_columns(sa.func.count()).where(SCHEDULED).scalar_subquery()
        waiting = long.where(~SCHEDULED, jobs.c.status != Status.AWAITING_APPROVAL).order_by(jobs.c.id)
        if slots is not None:
            lingering = self._select(sa.func.count()).where(~UNFINISHED, SCHEDULED).correlate(None).scalar_subquery()
            free = sa.literal(slots, sa.BigInteger) - taken - sa.func.greatest(0, lingering - FREE_LINGERERS)
            waiting = waiting.limit(sa.func.greatest(0, free))
        from_slot = sa.literal(clock.now(), Time) + jobs.c.time_limit
        deadline = sa.case((jobs.c.timeout_seconds.is_(None), from_slot), else_=jobs.c.deadline)
        give = self._update(jobs.c.id.in_(waiting)).values(due_at=sa.func.now(), deadline=deadline)
        rows = (await self._execute(give.returning(jobs.c.id, jobs.c.step, taken.label("taken")))).all()
        return sorted((row.id, row.step) for row in rows), rows[0].taken if rows else 0

    async def claim(self, job_id: str, step: int, lease_seconds: float) -> tuple[JobRecord, bool] | None:
        """Take the lease, if the job is still at `step` and free. Also answers whether someone's lease had lapsed."""
        free = jobs.c.lease_until.is_(None) | (jobs.c.lease_until < sa.func.now())
        # A subquery in RETURNING sees the row as it was.
        lapsed = self._select(jobs.c.lease_until.is_not(None)).where(jobs.c.id == job_id).correlate(None)
        claim = self._update(jobs.c.id == job_id, jobs.c.step == step, SCHEDULED, free)
        claim = claim.values(step=step + 1, lease_until=from_now(lease_seconds))
        row = (await self._execute(claim.returning(*RECORD, lapsed.scalar_subquery().label("lapsed")))).first()
        return (JobRecord.model_validate(row), row.lapsed) if row else None

    async def update(self, job: JobRecord, /, **values: Any) -> bool:
        """False, and nothing is written, if the job has changed hands since it was read."""
        held = self._update(jobs.c.id == job.id, jobs.c.step == job.step)
        return (await self._execute(held.values(values))).rowcount == 1

    async def let_go(self, job: JobRecord, /, *, due_in: float | None, **values: Any) -> bool | None:
        """As `update`, for a parent. Answers whether it was made due while it was held; None if it is not held."""
        woken = jobs.c.due_at != job.due_at
        due_at = sa.case((woken, jobs.c.due_at), else_=sa.null() if due_in is None else from_now(due_in))
        held = self._update(jobs.c.id == job.id, jobs.c.step == job.step).values(**values, due_at=due_at)
        is_due = sa.func.coalesce(jobs.c.due_at <= sa.func.clock_timestamp(), False)
        return (await self._execute(held.returning(is_due))).scalar()

    async def drop_inverses(self, capabilities: Sequence[str]) -> None:
        undoable = self._update(jobs.c.undoable, jobs.c.capability.in_(capabilities))
        await self._execute(undoable.values(inverse=None, undoable=False))

    async def kept_result(self, job_id: str) -> Finished | None:
        kept = (await self._execute(self._select(jobs.c.kept_result).where(jobs.c.id == job_id))).scalar()
        return None if kept is None else Finished.model_validate(kept)
