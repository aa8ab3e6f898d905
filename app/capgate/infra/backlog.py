"""Overload, told by how long callers have waited, so that a burst that drains soon is served.

A few callers behind one slow transaction get the whole patience. A crowd in the tenants' lines gets a part of it,
because it grows while we are patient. Everyone's line is no crowd: a thousand waiting callers may join it at once.
"""

import math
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
        self._crowd, self._crowded_since = 0, math.inf

    @contextmanager
    def waiting(self, line: str = EVERYONE) -> Iterator[None]:
        waiters, ticket, heads = self._lines.setdefault(line, {}), object(), int(line != EVERYONE)
        waiters[ticket] = self._now()
        self._crowd += heads
        if self._crowd > CROWD:
            self._crowded_since = min(self._crowded_since, waiters[ticket])
        try:
            yield
        finally:
            self._crowd -= heads
            if self._crowd <= FEW:  # not at once, or every dip would let in another flood
                self._crowded_since = math.inf
            del waiters[ticket]
            if not waiters:
                del self._lines[line]

    def require_room(self, line: str = EVERYONE) -> None:
        if not (waiters := self._lines.get(line)):
            return
        if self._now() - next(iter(waiters.values())) > self.patience:
            raise Overloaded
        # By the crowd's age, not the waiters': a call waits several times, each of them briefly.
        is_crowded = self._crowd > CROWD and self._now() - self._crowded_since > self.patience * CROWD_PATIENCE
        if line != EVERYONE and is_crowded and len(waiters) > max(FEW, CROWD / len(self._lines)):
            raise Overloaded
