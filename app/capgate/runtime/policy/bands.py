"""What `judge` says of an act at every price at once."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

from capgate.runtime.catalog.capability import Act
from capgate.runtime.policy.rules import covers, default_for
from capgate.runtime.policy.schemas import Action, Policy


class Band(NamedTuple):
    prices: range
    action: Action
    number: int | None
    """Of the rule that decides these prices. None for the default."""


def bands(policy: Policy, act: Act) -> Iterator[Band]:
    """Dearest first. A rule holds from some price upwards, so each takes what those before it have left beneath."""
    ceiling = sys.maxsize
    for number, rule in enumerate(policy.rules, start=1):
        floor = 0 if rule.above_credits is None else rule.above_credits + 1
        if floor < ceiling and covers(rule, act):
            yield Band(range(floor, ceiling), rule.action, number)
            ceiling = floor
    if ceiling:
        yield Band(range(ceiling), default_for(policy, act), None)
