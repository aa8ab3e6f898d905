"""The indexes that one process has in memory. Past its limit, it drops those that were used longest ago."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field

from capgate.infra.turns import Turns
from capgate.runtime.search.ranking import Index

Key = tuple[str, str]
"""A tenant and a shelf."""


@dataclass(frozen=True)
class Cached:
    index: Index
    version: Hashable
    stamps: dict[str, tuple[bytes, str | None]] = field(default_factory=dict)
    """Of the shelf's entries, so that only those that have changed are read again."""


class IndexCache:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._held: OrderedDict[Key, Cached] = OrderedDict()
        self.size = 0
        self.common: Cached | None = None
        """Of the built-in capabilities. It is never dropped."""
        self.building = Turns(4, share=1)

    def get(self, key: Key) -> Cached | None:
        if key in self._held:
            self._held.move_to_end(key)
        return self._held.get(key)

    def put(self, key: Key, cached: Cached) -> None:
        """The newest one stays, whatever its size."""
        if replaced := self._held.pop(key, None):
            self.size -= replaced.index.size
        self._held[key] = cached
        self.size += cached.index.size
        while self.size > self._most_bytes and len(self._held) > 1:
            self.size -= self._held.popitem(last=False)[1].index.size
