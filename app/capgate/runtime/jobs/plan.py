"""What admission has found out about a request, before anything is written."""

from dataclasses import dataclass
from typing import Any

from capgate.infra.errors import Unavailable
from capgate.infra.schema import Input
from capgate.runtime.artifacts import inputs
from capgate.runtime.artifacts.data_uri import DataUri
from capgate.runtime.catalog.capability import Act, AnyCapability
from capgate.runtime.catalog.catalog import Offer
from capgate.runtime.catalog.intent import Pins
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.policy.rules import Verdict
from capgate.runtime.policy.schemas import Action
from capgate.runtime.tenants.schemas import Tenant


class JudgeAgain(Unavailable):
    """What the request is judged by kept changing while it was judged."""

    def __init__(self, tenant: Tenant, descent: "Descent | None") -> None:
        super().__init__()
        self.tenant, self.descent = tenant, descent


@dataclass(frozen=True, kw_only=True)
class Descent:
    """What makes a request a child's."""

    parent: JobRecord
    """As the holder of its lease has it."""
    label: str
    digest: str
    """By which a later run knows the same work."""
    spent: int
    """The running total of the parent's children, as far as is known."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A request that the policy lets in, priced."""

    capability: AnyCapability
    given: Input
    inline: dict[inputs.Place, DataUri]
    offers: list[Offer]
    acts: list[Act]
    verdict: Verdict
    pins: Pins
    descent: Descent | None

    @property
    def needs_approval(self) -> bool:
        return self.verdict.action is Action.APPROVE

    @property
    def rule(self) -> dict[str, Any] | None:
        return self.verdict.rule.model_dump(mode="json", exclude_none=True) if self.verdict.rule else None


def as_judged(credits: int, descent: Descent | None) -> int:
    """Splitting work into steps gets round no rule on price. A free step adds nothing, and is judged as free."""
    return credits + descent.spent if descent and credits else credits
