from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from capgate.infra.errors import NotFound
from capgate.infra.postgres import TENANT, Json, Repository, from_now
from capgate.infra.prepared import Prepared
from capgate.infra.schema import Page, PageQuery
from capgate.infra.text import shorten
from capgate.runtime.webhooks.schemas import (
    Delivery,
    DeliveryAttempt,
    DeliveryQuery,
    DeliveryStatus,
    StoredDelivery,
    Webhook,
)
from capgate.runtime.webhooks.tables import deliveries, webhooks

_PENDING = deliveries.c.next_attempt_at.is_not(None)
_ENABLED = Prepared(webhooks.select().where(webhooks.c.tenant_id == TENANT, webhooks.c.enabled))


class Webhooks(Repository):
    table = webhooks

    async def add(self, webhook: Webhook) -> None:
        await self._execute(self._insert(**dict(webhook)))

    async def get(self, webhook_id: str) -> Webhook:
        row = (await self._execute(self._select().where(webhooks.c.id == webhook_id))).first()
        if row is None:
            raise NotFound(f"There is no webhook '{shorten(webhook_id)}'.")
        return Webhook.model_validate(row)

    async def page(self, asked: PageQuery) -> Page[Webhook]:
        rows, cursor = await self._page(self._select(), asked)
        return Page(data=[Webhook.model_validate(row) for row in rows], next_cursor=cursor)

    async def enabled(self) -> list[Webhook]:
        return [Webhook.model_validate(dict(row)) for row in await self._run(_ENABLED)]

    async def count(self) -> int:
        return int((await self._execute(self._select(sa.func.count()))).scalar_one())

    async def update(self, webhook_id: str, **values: Any) -> None:
        await self._execute(self._update(webhooks.c.id == webhook_id).values(values))

    async def switch_off(self, webhook_id: str, gone_url: str) -> Webhook | None:
        """None unless it was on, at that address."""
        there = self._update(webhooks.c.id == webhook_id, webhooks.c.url == gone_url, webhooks.c.enabled.is_(True))
        row = (await self._execute(there.values(enabled=False).returning(webhooks))).first()
        return Webhook.model_validate(row) if row else None

    async def delete(self, webhook_id: str) -> None:
        await self._execute(self._delete(webhooks.c.id == webhook_id))


class Deliveries(Repository):
    table = deliveries

    async def add(self, new: Sequence[StoredDelivery]) -> None:
        rows = [{**delivery.model_dump(exclude={"next_attempt_at"}), "tenant_id": self.tenant_id} for delivery in new]
        await self._execute(deliveries.insert().values(next_attempt_at=sa.func.now()), rows)

    async def get(self, delivery_id: str) -> StoredDelivery:
        row = (await self._execute(self._select().where(deliveries.c.id == delivery_id))).first()
        if row is None:
            raise NotFound(f"There is no delivery '{shorten(delivery_id)}'.")
        return StoredDelivery.model_validate(row)

    async def page(self, asked: DeliveryQuery, webhook_id: str | None) -> Page[Delivery]:
        filters = {"webhook_id": webhook_id, "job_id": asked.job_id, "status": asked.status}
        query = self._select(*(deliveries.c[name] for name in Delivery.model_fields))
        rows, cursor = await self._page(self._matching(query, filters), asked)
        return Page(data=[Delivery.model_validate(row) for row in rows], next_cursor=cursor)

    async def claim_next(self, endpoint: str, hold_seconds: float) -> StoredDelivery | None:
        """Take the endpoint's oldest due delivery, by putting it off for longer than an attempt can last."""
        theirs = self._select(deliveries.c.id).where(deliveries.c.endpoint == endpoint).correlate(None)
        paused = theirs.where(deliveries.c.pauses_endpoint_until > sa.func.now()).exists()
        due = theirs.where(deliveries.c.next_attempt_at <= sa.func.now(), ~paused)
        oldest = due.order_by(deliveries.c.next_attempt_at).limit(1).with_for_update(skip_locked=True)
        claim = self._update(deliveries.c.id == oldest.scalar_subquery())
        claim = claim.values(next_attempt_at=from_now(hold_seconds)).returning(deliveries)
        row = (await self._execute(claim)).first()
        return StoredDelivery.model_validate(row) if row else None

    async def record(
        self, delivery_id: str, attempt: DeliveryAttempt, *, retry_in: float | None, pause: float | None
    ) -> None:
        ours = deliveries.c.id == delivery_id
        logged = deliveries.c.attempts.concat(sa.literal([attempt.model_dump()], Json))
        await self._execute(self._update(ours).values(attempts=logged))
        if retry_in is None:
            await self._close(ours, DeliveryStatus.FAILED if attempt.error else DeliveryStatus.SUCCEEDED)
        else:
            times = {"next_attempt_at": from_now(retry_in), "pauses_endpoint_until": pause and from_now(pause)}
            await self._execute(self._update(ours, _PENDING).values(times))

    async def cancel_pending(self, webhook_id: str) -> None:
        await self._close(deliveries.c.endpoint == webhook_id, DeliveryStatus.CANCELED)

    async def redirect_pending(self, webhook: Webhook) -> None:
        pending = self._update(deliveries.c.endpoint == webhook.id, _PENDING)
        await self._execute(pending.values(url=webhook.url, actor=webhook.actor, pauses_endpoint_until=None))

    async def _close(self, which: sa.ColumnElement[bool], status: DeliveryStatus) -> None:
        close = self._update(which, _PENDING).values(status=status, next_attempt_at=None, pauses_endpoint_until=None)
        await self._execute(close)
