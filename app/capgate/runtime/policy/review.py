"""What in a policy can have no effect, said to whoever saves it. Pure functions."""

from collections.abc import Iterator, Mapping, Sequence

from capgate.infra.text import MOST_LISTED, suggest
from capgate.runtime.catalog.capability import Act, Effect
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.catalog.patterns import matches
from capgate.runtime.limits.schemas import Limits
from capgate.runtime.policy.acts import ways_to_run
from capgate.runtime.policy.bands import Band, bands
from capgate.runtime.policy.rules import covers, in_words
from capgate.runtime.policy.schemas import Policy, Rule

# Stands for a capability that is yet to be added. Only a rule that names none, or `*`, matches it.
_YET_TO_COME = ""


def warnings(catalog: Catalog, policy: Policy, limits: Limits | None = None) -> list[str]:
    """`limits` are the operator's for this tenant."""
    found = [
        f"Rule {number} ({in_words(policy.rules[number - 1])}) can never match: {why}"
        for number, why in idle_rules(catalog, policy)
    ]
    own, operators = policy.monthly_credits, limits.monthly_credits if limits else None
    if own is not None and operators is not None and own > operators:
        found.append(f"monthly_credits is {own}, but the operator's limit of {operators} is lower, and binds first.")
    return found


def idle_rules(catalog: Catalog, policy: Policy) -> Iterator[tuple[int, str]]:
    """The number of each rule that decides no job that this gateway can run, and why."""
    costs = _acts(catalog)
    decided = {act: [band for band in bands(policy, act) if costs[act] or 0 in band.prices] for act in costs}
    deciding = {band.number for its_bands in decided.values() for band in its_bands}
    for number, rule in enumerate(policy.rules, start=1):
        if number not in deciding and not _may_name_the_tenants_own(catalog, rule):
            yield number, _unmatched(catalog, rule, costs) or _shadowed(rule, decided, costs)


def _may_name_the_tenants_own(catalog: Catalog, rule: Rule) -> bool:
    return (rule.capability or "").startswith(tuple(catalog.families))


def _acts(catalog: Catalog) -> dict[Act, bool]:
    """Every act that can be judged, and whether it can come with a price."""
    costs: dict[Act, bool] = {}
    for capability in catalog.capabilities.values():
        for acts in ways_to_run(catalog, capability):
            costs |= {act: costs.get(act, False) or capability.unit is not None for act in acts}
    # To guard an effect before any capability has it is foresight, not a mistake.
    unused = set(Effect) - {act.effect for act in costs}
    return costs | {Act(_YET_TO_COME, effect): True for effect in unused}


def _unmatched(catalog: Catalog, rule: Rule, costs: Mapping[Act, bool]) -> str | None:
    pattern = rule.capability or "*"
    named = [act for act in costs if matches(pattern, act.capability)]
    if not named:
        families = (f"{name.partition('.')[0]}.*" for name in catalog.capabilities)
        nearest = suggest(pattern.lower(), dict.fromkeys([*families, *catalog.capabilities]))
        return f"there is no such capability. {nearest}"
    if not (covered := [act for act in named if covers(rule, act)]):
        effects = " or ".join(effect for effect in Effect if any(act.effect is effect for act in named))
        return f"the effect of {pattern} is {effects}, never {rule.effect}."
    if rule.above_credits is not None and all(act.effect is Effect.BY_STEP for act in covered):
        return "a run has no price of its own. Without a capability or an effect, the rule sees its steps' total."
    if rule.above_credits is not None and not any(costs[act] for act in covered):
        return "all that it covers is free."
    return None


def _shadowed(rule: Rule, decided: Mapping[Act, Sequence[Band]], costs: Mapping[Act, bool]) -> str:
    floor = 0 if rule.above_credits is None else rule.above_credits + 1
    covered = (act for act in costs if covers(rule, act) and (costs[act] or floor == 0))
    numbers = {band.number for act in covered for band in decided[act] if band.number and band.prices.stop > floor}
    first, *others = map(str, sorted(numbers))
    if not others:
        return f"rule {first} comes before it, and decides all that it covers."
    listed = ", ".join([first, *others][:MOST_LISTED]) + (" and more" if len(numbers) > MOST_LISTED else "")
    return f"rules {listed} come before it, and between them decide all that it covers."
