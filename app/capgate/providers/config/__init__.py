"""The operator's TOML file, laid over the shipped providers and models. docs/providers.md gives its format."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from yarl import URL

from capgate.infra import clock
from capgate.infra.errors import StartupError
from capgate.providers.config.files import ConfigFault, Entry, OperatorFile, Shipped, read_operator_file, read_shipped
from capgate.providers.config.models import ModelList
from capgate.providers.config.providers import ProviderConfig, merge_providers
from capgate.providers.kinds import KINDS, Kind
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.model import Model
from capgate.runtime.catalog.provider import LOCAL

__all__ = ["Config", "ProviderConfig", "load", "shipped_models", "variables_for"]


@dataclass(frozen=True)
class Config:
    providers: dict[str, ProviderConfig]
    models: list[Model]
    """Those that are switched on, in order of preference."""


def load(
    path: Path | None,
    environment: Mapping[str, str],
    capabilities: Mapping[str, AnyCapability],
    kinds: Mapping[str, Kind] = KINDS,
    broken: Collection[str] = (),
) -> Config:
    """`broken` names the capabilities and kinds whose plugins failed to load. What builds on them is left out."""
    shipped = _shipped_with_local(capabilities)
    done_here = tuple({entry["capability"]: None for entry in shipped.models.values() if entry["provider"] == LOCAL})
    try:
        own = _without(read_operator_file(path), broken) if path else OperatorFile()
        providers = merge_providers(shipped, own.providers, environment, kinds)
        providers[LOCAL] = ProviderConfig(Kind(LOCAL, None, done_here, None, False), URL(), None, True)
        return Config(providers, ModelList(shipped, providers, capabilities).merged_with(own.models))
    except ConfigFault as fault:
        raise StartupError(f"{path} (CAPGATE_CONFIG): {fault}" if path else str(fault)) from None


def _without(own: OperatorFile, broken: Collection[str]) -> OperatorFile:
    gone = [name for name, entry in own.providers.items() if str(entry.get("kind")) in broken]
    return OperatorFile(
        providers={name: entry for name, entry in own.providers.items() if name not in gone},
        models=[
            entry
            for entry in own.models
            if str(entry.get("capability")) not in broken and entry.get("provider") not in gone
        ],
    )


def shipped_models(capabilities: Mapping[str, AnyCapability]) -> list[Model]:
    """All of them, whether on or off."""
    entries = _shipped_with_local(capabilities).models.values()
    return [Model(**{key: value for key, value in entry.items() if key != "enabled"}) for entry in entries]


def _shipped_with_local(capabilities: Mapping[str, AnyCapability]) -> Shipped:
    shipped = read_shipped()
    local = {name: each.local_credits for name, each in capabilities.items() if each.local_credits is not None}
    return replace(shipped, models=_local_models(local) | shipped.models)


def _local_models(prices: Mapping[str, int]) -> dict[str, Entry]:
    """They are shipped models like any other, so that the file can change their prices or switch them off."""
    entries: dict[str, Entry] = {}
    for capability, credits in prices.items():
        name = f"local-{capability.rpartition('.')[2]}"
        if name in entries:  # by a built-in, or by an earlier plugin
            name = f"local-{capability.replace('.', '-')}"
        entries[name] = {"name": name, "capability": capability, "provider": LOCAL, "credits": credits}
    return entries


def variables_for(capability: str) -> list[str]:
    """The variables that switch on a shipped model for it."""
    shipped = read_shipped()
    serving = {
        entry["provider"]
        for entry in shipped.models.values()
        if entry["capability"] == capability and entry.get("ends_on", date.max) > clock.now().date()
    }
    return [shipped.switch_of(name) for name in shipped.providers if name in serving]
