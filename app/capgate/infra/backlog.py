"""Overload, told by how long the oldest waiter has waited. A burst that drains is no overload, however large.

A few callers behind one slow transaction get the whole patience. A crowd in a tenant's line gets a part of it,
because it grows while we are patient. Not so everyone's line, which a thousand waiting callers may join at once.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from capgate.infra.errors import Overloaded

EVERYONE = ""
FEW, CROWD = 5, 100
CROWD_PATIENCE = 0.1


class Backlog:
    def __init__(self, patience: float, now: Callable[[], float] = time.monotonic) -> None:
        self.patience, self._now = patience, now
        self._lines: dict[str, dict[object, float]] = {}

    @contextmanager
    def waiting(self, line: str = EVERYONE) -> Iterator[None]:
        waiters, ticket = self._lines.setdefault(line, {}), object()
        waiters[ticket] = self._now()
        try:
            yield
        finally:
            del waiters[ticket]
            if not waiters:
                del self._lines[line]

    def require_room(self, line: str = EVERYONE) -> None:
        if waiters := self._lines.get(line):
            is_crowded = line != EVERYONE and len(waiters) > FEW and sum(map(len, self._lines.values())) > CROWD
            if self._now() - next(iter(waiters.values())) > self.patience * (CROWD_PATIENCE if is_crowded else 1):
                raise Overloaded
