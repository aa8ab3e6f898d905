"""Calls that come while one is under way go together in the next. So the busier a process is, the less each costs.

A call that comes alone goes at once. None joins a batch that has begun, so each sees what was true when it was made.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any, TypeVar

Item = TypeVar("Item")
R = TypeVar("R")

LARGEST_BATCH = 64
_GLANCE = 0.006

Work = Callable[[list[Item]], Awaitable[Sequence[R | Exception]]]
"""Answers each item with its result or its error, in order. What it raises is raised to all."""
_Waiter = tuple[Any, asyncio.Future[Any]]


@dataclass
class _Line:
    waiting: deque[_Waiter] = field(default_factory=deque)
    serving: asyncio.Task[None] | None = None


class Batches:
    def __init__(self) -> None:
        self._lines: dict[Hashable, _Line] = {}

    async def join(self, key: Hashable, item: Item, work: Work[Item, R], *, linger: float = 0) -> R:
        """All who give one key must give the same work. To be cancelled withdraws the item, unless it has gone.

        After a batch of several, the next may `linger` so many seconds for more, but only while the process is busy.
        """
        if (line := self._lines.get(key)) is None:
            line = self._lines[key] = _Line()
            # The work is nobody's in particular, so it must not log under the first caller's ids.
            line.serving = asyncio.create_task(self._serve(key, line, work, linger), context=Context())
        answer: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        line.waiting.append((item, answer))
        return await answer

    async def _serve(self, key: Hashable, line: _Line, work: Work[Any, Any], linger: float) -> None:
        batch: list[_Waiter] = []
        try:
            while line.waiting:
                taken = (line.waiting.popleft() for _ in range(min(len(line.waiting), LARGEST_BATCH)))
                if batch := [(item, answer) for item, answer in taken if not answer.cancelled()]:
                    await _answer(batch, work)
                if linger and len(batch) > 1:
                    await _while_busy(line, linger)
        finally:
            del self._lines[key]
            for _, answer in (*batch, *line.waiting):  # only if this was cancelled are any unanswered
                answer.cancel()


async def _while_busy(line: _Line, at_most: float) -> None:
    give_up_at = time.monotonic() + at_most
    while len(line.waiting) < LARGEST_BATCH and time.monotonic() < give_up_at:
        before = time.thread_time()
        await asyncio.sleep(_GLANCE)
        if time.thread_time() - before < _GLANCE / 10:
            return


async def _answer(batch: list[_Waiter], work: Work[Any, Any]) -> None:
    try:
        outcomes = list(zip(batch, await work([item for item, _ in batch]), strict=True))
    except Exception as error:
        outcomes = [(each, error) for each in batch]
    for (_, answer), outcome in outcomes:
        if answer.cancelled():
            continue
        if isinstance(outcome, Exception):
            answer.set_exception(outcome)
        else:
            answer.set_result(outcome)
