"""The tenants' webhook receivers. They check signatures, fail by chance, and keep a log."""

import asyncio
import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from benchmarks.faults.evidence import Arrival
from benchmarks.faults.vendors import Usual
from tests.support.client import Tenant, ok
from tests.support.loopback import hang_up, reply
from tests.support.receiver import Receiver

TIMEOUT_SECONDS = 2
"""The gateway's, for a delivery."""


async def _hang(_request: web.Request, _usual: Usual) -> web.Response:
    await asyncio.sleep(TIMEOUT_SECONDS + 1)
    return web.Response(status=504)


_BY_CHANCE = {"500": reply(500), "503": reply(503), "broken connection": hang_up}
_FAULTS = _BY_CHANCE | {"no answer": _hang}


def callback_inbox(tenant: str) -> str:
    """For a job's own `webhook_url`. The inbox of the tenant's webhook has just its name."""
    return f"{tenant}/callback"


class Inboxes:
    def __init__(self, receiver: Receiver, seed: int, *, failing: float) -> None:
        self.log: list[Arrival] = []
        self._receiver, self._chance, self._failing = receiver, random.Random(f"{seed} receivers"), failing
        self._outage: str | None = None

    def open_for(self, name: str, tenant: Tenant) -> None:
        webhook = ok(tenant.post("/v1/webhooks", {"url": self.url(name)}), 201)
        for inbox, holder in ((name, webhook), (callback_inbox(name), ok(tenant.get("/v1/webhook-secret")))):
            self._receiver.always(f"/{inbox}", partial(self._take, inbox, Webhook(holder["secret"])))

    def url(self, inbox: str) -> str:
        return f"{self._receiver.url}/{inbox}"

    @contextmanager
    def all_failing(self, fault: str) -> Iterator[None]:
        self._outage = fault
        try:
            yield
        finally:
            self._outage = None

    async def _take(self, inbox: str, verifier: Webhook, request: web.Request, usual: Usual) -> web.Response:
        body, is_signed = await request.read(), True
        try:
            verifier.verify(body, dict(request.headers))
        except WebhookVerificationError:
            is_signed = False
        by_chance = self._chance.choice(list(_BY_CHANCE)) if self._chance.random() < self._failing else None
        fault = self._outage or by_chance
        self.log.append(Arrival(inbox, request.headers["webhook-id"], json.loads(body), is_signed, fault))
        return await (_FAULTS[fault](request, usual) if fault else usual())
