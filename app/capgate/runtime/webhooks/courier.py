"""Sends deliveries.

A task serves one endpoint, and sends what is due there until nothing is. A worker gives an endpoint, and a tenant,
only so many tasks at once. A nudge beyond that is dropped: the tasks at work will reach its delivery, or the sweeper
will nudge again. So a receiver that hangs ties up a few tasks, however much is queued for it.
"""

import random
import time
from collections import Counter
from datetime import timedelta

import aiohttp
import sqlalchemy as sa
import structlog

from capgate.infra import clock
from capgate.infra.errors import Conflict, JobFailure, NoSuchTenant, PolicyDenied
from capgate.infra.http import as_written, retry_after
from capgate.infra.prepared import Prepared
from capgate.runtime.audit.schemas import Actor
from capgate.runtime.context import Runtime
from capgate.runtime.policy.domains import require_domain
from capgate.runtime.tenants.lock import locked, read_tenant
from capgate.runtime.webhooks import service
from capgate.runtime.webhooks.outbox import nudge
from capgate.runtime.webhooks.repository import Deliveries
from capgate.runtime.webhooks.schemas import DeliveryAttempt, StoredDelivery
from capgate.runtime.webhooks.signing import SigningSecrets, signed_headers
from capgate.runtime.webhooks.tables import deliveries

log = structlog.get_logger()

TASKS_PER_ENDPOINT = 4
TASKS_PER_TENANT = 16
TURN_SECONDS = 10
LONGEST_RETRY_AFTER = 24 * 3600
_NUDGES_PER_SWEEP = 1000
_DUE = Prepared(
    sa.select(deliveries.c.tenant_id, deliveries.c.endpoint)
    .where(deliveries.c.next_attempt_at <= sa.func.now())
    .group_by(deliveries.c.tenant_id, deliveries.c.endpoint)
    .order_by(sa.func.random())  # so that a tenant whose share is used up by dead endpoints still reaches its live ones
    .limit(_NUDGES_PER_SWEEP)
)
_GONE = 410
_OVERLOADED = (429, 502, 504)


class Courier:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._busy: Counter[tuple[str, ...]] = Counter()

    async def serve(self, tenant_id: str, endpoint: str, _reason: str) -> None:
        if self._busy[tenant_id,] >= TASKS_PER_TENANT or self._busy[tenant_id, endpoint] >= TASKS_PER_ENDPOINT:
            return
        share = Counter([(tenant_id,), (tenant_id, endpoint)])
        self._busy += share
        try:
            with structlog.contextvars.bound_contextvars(tenant_id=tenant_id):
                await self._take_a_turn(tenant_id, endpoint)
        except NoSuchTenant:
            log.info("the tenant was deleted during a delivery", tenant_id=tenant_id)
        finally:
            self._busy -= share

    async def _take_a_turn(self, tenant_id: str, endpoint: str) -> None:
        rt, began = self._rt, time.monotonic()
        hold_seconds = rt.settings.webhook_timeout_seconds + rt.settings.lease_seconds
        while not rt.stopping.is_set():
            async with rt.db.connect(tenant_id) as db:
                if (delivery := await Deliveries(db).claim_next(endpoint, hold_seconds)) is None:
                    return
            with rt.tracer.span(f"webhook {delivery.type}", delivery.traceparent, "CLIENT") as span:
                traced = delivery.model_copy(update={"traceparent": span.traceparent})
                attempt, asked_wait = await _send(rt, tenant_id, traced)
                span.note({"capgate.delivery_id": delivery.id}, failure="not_delivered" if attempt.error else None)
            await _record(rt, tenant_id, delivery, attempt, asked_wait)
            if time.monotonic() - began > TURN_SECONDS:
                return  # the sweeper brings it back, behind the endpoints that were kept waiting


async def _headers(rt: Runtime, tenant_id: str, delivery: StoredDelivery) -> dict[str, str]:
    async with rt.db.connect(tenant_id) as db:
        in_force = await SigningSecrets(db, rt.vault).in_force(delivery.webhook_id or tenant_id)
    headers = {"Content-Type": "application/json", **signed_headers(delivery.event_id, delivery.body, in_force)}
    if delivery.traceparent:
        headers["traceparent"] = delivery.traceparent
    return headers


async def _send(rt: Runtime, tenant_id: str, delivery: StoredDelivery) -> tuple[DeliveryAttempt, float | None]:
    timeout = aiohttp.ClientTimeout(total=rt.settings.webhook_timeout_seconds)
    at, status, wait = clock.now(), None, None
    try:
        url, headers = as_written(delivery.url), await _headers(rt, tenant_id, delivery)
        if delivery.actor is Actor.API_KEY:  # the domains bind agents, not the owner who chose them
            async with rt.db.connect(tenant_id) as db:
                require_domain((await read_tenant(db)).policy, url)
        async with rt.http.request("POST", url, data=delivery.body, headers=headers, timeout=timeout) as answer:
            status, wait = answer.status, retry_after(answer.headers)
        error = None if 200 <= status < 300 else f"The receiver answered {status}."
    except (JobFailure, Conflict, PolicyDenied) as failure:
        error = failure.detail
    milliseconds = round(-clock.seconds_until(at) * 1000)
    return DeliveryAttempt(at=at, status_code=status, error=error, milliseconds=milliseconds), wait


async def _record(
    rt: Runtime, tenant_id: str, delivery: StoredDelivery, attempt: DeliveryAttempt, asked_wait: float | None
) -> None:
    delays, tried = rt.settings.webhook_retry_delays, len(delivery.attempts)
    retry_in = pause = None
    if attempt.error and attempt.status_code != _GONE and tried < len(delays):
        asked_wait = min(asked_wait or 0, LONGEST_RETRY_AFTER)
        retry_in = max(asked_wait, delays[tried] * random.uniform(0.9, 1.1))
        if asked_wait or attempt.status_code in _OVERLOADED:
            pause = asked_wait or min(delays[0], retry_in)
    switch_off = delivery.webhook_id if attempt.status_code == _GONE else None
    async with locked(rt.db, tenant_id) if switch_off else rt.db.transaction(tenant_id) as tx:
        await Deliveries(tx).record(delivery.id, attempt, retry_in=retry_in, pause=pause)
        if switch_off:
            await service.switch_off(tx, switch_off, delivery.url)
    rt.metrics.deliveries.labels("failed" if attempt.error else "succeeded").inc()
    log.info("webhook attempt", delivery_id=delivery.id, job_id=delivery.job_id, error=attempt.error, retry_in=retry_in)


async def nudge_due(rt: Runtime) -> None:
    """For the sweeper: retries whose time has come, and deliveries whose nudge was lost or dropped."""
    async with rt.db.across_tenants() as connection:
        rows = await _DUE.rows(connection, {})
    await rt.queue.send([nudge(row["tenant_id"], row["endpoint"], "due") for row in rows])


async def forget_old(rt: Runtime) -> None:
    """A delivery holds a job's output, so it is kept no longer than that is."""
    key = (deliveries.c.tenant_id, deliveries.c.id)
    old = sa.select(*key).where(deliveries.c.created_at < clock.now() - timedelta(days=rt.settings.retention_days))
    batch = old.limit(1000).with_for_update(skip_locked=True).correlate(None)
    async with rt.db.across_tenants() as connection:
        await connection.execute(deliveries.delete().where(sa.tuple_(*key).in_(batch)))
