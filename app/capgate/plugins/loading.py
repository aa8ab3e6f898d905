"""Finds the installed plugins. One that cannot be loaded, or is not well formed, is left out with the reason."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any, TypeVar

from capgate.infra.schema import Input, Output
from capgate.infra.settings import Settings
from capgate.infra.text import shorten
from capgate.plugins.containing import contained_capability, contained_kind
from capgate.providers.kinds import Kind
from capgate.runtime.catalog.capability import AnyCapability, Capability, Effect

Loaded = TypeVar("Loaded", bound=AnyCapability | Kind)

_CAPABILITY_NAME = re.compile(r"(?!mcp\.)[a-z][a-z0-9_]{0,30}\.[a-z][a-z0-9_]{0,30}")
# A write runs under its tenant's lock, where a fault would not be the plugin's alone. And the policy's
# default passes over a parent, to meet its steps.
_EFFECTS = (Effect.READ, Effect.CREATE, Effect.EXTERNAL)


@dataclass(frozen=True)
class Plugins:
    capabilities: dict[str, AnyCapability] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    """By the entry point's name, which is that of the capability or the kind."""


def load(taken_capabilities: Collection[str], taken_kinds: Collection[str]) -> Plugins:
    failures: dict[str, str] = {}
    capabilities = _load_group("capgate.capabilities", _capability, taken_capabilities, failures)
    return Plugins(capabilities, _load_group("capgate.providers", _kind, taken_kinds, failures), failures)


def lack_of(capability: AnyCapability, settings: Settings) -> str | None:
    try:
        return capability.lacks(settings) if capability.lacks else None
    except Exception as error:
        return f"{capability.name} cannot tell what it needs: {_in_words(error)}"


def _load_group(
    group: str, accept: Callable[[Any], Loaded], taken: Collection[str], failures: dict[str, str]
) -> dict[str, Loaded]:
    loaded: dict[str, Loaded] = {}
    # In order, so that every process settles a clash in the same way.
    for entry in sorted(entry_points(group=group), key=lambda entry: (entry.name, entry.value)):
        try:
            if entry.name in taken or entry.name in loaded:
                raise ValueError("that name is taken")
            plugin = accept(entry.load())
            if plugin.name != entry.name:
                raise ValueError(f"its entry point must have its name, {plugin.name}")
        except (Exception, SystemExit) as error:
            failures[entry.name] = f"{entry.value}: {_in_words(error)}"
        else:
            loaded[entry.name] = plugin
    return loaded


def _capability(declared: Any) -> AnyCapability:
    """Tries all that other parts will derive from it, so that it cannot break the catalog or the OpenAPI document."""
    if not isinstance(declared, Capability):
        raise TypeError("it is not a Capability")
    if not _CAPABILITY_NAME.fullmatch(declared.name):
        raise ValueError("its name must be like chart.bar, and not start with mcp.")
    if not (issubclass(declared.input, Input) and issubclass(declared.output, Output)):
        raise TypeError("its input must be an Input, and its output an Output")
    if not isinstance(declared.effect, Effect) or declared.effect not in _EFFECTS:
        raise TypeError("its effect must be Effect.READ, Effect.CREATE or Effect.EXTERNAL")
    if not isinstance(declared.summary, str):
        raise TypeError("its summary must be a string")
    if declared.local_credits is not None and declared.unit is None:
        raise ValueError("local_credits needs a unit")
    declared.input.model_json_schema()
    declared.output.model_json_schema()
    declared.output.model_json_schema(mode="serialization")
    declared.input.model_validate(declared.example)
    return contained_capability(declared)


def _kind(declared: Any) -> Kind:
    if not isinstance(declared, Kind) or declared.adapter is None:
        raise TypeError("it is not a Kind with an adapter")
    return contained_kind(declared)


def _in_words(error: BaseException) -> str:
    return shorten(" ".join(f"{type(error).__name__}: {error}".split()), 300)
