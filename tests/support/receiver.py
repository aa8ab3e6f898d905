"""A tenant's own server: it receives webhooks, and serves files and pages."""

from collections import defaultdict

from aiohttp import web

from tests.support.gateway import ALLOWED_HOST
from tests.support.loopback import LoopbackServer, Seen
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
