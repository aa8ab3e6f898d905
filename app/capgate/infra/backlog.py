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
        self._crowd, self._crowded_since, self._last_crowded = 0, math.inf, -math.inf

    @contextmanager
    def waiting(self, line: str = EVERYONE) -> Iterator[None]:
        waiters, ticket, heads = self._lines.setdefault(line, {}), object(), int(line != EVERYONE)
        waiters[ticket] = self._now()
        self._count(heads)
        try:
            yield
        finally:
            self._count(-heads)
            del waiters[ticket]
            if not waiters:
                del self._lines[line]

    def _count(self, heads: int) -> None:
        """A crowd keeps its age through a dip, or each would let in another flood. It ends by draining or a lull."""
        was_crowded, now = self._crowd > CROWD, self._now()
        self._crowd += heads
        if was_crowded:
            self._last_crowded = now
        elif self._crowd <= FEW or now - self._last_crowded > self.patience:
            self._crowded_since = math.inf
        if self._crowd > CROWD:
            self._crowded_since = min(self._crowded_since, now)

    def require_room(self, line: str = EVERYONE) -> None:
        if not (waiters := self._lines.get(line)):
            return
        if self._now() - next(iter(waiters.values())) > self.patience:
            raise Overloaded
        # By the crowd's age, not the waiters': a call waits several times, each of them briefly.
        is_crowded = self._crowd > CROWD and self._now() - self._crowded_since > self.patience * CROWD_PATIENCE
        tenants = len(self._lines) - (EVERYONE in self._lines)
        if line != EVERYONE and is_crowded and len(waiters) > max(FEW, CROWD / tenants):
            raise Overloaded
