"""A capability is one declaration. Its route, its OpenAPI entry and its place in the catalog derive from it."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel

from capgate.infra.errors import GatewayError
from capgate.infra.schema import Input, Output
from capgate.infra.settings import Settings
from capgate.runtime.catalog.intent import Pins, Preview, Reach

if TYPE_CHECKING:
    from capgate.runtime.context import Runtime
    from capgate.runtime.jobs.record import JobRecord
    from capgate.runtime.jobs.run import Run
    from capgate.runtime.tenants.lock import LockedTenant
    from capgate.runtime.tenants.schemas import Caller

In = TypeVar("In", bound=Input)
Out = TypeVar("Out", bound=Output)


class Effect(StrEnum):
    READ = "read"
    CREATE = "create"
    WRITE = "write"
    PUBLISH = "publish"
    EXTERNAL = "external"
    BY_STEP = "by_step"
    """It does nothing but run other jobs, its children, and each of those is judged and charged for itself."""


class Act(NamedTuple):
    """What the policy's rules are matched against."""

    capability: str
    effect: Effect


@dataclass(frozen=True)
class Unit:
    """What a model's price is the price of."""

    name: str
    count: Callable[[Mapping[str, Any]], int]
    """How many of them an input asks for, once the model's defaults are filled in."""


PER_CALL = Unit("call", lambda _: 1)


class Tool(NamedTuple):
    server: str
    name: str
    input_schema: dict[str, Any]


class Inverse(BaseModel):
    """What would take a write back. Each feature subclasses it with the state of its targets, before and after."""

    capability: str
    """What taking it back amounts to, for whoever must judge that."""
    effect: Effect | None = None
    """Of taking it back, where that is not the capability's own."""
    also: list[str] = []
    """Other capabilities that a part of it amounts to."""
    outcome: str = ""
    """How things will stand once it is taken back, in a sentence for whoever must approve that."""
    about: str = ""
    """What `outcome` speaks of. Where several writes to it are taken back together, only the last outcome holds."""


@dataclass(frozen=True)
class Write(Generic[Out]):
    """What a function whose effect is `write` or `publish` returns, once its slow work is done.

    `apply` runs in the transaction that ends the job, under the tenant's lock, and makes no outside call. If it
    raises, nothing has changed and the job fails. Its inverse is None only where the capability has no `undo`.
    """

    apply: Callable[["LockedTenant"], Awaitable[tuple[Out, Inverse | None]]]


@dataclass(frozen=True)
class Failed(Generic[Out]):
    """What a function returns in place of raising `error`, where the caller should still have what was made."""

    error: GatewayError
    output: Out


@dataclass(frozen=True, kw_only=True)
class Capability(Generic[In, Out]):
    name: str
    summary: str
    effect: Effect
    long: bool
    """Long ones run on a worker and take a slot; quick ones run in the process that accepts them.

    A parent is long to its caller, but takes no slot.
    """
    unit: Unit | None
    """None where it is free, and so has no models."""
    local_credits: int | None = None
    """Where its function can do the work itself: the default price of a unit, on a model of the provider `local`."""
    lacks: Callable[[Settings], str | None] | None = None
    """Says what to install, where this machine cannot do the work itself. Its local models are then left out."""
    input: type[In]
    output: type[Out]
    example: Mapping[str, Any]
    tool: Tool | None = None
    """Where it is another server's tool. Its `input` then takes anything, and its `vet` applies the tool's schema."""
    vet: Callable[["Runtime", "Caller", In], Awaitable[In]] | None = None
    """Refuses an input for faults that its model cannot see, before any file is looked up. It may mark files in it."""
    normalise: Callable[["Runtime", str, In], Awaitable[In]] | None = None
    """Given the tenant's id, writes into an input what is known at admission. That is what is priced, kept and run.

    It changes nothing else, for a quote calls it too. A repeat is told by the input as it was sent.
    """
    own_fields: tuple[str, ...] = ()
    """Optional input fields that its function applies itself, so that no model has to take them."""
    run: Callable[["Run", In], Awaitable[Out | Write[Out] | Failed[Out]]]
    """Called from the top on every step of a job, until it returns. See `Run`."""
    reach: Callable[[In], Reach] | None = None
    judged_as: Callable[["Runtime", str, In], Awaitable[Sequence[Act]]] | None = None
    """Given the tenant's id, what an input amounts to, where that is not just its name and its effect."""
    ways: Callable[[Iterable["AnyCapability"]], Sequence[Sequence[Act]]] | None = None
    """All that `judged_as` can answer, among these capabilities. So the policy knows what it denies outright."""
    pin: Callable[["Runtime", "Caller", In, bool], Awaitable[Pins]] | None = None
    """Pins what an input names, its file inputs aside. The last argument says that the job will await approval."""
    summarise: Callable[[In, Pins], str] | None = None
    """What will happen, in one plain sentence."""
    preview: Callable[["Runtime", "JobRecord", In, Pins], Awaitable[Preview]] | None = None
    """For a job that awaits approval. Its file inputs are the pinned artifacts' ids."""
    undo: Callable[["Runtime", "LockedTenant", str, Mapping[str, Any]], Awaitable[Inverse]] | None = None
    """Applies a stored inverse, as the job with that id, and answers the inverse of doing so. Else `Conflict`."""
    salvage: Callable[["Runtime", "LockedTenant", "JobRecord"], Awaitable[Out]] | None = None
    """For a parent that ends without an output, as when it is canceled: what its children had made."""
    time_limit: float = 60
    """Seconds that a job may take once it has a slot, unless its caller sets `timeout_seconds`."""

    @property
    def repeatable(self) -> bool:
        return self.effect is Effect.READ

    @property
    def is_parent(self) -> bool:
        return self.effect is Effect.BY_STEP

    @property
    def needs_slot(self) -> bool:
        return self.long and not self.is_parent


AnyCapability = Capability[Any, Any]
