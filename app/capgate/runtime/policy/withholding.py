"""The catalog as a tenant sees it: without what its policy denies at every input and price."""

from capgate.infra.errors import PolicyDenied
from capgate.runtime.catalog.capability import PER_CALL, Act, AnyCapability, Effect
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.policy.acts import ways_to_run
from capgate.runtime.policy.bands import bands
from capgate.runtime.policy.rules import judge
from capgate.runtime.policy.schemas import Action, Policy


def denies_anything(policy: Policy) -> bool:
    return Action.DENY in (policy.default, *(rule.action for rule in policy.rules))


def catalog_under(catalog: Catalog, policy: Policy) -> Catalog:
    if not denies_anything(policy):
        return catalog
    configured = catalog.configured()
    withheld = {each.name: why for each in configured if (why := refusal_of(catalog, policy, each))}
    if all(each.is_parent or each.name in withheld for each in configured) and not _may_allow_its_own(catalog, policy):
        for name in {each.name for each in configured} - withheld.keys():
            withheld[name] = PolicyDenied(f"The policy denies every step that {name} could run.")
    return catalog.without(withheld)


def _may_allow_its_own(catalog: Catalog, policy: Policy) -> bool:
    """Whether a capability of the tenant's own, which this catalog does not list, could run."""
    named = (rule.capability or "" for rule in policy.rules if rule.action is not Action.DENY)
    acts = (Act(prefix, effect) for prefix in catalog.families for effect in (Effect.READ, Effect.EXTERNAL))
    return any(name.startswith(tuple(catalog.families)) for name in named) or any(
        band.action is not Action.DENY for act in acts for band in bands(policy, act)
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
