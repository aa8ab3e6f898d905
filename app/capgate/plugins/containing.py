"""Keeps a plugin's faults to its own jobs.

Its code runs in a task of its own. Whatever it raises ends there, `sys.exit` included, and a job that is stopped does
not wait for it. Code that blocks the event loop cannot be contained from inside the process.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar, cast

import structlog
from yarl import URL

from capgate.infra.errors import GatewayError, Internal
from capgate.providers.kinds import Kind
from capgate.providers.wire import Account
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.provider import (
    Finished,
    QueueProvider,
    Running,
    VendorError,
    VendorFailed,
    VendorSilent,
    Work,
)
from capgate.runtime.jobs.dispatch import Pause
from capgate.runtime.jobs.record import LeaseLost
from capgate.runtime.jobs.run import Run

log = structlog.get_logger()

R = TypeVar("R")

_TIDYING_SECONDS = 1


class _PluginFault(Exception):
    """It has been logged. Its message may hold anything, so no tenant sees it."""


def contained_capability(capability: AnyCapability) -> AnyCapability:
    async def run(run: Run, given: Any) -> Any:
        try:
            return await _apart(
                capability.name,
                lambda: capability.run(run, given),
                gives=(capability.output,),
                may_raise=(GatewayError, Pause, LeaseLost),
            )
        except _PluginFault:
            hint = "Give the operator this job's id. The cause is in the gateway's log."
            raise Internal(f"The plugin behind {capability.name} failed.", hint=hint, retryable=False) from None

    return replace(capability, run=run)


def contained_kind(kind: Kind) -> Kind:
    return replace(kind, adapter=lambda account: _ContainedAdapter(kind, account))


class _ContainedAdapter:
    def __init__(self, kind: Kind, account: Account) -> None:
        self._name, self._seconds = kind.name, account.settings.vendor_timeout_seconds
        self.origin: URL | None = account.base_url
        try:
            assert kind.adapter
            self._adapter: QueueProvider | None = cast(QueueProvider, kind.adapter(account))
        except (Exception, SystemExit):
            log.exception("a plugin's adapter could not be made", plugin=kind.name)
            self._adapter = None

    async def start(self, work: Work) -> Running | Finished:
        return await self._call(lambda adapter: adapter.start(work), gives=(Running, Finished))

    async def poll(self, running: Running) -> Running | Finished:
        return await self._call(lambda adapter: adapter.poll(running), gives=(Running, Finished))

    async def cancel(self, running: Running) -> None:
        await self._call(lambda adapter: adapter.cancel(running), gives=(object,))

    async def _call(self, call: Callable[[QueueProvider], Awaitable[R]], gives: tuple[type, ...]) -> R:
        if (adapter := self._adapter) is None:
            raise VendorFailed("its plugin could not start")
        # Silent, because nobody can tell whether it had sent the work.
        try:
            async with asyncio.timeout(self._seconds + _TIDYING_SECONDS):
                return await _apart(self._name, lambda: call(adapter), gives=gives, may_raise=(VendorError,))
        except TimeoutError:
            raise VendorSilent("its plugin did not answer in time") from None
        except _PluginFault:
            raise VendorSilent("its plugin failed") from None


async def _apart(
    plugin: str, call: Callable[[], Awaitable[R]], *, gives: tuple[type, ...], may_raise: tuple[type[Exception], ...]
) -> R:
    abandoned = False

    async def guarded() -> R | Exception:
        try:
            if not isinstance(result := await call(), gives):
                raise TypeError(f"it gave a {type(result).__name__}, not a {gives[0].__name__}")
            return result
        except may_raise as expected:
            return expected
        except BaseException:
            if not abandoned:
                log.exception("a plugin failed", plugin=plugin)
            return _PluginFault()

    task = asyncio.create_task(guarded())
    try:
        outcome = await asyncio.shield(task)
    except asyncio.CancelledError:
        abandoned = task.cancel()
        await asyncio.wait([task], timeout=_TIDYING_SECONDS)
        raise
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
