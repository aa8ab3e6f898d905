"""The operator's TOML file, laid over the shipped providers and models. docs/providers.md gives its format."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from capgate.infra.errors import StartupError
from capgate.providers.config.files import ConfigFault, OperatorFile, read_operator_file, read_shipped
from capgate.providers.config.models import ModelList
from capgate.providers.config.providers import ProviderConfig, merge_providers
from capgate.providers.kinds import KINDS
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.model import Model

__all__ = ["Config", "ProviderConfig", "load", "variables_for"]


@dataclass(frozen=True)
class Config:
    providers: dict[str, ProviderConfig]
    models: list[Model]
    """Those that are switched on, in order of preference."""


def load(path: Path | None, environment: Mapping[str, str], capabilities: Mapping[str, AnyCapability]) -> Config:
    shipped = read_shipped()
    try:
        own = read_operator_file(path) if path else OperatorFile()
        providers = merge_providers(shipped, own.providers, environment)
        return Config(providers, ModelList(shipped, providers, capabilities).merged_with(own.models))
    except ConfigFault as fault:
        raise StartupError(f"{path} (CAPGATE_CONFIG): {fault}" if path else str(fault)) from None


def variables_for(capability: str) -> list[str]:
    """The variables that switch on a shipped model for it."""
    shipped = read_shipped()
    return [
        shipped.switch_of(name)
        for name, entry in shipped.providers.items()
        if capability in KINDS[entry["kind"]].capabilities
    ]
