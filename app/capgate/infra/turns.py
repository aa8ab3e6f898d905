import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary


class Turns:
    """Room for `size` at once, of which any one holder gets at most `share`: by default, half."""

    def __init__(self, size: int, share: int | None = None) -> None:
        self._room = asyncio.Semaphore(size)
        self._share = share or max(1, size // 2)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, holder: str) -> AsyncIterator[None]:
        share = self._shares.setdefault(holder, asyncio.Semaphore(self._share))
        async with share, self._room:
            yield
