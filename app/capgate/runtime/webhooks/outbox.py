"""Deliveries are rows, written in the transaction of the event they tell of. So no event is lost, and none is told
that did not happen. The body is serialised here, once: every attempt signs and sends the same bytes."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pydantic_core
from yarl import URL

from capgate.infra import clock
from capgate.infra.ids import new_id
from capgate.infra.postgres import TenantTransaction
from capgate.infra.queue import Lane, Message
from capgate.runtime.audit.schemas import Actor, Event
from capgate.runtime.context import Runtime
from capgate.runtime.webhooks import slack
from capgate.runtime.webhooks.repository import Deliveries, Webhooks
from capgate.runtime.webhooks.schemas import DeliveryStatus, Format, StoredDelivery, Webhook


@dataclass(frozen=True)
class Recipient:
    url: str
    actor: Actor
    webhook_id: str | None = None
    format: str = Format.STANDARD

    @classmethod
    def of(cls, webhook: Webhook) -> "Recipient":
        return cls(webhook.url, webhook.actor, webhook.id, webhook.format)

    @property
    def endpoint(self) -> str:
        return self.webhook_id or hashlib.sha256(str(URL(self.url).origin()).encode()).hexdigest()[:32]


async def publish(
    rt: Runtime,
    tx: TenantTransaction,
    event: Event,
    data: Callable[[], dict[str, Any]],
    *,
    webhooks: Sequence[Webhook] | None = None,
    capability: str | None = None,
    also_to: Recipient | None = None,
    traceparent: str | None = None,
    only_owners: bool = False,
) -> None:
    """Tell every webhook that wants this event. `data` is built only if someone listens.

    `webhooks` are the enabled ones, where the caller has read them already.
    """
    enabled = await Webhooks(tx).enabled() if webhooks is None else webhooks
    wanting = [Recipient.of(each) for each in enabled if each.wants(event.type, capability)]
    wanting = [each for each in wanting if each.actor is Actor.OWNER or not only_owners]
    if recipients := [*wanting, also_to] if also_to else wanting:
        told = data()
        bodies = {format: serialise(rt, event, told, format) for format in {each.format for each in recipients}}
        await enqueue(rt, tx, [addressed(event, bodies[each.format], each, traceparent) for each in recipients])


def serialise(rt: Runtime, event: Event, data: dict[str, Any], format: str) -> bytes:
    if format == Format.SLACK:
        return pydantic_core.to_json(slack.message(event.type, data, f"{rt.settings.public_url}/console"))
    return pydantic_core.to_json({"type": event.type, "timestamp": event.created_at, "data": data})


def addressed(event: Event, body: bytes, recipient: Recipient, traceparent: str | None) -> StoredDelivery:
    return StoredDelivery(
        **unsent(),
        webhook_id=recipient.webhook_id,
        url=recipient.url,
        endpoint=recipient.endpoint,
        actor=recipient.actor,
        event_id=event.id,
        type=event.type,
        job_id=event.job_id,
        body=body,
        traceparent=traceparent,
    )


def unsent() -> dict[str, Any]:
    """The fields of a delivery that has yet to be tried."""
    now = clock.now()
    return {
        "id": new_id("dlv"),
        "status": DeliveryStatus.PENDING,
        "attempts": [],
        "next_attempt_at": now,
        "created_at": now,
    }


async def enqueue(rt: Runtime, tx: TenantTransaction, new: Sequence[StoredDelivery]) -> None:
    await Deliveries(tx).add(new)
    tx.after_commit(lambda: rt.queue.send([nudge(tx.tenant_id, each.endpoint, each.id) for each in new]))


def nudge(tenant_id: str, endpoint: str, reason: str) -> Message:
    """Asks a worker to send what is due for an endpoint. `reason` only keeps two nudges from merging."""
    return Message(Lane.DELIVERIES, (tenant_id, endpoint, reason))
