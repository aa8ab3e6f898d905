"""Reads the shipped TOML files and the operator's. Entries stay plain tables until one is laid over another."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError, field_validator

from capgate.content import saved_text
from capgate.infra.schema import Input, field_errors
from capgate.providers import shipped

Shape = TypeVar("Shape", bound=BaseModel)
Entry = dict[str, Any]


class ConfigFault(Exception):
    """Something for the operator to mend. It never quotes a key or a URL."""


@contextmanager
def within(place: str) -> Iterator[None]:
    """Says where a fault was found."""
    try:
        yield
    except ConfigFault as fault:
        raise ConfigFault(f"{place}: {fault}") from None


def validate(shape: type[Shape], entry: Entry) -> Shape:
    try:
        return shape.model_validate(entry)
    except ValidationError as error:
        faults = (f"{place}: {message}" for place, message in field_errors(error.errors(), shape))
        raise ConfigFault("; ".join(faults)) from None


@dataclass(frozen=True)
class Shipped:
    providers: dict[str, Entry]
    models: dict[str, Entry]
    """By name, in order of preference, with `like` filled in."""
    usual_fields: dict[str, dict[str, Entry]]
    """By kind, then capability."""

    def switch_of(self, provider: str) -> str:
        """The variable that switches on a shipped provider's models."""
        entry = self.providers[provider]
        return str(entry.get("api_key_env") or entry["base_url_env"])


class OperatorFile(Input):
    providers: dict[str, Entry] = Field(default_factory=dict)
    models: list[Entry] = Field(default_factory=list)

    @field_validator("models", mode="before")
    @classmethod
    def _is_an_array(cls, models: Any) -> Any:
        if isinstance(models, dict):
            raise ValueError("start each model with [[models]], in double brackets")
        return models


def read_shipped() -> Shipped:
    whole = Shipped({}, {}, {})
    for name in shipped.FILES:
        file = tomllib.loads(files(shipped).joinpath(name).read_text(encoding="utf-8"))
        whole.providers.update(file.get("providers", {}))
        whole.usual_fields.update(file.get("usual_fields", {}))
        for entry in file.get("models", ()):
            original = whole.models[entry.pop("like")] if "like" in entry else {}
            whole.models[entry["name"]] = original | entry
    return whole


def read_operator_file(path: Path) -> OperatorFile:
    try:
        return validate(OperatorFile, tomllib.loads(saved_text.decoded(path.read_bytes())))
    except OSError as error:
        raise ConfigFault(f"it cannot be read: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigFault(f"it is not valid TOML: {error}") from None
    except ValueError as error:
        raise ConfigFault(str(error)) from None
