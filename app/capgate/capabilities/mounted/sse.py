"""Server-sent events, however the stream is cut into chunks."""

import re
from collections.abc import AsyncIterator

_LINE_END = re.compile(rb"\r\n|\r|\n")


async def events_in(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The data of each server-sent event."""
    line, after_return = bytearray(), False
    data: list[bytes] = []
    async for chunk in chunks:
        *ended, rest = _LINE_END.split(chunk.removeprefix(b"\n") if after_return else chunk)
        after_return = chunk.endswith(b"\r")
        for part in ended:
            line += part
            if line.startswith(b"data:"):
                data.append(bytes(line[5:]).removeprefix(b" "))
            elif not line and data:
                yield b"\n".join(data)
                data = []
            line.clear()
        line += rest
