"""The catalog as a tenant sees it: without what its policy denies at every input and price."""

from capgate.infra.errors import PolicyDenied
from capgate.runtime.catalog.capability import PER_CALL, Act, AnyCapability
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.policy.acts import ways_to_run
from capgate.runtime.policy.bands import bands
from capgate.runtime.policy.rules import judge
from capgate.runtime.policy.schemas import Action, Policy


def catalog_under(catalog: Catalog, policy: Policy) -> Catalog:
    if Action.DENY not in (policy.default, *(rule.action for rule in policy.rules)):
        return catalog
    return catalog.without(
        {each.name: why for each in catalog.configured() if (why := refusal_of(catalog, policy, each))}
    )


def refusal_of(catalog: Catalog, policy: Policy, capability: AnyCapability) -> PolicyDenied | None:
    ways = ways_to_run(catalog, capability)
    unit_prices = {model.credits for model in catalog.models_for(capability)} or {0}

    def could_pass(act: Act) -> bool:
        passing = (band.prices for band in bands(policy, act) if band.action is not Action.DENY)
        return any(_can_cost(capability, each, prices) for prices in passing for each in unit_prices)

    if not ways or any(all(map(could_pass, acts)) for acts in ways):
        return None
    return judge(policy, ways[0], min(unit_prices)).refusal()


def _can_cost(capability: AnyCapability, unit_price: int, prices: range) -> bool:
    if capability.unit in (None, PER_CALL) or unit_price == 0:
        return unit_price in prices
    fewest_units = max(1, -(-prices.start // unit_price))
    return fewest_units * unit_price in prices
