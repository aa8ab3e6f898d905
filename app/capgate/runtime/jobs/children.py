"""What a parent's function is given: its children as they stand, a way to admit more, and a way to wait for them.

A child is an ordinary job. Its parent has one for each label, whoever holds the parent and however often it is asked.
"""

import json
import re
from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Any, NoReturn, Self

from capgate.infra import clock
from capgate.infra.errors import FieldError, InvalidInput, QuotaExceeded, RateLimited
from capgate.runtime.catalog import lookup
from capgate.runtime.jobs import step, stop
from capgate.runtime.jobs.admit import admit
from capgate.runtime.jobs.family import Child, Family
from capgate.runtime.jobs.finish import cancel_children
from capgate.runtime.jobs.pause import WaitForChildren
from capgate.runtime.jobs.plan import Descent
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.run import Run
from capgate.runtime.jobs.schemas import Progress, RunRequest
from capgate.runtime.jobs.states import Status
from capgate.runtime.tenants.lock import locked, read_tenant
from capgate.runtime.tenants.schemas import Caller

# An artifact may have been put into a text, where its quotes are escaped for JSON or for a page.
_LINK_SIGNATURE = re.compile(r"\?expires=[0-9]+&(?:amp;)?signature=[\w-]+|url_expires_at\D{1,30}[0-9-]{10}T[0-9:]{8}Z")


class NotYet(Exception):
    """A limit of the tenant's holds the child back, and will let it in soon."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Children:
    def __init__(self, run: Run, caller: Caller, by_label: dict[str, Child]) -> None:
        self._rt, self._lease, self._spent = run.rt, run.lease, run.job.children_reserved
        self.caller, self.by_label = caller, by_label

    @classmethod
    async def of(cls, run: Run) -> Self:
        parent = run.job
        async with run.rt.db.connect(run.tenant_id) as db:
            tenant, by_label = await read_tenant(db), await Family(db).children(parent)
        if (left := parent.attempt.seconds_left) is not None:
            run.lease.change(deadline=clock.now() + timedelta(seconds=left))
            run.lease.change_attempt(seconds_left=None)
        return cls(run, Caller(tenant, parent.actor, parent.agent, run.lease.traceparent, parent.request_id), by_label)

    def digest(self, capability: str, model: str | None, given: Mapping[str, Any]) -> str:
        """The same for the same work, whenever its links were signed. It is keyed, for an input may hold a password."""
        return self._rt.vault.sign(
            "work", _LINK_SIGNATURE.sub("", json.dumps([capability, model, given], sort_keys=True))
        )

    async def admit(self, label: str, name: str, given: dict[str, Any], model: str | None = None) -> None:
        """Else `NotYet`, or whatever would refuse the same request from the parent's caller."""
        rt, parent = self._rt, self._lease.job
        capability = await lookup.capability(rt, parent.tenant_id, name)
        if capability.is_parent:
            raise InvalidInput.of(FieldError("capability", f"{name} runs steps, so it cannot be one"))
        if (limit := self.caller.tenant.limits.requests_per_minute) is not None:
            await self._take_a_turn(limit)
        request = RunRequest(input=given, model=model, goal=parent.goal, webhook_url=parent.webhook_url)
        descent = Descent(parent=parent, label=label, digest=self.digest(name, model, given), spent=self._spent)
        try:
            child, _ = await admit(rt, self.caller, capability, request, None, descent)
        except QuotaExceeded as refusal:
            if refusal.retry_after is not None and refusal.retry_after <= rt.settings.lease_seconds:
                raise NotYet(refusal.retry_after) from None
            raise
        self._spent += child.reserved
        self.by_label[label] = Child(child.id, child.status)
        if child.status is Status.RUNNING:
            step.work_here(rt, child)

    async def adopt(self, label: str, earlier: JobRecord) -> None:
        """Let a job that has succeeded stand in for a child."""
        self.by_label[label] = Child(earlier.id, earlier.status, earlier.undoable, earlier.finished_at)
        self._lease.change_attempt(adopted=self._lease.job.attempt.adopted | {label: earlier.id})
        self._lease.note("job.step_reused", step=label, reused=earlier.id)
        await self._lease.save()

    async def call_off(self, labels: Collection[str]) -> None:
        """Cancel those of these that have not started."""
        async with locked(self._rt.db, self.caller.tenant.id) as tx:
            unfinished = await Family(tx).unfinished(self._lease.job.id)
            await cancel_children(
                self._rt, tx, [each for each in unfinished if each.label in labels and not each.started_at]
            )
            self.by_label |= await Family(tx).children(self._lease.job)

    async def outputs(self, labels: Collection[str]) -> dict[str, Any]:
        if not labels:
            return {}
        async with self._rt.db.connect(self.caller.tenant.id) as db:
            found = await Family(db).outputs([self.by_label[label].id for label in labels])
        return {label: self._rt.links.refresh(db.tenant_id, found.get(self.by_label[label].id)) for label in labels}

    async def record(self, label: str) -> JobRecord:
        async with self._rt.db.connect(self.caller.tenant.id) as db:
            return await Family(db).get(self.by_label[label].id)

    async def wait(self, progress: Progress, *, at_latest: float | None = None) -> NoReturn:
        """End the parent's step. While it waits for nothing but people, its clock stops."""
        lease = self._lease
        unfinished = {label: child for label, child in self.by_label.items() if not child.status.is_final}
        asking = [label for label, child in unfinished.items() if child.status is Status.AWAITING_APPROVAL]
        asks = (await self.record(min(asking))).approval if asking else None
        if (progress, asks) != (lease.job.progress, lease.job.attempt.asks):
            lease.change(progress=progress)
            lease.change_attempt(asks=asks)
            lease.note("job.progress", **progress.model_dump())
        if asking and len(asking) == len(unfinished) and at_latest is None:
            left = max(0, clock.seconds_until(lease.job.deadline))
            lease.change_attempt(seconds_left=left)
            # Each approval expires before then, and that wakes the parent.
            lease.change(
                deadline=clock.now() + timedelta(seconds=self._rt.settings.approval_seconds) + stop.TIME_TO_TIDY
            )
        raise WaitForChildren(at_latest)

    async def _take_a_turn(self, limit: int) -> None:
        if limit == 0:
            raise RateLimited("The tenant may send no requests.")
        if not (verdict := await self._rt.rates.count(self.caller.tenant.id, limit)).allowed:
            raise NotYet(verdict.reset_seconds)
