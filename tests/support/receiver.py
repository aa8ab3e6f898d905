"""A tenant's own server: it receives webhooks, and serves files and pages."""

import select
import socket
from collections import defaultdict

from aiohttp import web

from tests.support.gateway import ALLOWED_HOST
from tests.support.loopback import LoopbackServer, Seen, reply
from tests.support.waiting import eventually


class Receiver(LoopbackServer):
    """Answers 204 on every path, unless told otherwise."""

    def __init__(self, host=ALLOWED_HOST):
        self.seen = []
        self._faults, self._standing = defaultdict(list), {}
        super().__init__([web.route("*", "/{path:.*}", self._handle)], host)

    def next(self, path, *faults):
        self._faults[path] += faults
        return self.url + path

    def always(self, path, fault):
        self._standing[path] = fault
        return self.url + path

    def serve(self, path, content):
        return self.always(path, reply(200, body=content))

    def at(self, path):
        return [seen for seen in self.seen if seen.path == path]

    def wait_for(self, path, count=1):
        return eventually(lambda: len(arrived := self.at(path)) >= count and arrived)

    async def _handle(self, request):
        async def usual():
            return web.Response(status=204)

        self.seen.append(await Seen.of(request))
        queued = self._faults[request.path]
        fault = queued.pop(0) if queued else self._standing.get(request.path)
        return await (fault(request, usual) if fault else usual())


class Tripwire:
    """A port on a loopback address that the guard refuses. It tells whether anyone so much as connected."""

    def __init__(self, host="127.0.0.3"):
        self._socket = socket.create_server((host, 0))
        self.port = self._socket.getsockname()[1]
        self.url = f"http://{host}:{self.port}"

    @property
    def tripped(self):
        return bool(select.select([self._socket], [], [], 0)[0])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.close()
