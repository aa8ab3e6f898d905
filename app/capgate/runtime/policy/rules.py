"""Which rule decides a job. Pure functions."""

from collections.abc import Iterable
from dataclasses import dataclass

from capgate.infra.errors import PolicyDenied
from capgate.runtime.catalog.capability import Act, Effect
from capgate.runtime.catalog.patterns import matches
from capgate.runtime.policy.schemas import Action, Policy, Rule

_BY_STRICTNESS = (Action.ALLOW, Action.APPROVE, Action.DENY)
_VERBS = {Action.ALLOW: "allow", Action.APPROVE: "ask before", Action.DENY: "deny"}


@dataclass(frozen=True)
class Verdict:
    action: Action
    rule: Rule | None
    """None where the policy's default decided."""
    number: int | None
    """The rule's place in the list, from 1."""
    act: Act
    credits: int

    def refusal(self) -> PolicyDenied:
        job = self.act.capability
        if self.rule is None:
            return PolicyDenied(f"No rule of the policy allows {job}, and its default is to {self.action}.")
        if self.rule.above_credits is None:
            return PolicyDenied(f"Rule {self.number} of the policy ({in_words(self.rule)}) refuses {job}.")
        return PolicyDenied(
            f"Rule {self.number} of the policy ({in_words(self.rule)}) refuses {job} at {self.credits} credits.",
            hint="Ask for less or pick a cheaper model, or ask your owner to change the policy.",
        )


def judge(policy: Policy, acts: Iterable[Act], credits: int) -> Verdict:
    """The strictest verdict on any of a job's acts, of which it has at least one."""
    verdicts = (_judge_one(policy, act, credits) for act in acts)
    return max(verdicts, key=lambda verdict: _BY_STRICTNESS.index(verdict.action))


def covers(rule: Rule, act: Act) -> bool:
    """Whether its conditions hold, the price aside."""
    if act.effect is Effect.BY_STEP and rule.effect is None and rule.capability in (None, "*"):
        return False  # a rule for every job meets its steps
    return rule.effect in (None, act.effect) and (rule.capability is None or matches(rule.capability, act.capability))


def default_for(policy: Policy, act: Act) -> Action:
    return Action.ALLOW if act.effect is Effect.BY_STEP else policy.default


def in_words(rule: Rule) -> str:
    """Such as "deny image.* above 50 credits"."""
    effect = f" with the effect {rule.effect}" if rule.effect else ""
    price = "" if rule.above_credits is None else f" above {rule.above_credits} credits"
    return f"{_VERBS[rule.action]} {rule.capability or 'any job'}{effect}{price}"


def _judge_one(policy: Policy, act: Act, credits: int) -> Verdict:
    for number, rule in enumerate(policy.rules, start=1):
        if covers(rule, act) and (rule.above_credits is None or credits > rule.above_credits):
            return Verdict(rule.action, rule, number, act, credits)
    return Verdict(default_for(policy, act), None, None, act, credits)
