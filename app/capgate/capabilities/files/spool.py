"""A job's scratch space on disk, so that memory does not grow with the size of its files."""

import asyncio
import hashlib
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AsyncExitStack
from itertools import count
from pathlib import Path
from typing import NamedTuple

from capgate.infra.settings import MB
from capgate.runtime.media import spool


class Spooled(NamedTuple):
    """A stretch of a scratch file."""

    file: Path
    offset: int
    size: int
    sha256: str

    async def chunks(self) -> AsyncIterator[bytes]:
        for start in range(0, self.size, MB):
            yield await asyncio.to_thread(self._read, start, min(MB, self.size - start))

    async def head(self, most: int) -> bytes:
        return await asyncio.to_thread(self._read, 0, min(most, self.size))

    def _read(self, start: int, length: int) -> bytes:
        with self.file.open("rb") as file:
            file.seek(self.offset + start)
            return file.read(length)


class Spool:
    """Its folder is made for the first file, since most writes need none, and goes when `cleanup` closes."""

    def __init__(self, cleanup: AsyncExitStack) -> None:
        self._cleanup = cleanup
        self._folder: Path | None = None
        self._making = asyncio.Lock()
        self._numbers = count()

    async def new_file(self) -> Path:
        async with self._making:
            self._folder = self._folder or await self._cleanup.enter_async_context(spool.folder())
        return self._folder / str(next(self._numbers))

    async def write(self, chunks: AsyncIterable[bytes]) -> Spooled:
        path, digest = await self.new_file(), hashlib.sha256()
        with path.open("wb") as file:
            async for chunk in chunks:
                digest.update(chunk)
                await asyncio.to_thread(file.write, chunk)
            return Spooled(path, 0, file.tell(), digest.hexdigest())
