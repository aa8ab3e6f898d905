"""A job's dealings with vendors: submit once, poll, copy the files.

`submit` finds the model that takes the work, and `fallback` decides what follows when one does not do it.
"""

from collections.abc import Awaitable, Callable
from typing import Generic, NoReturn, TypeVar, cast

from capgate.infra.errors import FetchFailed, OutcomeUnknown, UnsupportedType
from capgate.infra.schema import Input
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.model import Model
from capgate.runtime.catalog.provider import (
    Finished,
    QueueProvider,
    Running,
    VendorBusy,
    VendorError,
    VendorFailed,
    VendorSilent,
)
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import fallback
from capgate.runtime.jobs.lease import Lease
from capgate.runtime.jobs.pause import Pause
from capgate.runtime.jobs.record import Attempt, LeaseLost, Phase
from capgate.runtime.jobs.repository import Jobs
from capgate.runtime.jobs.schemas import Progress
from capgate.runtime.jobs.submit import DoneHere, Prepare, Round
from capgate.runtime.routing import seats
from capgate.runtime.routing.breaker import AT_POLL, Breaker

__all__ = ["Dispatch", "Pause", "Prepare"]

R = TypeVar("R")

FIRST_POLL_SECONDS = 0.25
BAD_FILE_TRIES = 3


class Dispatch(Generic[R]):
    def __init__(
        self,
        rt: Runtime,
        lease: Lease,
        capability: AnyCapability,
        given: Input,
        *,
        prepare: Prepare,
        collect: Callable[[Finished], Awaitable[R]],
        local: Callable[[Model], Awaitable[R]] | None = None,
    ) -> None:
        """`collect` makes a vendor's result ours; `local` does the work when a local model's turn comes."""
        self._rt, self._lease, self._capability, self._collect = rt, lease, capability, collect
        self._round = Round(rt, lease, capability, given, prepare, local)

    @property
    def _attempt(self) -> Attempt:
        return self._lease.job.attempt

    async def result(self) -> R:
        try:
            if self._attempt.phase is Phase.IDLE:
                answer = await self._round.submit()
            elif self._attempt.result_kept:
                answer = await self._kept_result()
            elif self._attempt.running:
                answer = await self._poll(self._attempt.running)
            else:
                raise OutcomeUnknown("The process that was sending the work to the vendor died before its answer came.")
            if isinstance(answer, Running):
                self._poll_later(answer)
            return answer.result if isinstance(answer, DoneHere) else await self._copy(answer)
        except VendorError as verdict:
            fallback.drop(self._lease, verdict, repeatable=self._capability.repeatable)
            # The next model is asked in a step of its own, which takes its turn among the starts.
            raise Pause(0) from None

    async def _poll(self, running: Running) -> Running | Finished:
        job, setbacks = self._lease.job, self._attempt.setbacks
        if (provider := self._rt.catalog.providers.get(job.offer.provider)) is None:
            # A worker with other settings may have it.
            self._try_again("job.poll_failed", "its provider is not configured on this worker", None)
        breaker = Breaker(self._rt, job.offer.provider, job.tenant_id, job.id, probing=self._attempt.probing)
        try:
            with self._rt.tracer.span(f"poll {job.model}", self._lease.traceparent, "CLIENT"):
                answer = await cast(QueueProvider, provider).poll(running)
        except (VendorBusy, VendorSilent) as failure:
            if not setbacks:  # one job's run of failed polls counts once
                await breaker.failed(failure, AT_POLL)
            self._try_again("job.poll_failed", str(failure), failure.retry_after)
        except VendorError as verdict:
            await breaker.failed(verdict, AT_POLL)
            await seats.leave(self._rt, job, [job.offer.provider])
            raise
        self._lease.change_attempt(setbacks=0)
        if isinstance(answer, Running):
            await (breaker.succeeded(AT_POLL, done=False) if setbacks else breaker.hold())
            return answer
        await breaker.succeeded(AT_POLL)
        await seats.leave(self._rt, job, [job.offer.provider])
        self._lease.note("job.generated", model=job.model)
        self._lease.change_attempt(running=None)
        return answer

    async def _kept_result(self) -> Finished:
        async with self._rt.db.connect(self._lease.job.tenant_id) as db:
            if (kept := await Jobs(db).kept_result(self._lease.job.id)) is None:
                raise LeaseLost  # only the job's end clears it
        return kept

    async def _copy(self, finished: Finished) -> R:
        if not self._attempt.result_kept:
            # Written only if this step stops short of the end: the vendor may not keep the result for long.
            self._lease.change(kept_result=finished)
            self._lease.change_attempt(result_kept=True)
        try:
            return await self._collect(finished)
        except (FetchFailed, UnsupportedType) as failure:
            self._lease.change_attempt(
                waiting_for_store=False, bad_files=self._attempt.bad_files + (not failure.retryable)
            )
            if self._attempt.bad_files >= BAD_FILE_TRIES:
                raise VendorFailed(f"its output could not be used: {failure.detail}") from None
            self._try_again("job.download_failed", failure.detail, failure.retry_after)

    def _poll_later(self, running: Running) -> NoReturn:
        polls, progress = self._attempt.polls, Progress(message=running.stage) if running.stage else None
        if progress != self._lease.job.progress:
            self._lease.note("job.progress", message=running.stage)
            self._lease.change(progress=progress)
        self._lease.change_attempt(running=running, polls=polls + 1)
        raise Pause(min(FIRST_POLL_SECONDS * 1.3 ** min(polls, 50), self._rt.settings.poll_seconds))

    def _try_again(self, event_type: str, reason: str, retry_after: float | None) -> NoReturn:
        wait = max(min(retry_after or 0, 3600), self._rt.settings.retry_delay(self._attempt.setbacks))
        self._lease.note(event_type, model=self._lease.job.model, reason=reason, retry_in=wait)
        self._lease.change_attempt(setbacks=self._attempt.setbacks + 1)
        raise Pause(wait)
