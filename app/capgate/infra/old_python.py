"""Python before 3.11.3, which is Debian 12's, lets a timeout escape as a cancellation in a task that was cancelled
before (CPython's gh-102780). A failed `TaskGroup` leaves a task so, and the Redis client times out on every call."""

import asyncio
import sys
from functools import cache
from typing import Any


@cache
def mend_timeouts() -> None:
    if tuple(sys.version_info[:3]) >= (3, 11, 3):
        return
    timeout: Any = asyncio.Timeout
    enter, leave = timeout.__aenter__, timeout.__aexit__

    async def entering(self: Any) -> Any:
        await enter(self)
        self.cancelled_before = self._task.cancelling()
        return self

    async def leaving(self: Any, kind: Any, error: Any, trace: Any) -> None:
        await leave(self, kind, error, trace)
        if kind is asyncio.CancelledError and self.expired() and self._task.cancelling() <= self.cancelled_before:
            raise TimeoutError from error

    timeout.__aenter__, timeout.__aexit__ = entering, leaving
