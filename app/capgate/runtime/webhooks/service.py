"""What callers do with webhooks and their deliveries."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from yarl import URL

from capgate.infra import clock
from capgate.infra.errors import BlockedAddress, Conflict, FieldError, InvalidInput
from capgate.infra.ids import new_id
from capgate.infra.schema import Page, PageQuery
from capgate.runtime.audit.schemas import Event
from capgate.runtime.context import Runtime
from capgate.runtime.tenants.lock import LockedTenant, locked
from capgate.runtime.tenants.schemas import Caller
from capgate.runtime.webhooks import outbox
from capgate.runtime.webhooks.repository import Deliveries, Webhooks
from capgate.runtime.webhooks.schemas import (
    Delivery,
    DeliveryQuery,
    NewWebhook,
    SecretRotation,
    Webhook,
    WebhookChange,
    WebhookSecret,
    WebhookWithSecret,
)
from capgate.runtime.webhooks.signing import SigningSecrets

MOST_WEBHOOKS = 50
TEST_EVENT = "webhook.test"
_FILTERS = ("events", "capabilities")


def check_receiver(rt: Runtime, field: str, url: str) -> None:
    """Refuse now an address that the guard would refuse on every attempt."""
    try:
        rt.http.check_host(URL(url))
    except BlockedAddress as error:
        raise InvalidInput.of(FieldError(field, error.detail), hint="Use a public address.") from None


async def create(rt: Runtime, caller: Caller, new: NewWebhook) -> WebhookWithSecret:
    check_receiver(rt, "url", new.url)
    webhook = Webhook(**dict(new), id=new_id("wh"), enabled=True, actor=caller.actor, created_at=clock.now())
    async with locked(rt.db, caller.tenant.id) as tx:
        if await Webhooks(tx).count() >= MOST_WEBHOOKS:
            raise Conflict(f"A tenant can have at most {MOST_WEBHOOKS} webhooks.", hint="Delete one first.")
        await Webhooks(tx).add(webhook)
        secret = await SigningSecrets(tx, rt.vault).rotate(webhook.id, 0)
    return WebhookWithSecret(**dict(webhook), secret=secret)


async def get(rt: Runtime, tenant_id: str, webhook_id: str) -> Webhook:
    async with rt.db.connect(tenant_id) as db:
        return await Webhooks(db).get(webhook_id)


async def page(rt: Runtime, tenant_id: str, asked: PageQuery) -> Page[Webhook]:
    async with rt.db.connect(tenant_id) as db:
        return await Webhooks(db).page(asked)


async def change(rt: Runtime, caller: Caller, webhook_id: str, asked: WebhookChange) -> Webhook:
    given = {
        name: value
        for name, value in asked.model_dump(exclude_unset=True).items()
        if value is not None or name in _FILTERS
    }
    async with _changing(rt, caller, webhook_id) as (tx, webhook):
        if asked.url:
            check_receiver(rt, "url", asked.url)
            await Deliveries(tx).redirect_pending(webhook_id, asked.url)
        if asked.enabled is False:
            await Deliveries(tx).cancel_pending(webhook_id)
        if given:
            await Webhooks(tx).update(webhook_id, **given)
    return webhook.model_copy(update=given)


async def delete(rt: Runtime, caller: Caller, webhook_id: str) -> None:
    async with _changing(rt, caller, webhook_id) as (tx, _):
        await Deliveries(tx).cancel_pending(webhook_id)
        await SigningSecrets(tx, rt.vault).delete(webhook_id)
        await Webhooks(tx).delete(webhook_id)


async def rotate(rt: Runtime, caller: Caller, webhook_id: str, rotation: SecretRotation) -> WebhookWithSecret:
    async with _changing(rt, caller, webhook_id) as (tx, webhook):
        secret = await SigningSecrets(tx, rt.vault).rotate(webhook_id, rotation.grace_seconds)
    return WebhookWithSecret(**dict(webhook), secret=secret)


async def send_test(rt: Runtime, caller: Caller, webhook_id: str) -> Delivery:
    """It goes out whatever the webhook's filters, and even if that is disabled."""
    event = Event.new(TEST_EVENT, None)
    body = outbox.serialise(event, {"webhook_id": webhook_id})
    async with _changing(rt, caller, webhook_id) as (tx, webhook):
        delivery = outbox.addressed(event, body, outbox.Recipient.of(webhook), caller.traceparent)
        await outbox.enqueue(rt, tx, [delivery])
    return Delivery(**dict(delivery))


async def deliveries(rt: Runtime, tenant_id: str, asked: DeliveryQuery, webhook_id: str | None) -> Page[Delivery]:
    async with rt.db.connect(tenant_id) as db:
        if webhook_id is not None:
            await Webhooks(db).get(webhook_id)
        return await Deliveries(db).page(asked, webhook_id)


async def replay(rt: Runtime, caller: Caller, delivery_id: str) -> Delivery:
    """A new delivery of the same event and bytes, to the webhook's present address."""
    async with locked(rt.db, caller.tenant.id) as tx:
        first = await Deliveries(tx).get(delivery_id)
        caller.require_may_change(first.actor, "webhook" if first.webhook_id else "job")
        url = (await Webhooks(tx).get(first.webhook_id)).url if first.webhook_id else first.url
        again = first.model_copy(update={**outbox.unsent(), "url": url})
        await outbox.enqueue(rt, tx, [again])
    return Delivery(**dict(again))


async def tenant_secret(rt: Runtime, tenant_id: str) -> WebhookSecret:
    async with rt.db.connect(tenant_id) as db:
        return WebhookSecret(secret=(await SigningSecrets(db, rt.vault).in_force(tenant_id))[0])


async def rotate_tenant_secret(rt: Runtime, tenant_id: str, rotation: SecretRotation) -> WebhookSecret:
    async with locked(rt.db, tenant_id) as tx:
        return WebhookSecret(secret=await SigningSecrets(tx, rt.vault).rotate(tenant_id, rotation.grace_seconds))


@asynccontextmanager
async def _changing(rt: Runtime, caller: Caller, webhook_id: str) -> AsyncIterator[tuple[LockedTenant, Webhook]]:
    async with locked(rt.db, caller.tenant.id) as tx:
        webhook = await Webhooks(tx).get(webhook_id)
        caller.require_may_change(webhook.actor, "webhook")
        yield tx, webhook
