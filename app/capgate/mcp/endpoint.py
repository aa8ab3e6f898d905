"""The SDK is loaded by the first request: it would add much to the start-up and memory of every process."""

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from starlette.types import ASGIApp, Receive, Scope, Send

from capgate.runtime.context import Runtime


@asynccontextmanager
async def open_endpoint(rt: Runtime) -> AsyncIterator[ASGIApp]:
    wanted, closing = asyncio.Event(), asyncio.Event()
    opened: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()

    async def keep_open() -> None:  # the SDK's transport must be closed by the task that opened it
        await wanted.wait()
        try:
            server = await asyncio.to_thread(importlib.import_module, "capgate.mcp.server")
            async with server.open_transport(rt) as transport:
                opened.set_result(transport)
                await closing.wait()
        except Exception as error:
            if opened.done():
                raise
            opened.set_exception(error)

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        wanted.set()
        await (await asyncio.shield(opened))(scope, receive, send)

    keeper = asyncio.create_task(keep_open())
    try:
        yield answer
    finally:
        closing.set()
        if not opened.done():
            keeper.cancel()
        with suppress(asyncio.CancelledError):
            await keeper
