"""A capability is one declaration. Its route, its OpenAPI entry and its place in the catalog derive from it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from capgate.infra.schema import Input, Output

if TYPE_CHECKING:
    from capgate.runtime.jobs.run import Run

In = TypeVar("In", bound=Input)
Out = TypeVar("Out", bound=Output)


class Effect(StrEnum):
    READ = "read"
    CREATE = "create"
    WRITE = "write"
    PUBLISH = "publish"
    EXTERNAL = "external"


@dataclass(frozen=True)
class Unit:
    """What a model's price is the price of."""

    name: str
    count: Callable[[Mapping[str, Any]], int]
    """How many of them an input asks for, once the model's defaults are filled in."""


PER_CALL = Unit("call", lambda _: 1)


@dataclass(frozen=True, kw_only=True)
class Capability(Generic[In, Out]):
    name: str
    summary: str
    effect: Effect
    long: bool
    """Long ones run on a worker and take a slot; quick ones run in the process that accepts them."""
    unit: Unit
    input: type[In]
    output: type[Out]
    example: Mapping[str, Any]
    run: Callable[["Run", In], Awaitable[Out]]
    """Called from the top on every step of a job, until it returns. See `Run`."""
    time_limit: float
    """Seconds that a job may take once it has a slot, unless its caller sets `timeout_seconds`."""

    @property
    def repeatable(self) -> bool:
        return self.effect is Effect.READ


AnyCapability = Capability[Any, Any]
