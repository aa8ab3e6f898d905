"""The catalog as one tenant finds it: the built-in capabilities and its own, less what its policy denies outright."""

from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from itertools import islice
from typing import Any

from capgate.infra import clock
from capgate.infra.errors import FieldError, InvalidInput
from capgate.infra.schema import Page
from capgate.infra.text import suggest
from capgate.runtime.catalog import describe, lookup
from capgate.runtime.catalog.capability import Act, Effect
from capgate.runtime.catalog.describe import CapabilityDetail, CapabilityQuery, CapabilitySummary
from capgate.runtime.context import Runtime
from capgate.runtime.limits.repository import DailyUsage
from capgate.runtime.policy.rules import judge
from capgate.runtime.policy.schemas import Action
from capgate.runtime.policy.withholding import catalog_under, denies_anything, refusal_of
from capgate.runtime.search import service
from capgate.runtime.search.entry import CATALOG
from capgate.runtime.search.service import Hit
from capgate.runtime.tenants.schemas import Tenant

Card = Mapping[str, Any]

NEAR_TIE = 0.03
"""The most that a capability gains by having succeeded. Scores of good matches span about 1."""
RECENT = timedelta(days=14)
_REORDERED = 30


async def search(rt: Runtime, tenant: Tenant, asked: CapabilityQuery) -> Page[CapabilitySummary]:
    if asked.effect is not None and asked.effect not in set(Effect):
        raise InvalidInput.of(FieldError("effect", f"Unknown effect. {suggest(asked.effect, Effect)}"))
    is_allowed, query = _allowed_by(rt, tenant), (asked.query or "").strip()

    def is_offered(card: Card) -> bool:
        return asked.effect in (None, card["effect"]) and asked.server in (None, card["server"]) and is_allowed(card)

    hits = await (
        service.search(rt, tenant.id, CATALOG, query) if query else service.everything(rt, tenant.id, CATALOG)
    )
    start = int(asked.cursor or 0)
    end = start + asked.limit
    found = list(islice((hit for hit in hits if is_offered(hit.document.card)), max(end + 1, _REORDERED)))
    if query and len(found) > 1:
        found[:_REORDERED] = await _proven_first(rt, tenant.id, found[:_REORDERED])
    return Page(
        data=[CapabilitySummary.model_validate(hit.document.card) for hit in found[start:end]],
        next_cursor=str(end) if end < len(found) else None,
    )


async def in_full(rt: Runtime, tenant: Tenant, name: str) -> CapabilityDetail:
    catalog = catalog_under(rt.catalog, tenant.policy)
    for feature in rt.features:
        if feature.describes and (detail := await feature.describes(rt, tenant.id, catalog, name)):
            return detail
    if name in rt.catalog.capabilities:
        return describe.describe(catalog, catalog.capability(name))
    capability = await lookup.capability(rt, tenant.id, name)
    if refusal := refusal_of(catalog, tenant.policy, capability):
        raise refusal
    return describe.describe(catalog, capability)


async def the_tenants_own(rt: Runtime, tenant: Tenant) -> list[Card]:
    cards = (hit.document.card for hit in await service.everything(rt, tenant.id, CATALOG))
    return list(
        filter(_allowed_by(rt, tenant), (card for card in cards if card["name"] not in rt.catalog.capabilities))
    )


def _allowed_by(rt: Runtime, tenant: Tenant) -> Callable[[Card], bool]:
    if not denies_anything(tenant.policy):
        return lambda _: True
    withheld = catalog_under(rt.catalog, tenant.policy).withheld

    def is_allowed(card: Card) -> bool:
        if (name := card.get("through", card["name"])) in rt.catalog.capabilities:
            return name not in withheld
        return judge(tenant.policy, [Act(name, Effect(card["effect"]))], 0).action is not Action.DENY

    return is_allowed


async def _proven_first(rt: Runtime, tenant_id: str, hits: Iterable[Hit]) -> list[Hit]:
    async with rt.db.connect(tenant_id) as db:
        calls = await DailyUsage(db).calls_since((clock.now() - RECENT).date())

    def preference(hit: Hit) -> float:
        successes = calls.get(hit.document.id, 0)  # a job that fails gives its call back
        return hit.score + NEAR_TIE * successes / (successes + 2)

    return sorted(hits, key=preference, reverse=True)
