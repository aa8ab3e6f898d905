from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, Field, field_validator

from capgate.infra.schema import Count, Input
from capgate.infra.text import suggest
from capgate.runtime.catalog.capability import Effect
from capgate.runtime.catalog.patterns import Pattern
from capgate.runtime.policy.spelling import spell_domain, spell_prefix

Domain = Annotated[str, Field(max_length=1000, examples=["example.com"]), AfterValidator(spell_domain)]
Prefix = Annotated[str, Field(max_length=2000, examples=["/reports"]), AfterValidator(spell_prefix)]


class Action(StrEnum):
    ALLOW = "allow"
    APPROVE = "approve"
    DENY = "deny"


class Rule(Input):
    """It decides a job for which all of its conditions hold."""

    capability: Pattern | None = None
    effect: str | None = Field(None, examples=["publish"])
    """`read`, `create`, `write`, `publish` or `external`; or `by_step`, for a workflow as a whole."""
    above_credits: Count | None = None
    """It holds for a job that reserves more than this, and for a step that takes its workflow past it."""
    action: Action

    @field_validator("effect")
    @classmethod
    def _is_known(cls, effect: str | None) -> str | None:
        if effect is not None and effect not in set(Effect):
            raise ValueError(f"Unknown effect. {suggest(effect, Effect)}")
        return effect


class Policy(Input):
    """Null means no limit."""

    rules: list[Rule] = Field(default_factory=list, max_length=200)
    """The first whose conditions all hold decides."""
    default: Action = Action.ALLOW
    """For a job that no rule decides."""
    monthly_credits: Count | None = None
    """The owner's own cap, under the operator's."""
    domains: list[Domain] | None = Field(None, max_length=500)
    """The hosts that may be fetched or called back, each with its subdomains."""
    readable_paths: list[Prefix] | None = Field(None, max_length=200)
    """The drive's folders and files that may be read."""
    writable_paths: list[Prefix] | None = Field(None, max_length=200)
    """Those that may be changed."""

    @field_validator("domains", "readable_paths", "writable_paths")
    @classmethod
    def _each_once(cls, items: list[str] | None) -> list[str] | None:
        return items and list(dict.fromkeys(items))


class ReviewedPolicy(Policy):
    """A tenant's policy. Null means no limit."""

    warnings: list[str] = Field(default_factory=list, json_schema_extra={"readOnly": True})
    """What in it can have no effect. It is ignored when sent, so that what was read can be sent back."""

    @classmethod
    def of(cls, policy: Policy, warnings: list[str]) -> Self:
        return cls.model_validate(dict(policy) | {"warnings": warnings})
