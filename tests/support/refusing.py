"""A loopback server that really refuses connections, for moments that a seed chooses."""

import asyncio
import random
import socket
import sys
from contextlib import contextmanager, suppress

from tests.support.loopback import LoopbackServer

MOMENT_SECONDS = 0.005
_SO_BINDTOIFINDEX, _NO_SUCH_INTERFACE = 62, 2**31 - 1


class RefusingServer(LoopbackServer):
    """It listens on a socket of its own making, since aiohttp's would reset whoever was waiting when it closed."""

    def __init__(self, routes):
        super().__init__(routes)
        self._arrivals = set()
        self._holder = _bound(0)  # it never listens, and keeps the port ours while nothing does
        self.port = self._holder.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._run(self._open())

    @contextmanager
    def refusing(self, share, seed):
        """For this share of the time. A connection that is already made is left alone."""

        async def come_and_go():
            chance, owed = random.Random(seed), 0
            while True:
                await asyncio.sleep(chance.uniform(0, 2) * owed)
                began = self._loop.time()
                self._shut()
                try:
                    await asyncio.sleep(MOMENT_SECONDS)
                finally:
                    await self._open()
                # By the moment's real length, so that a busy machine does not raise the share.
                owed = (self._loop.time() - began) * (1 - share) / share

        async def start():
            return asyncio.create_task(come_and_go())

        async def stop():
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

        task = self._run(start())
        try:
            yield
        finally:
            self._run(stop())

    def close(self):
        async def shut():
            self._shut()

        self._run(shut())
        super().close()
        self._holder.close()

    async def _open(self):
        self._listener = _bound(self.port)
        self._listener.listen(1024)
        self._loop.add_reader(self._listener, self._let_in)

    def _shut(self):
        # A connection made between the last accept and the close would be reset, which is a lost answer and not a
        # refusal. Linux can turn newcomers away first.
        if sys.platform == "linux":
            self._listener.setsockopt(socket.SOL_SOCKET, _SO_BINDTOIFINDEX, _NO_SUCH_INTERFACE)
        self._let_in()
        self._loop.remove_reader(self._listener)
        self._listener.close()

    def _let_in(self):
        with suppress(BlockingIOError):
            while True:
                connection, _ = self._listener.accept()
                arrival = self._loop.create_task(self._loop.connect_accepted_socket(self._runner.server, connection))
                self._arrivals.add(arrival)
                arrival.add_done_callback(self._arrivals.discard)


def _bound(port):
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    bound.bind(("127.0.0.1", port))
    bound.setblocking(False)
    return bound
