"""The operator's TOML file, laid over the shipped providers and models."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from yarl import URL

from capgate.infra.errors import StartupError
from capgate.infra.schema import Input, field_errors
from capgate.infra.settings import BaseUrl
from capgate.infra.text import suggest
from capgate.providers.kinds import KINDS, Kind
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.model import Model

Shape = TypeVar("Shape", bound=BaseModel)
Entry = dict[str, Any]

_MAPPING = ("fields", "fixed", "options")
_VARIABLE_NAME = r"^[A-Za-z_][A-Za-z0-9_]*$"


class _ProviderEntry(Input):
    kind: str
    base_url: BaseUrl | None = None
    base_url_env: str | None = Field(None, pattern=_VARIABLE_NAME)
    api_key_env: str | None = Field(None, pattern=_VARIABLE_NAME)


class _ModelEntry(Model):
    enabled: bool = Field(True, strict=True)
    like: str | None = None


class _File(Input):
    providers: dict[str, Entry] = Field(default_factory=dict)
    models: list[Entry] = Field(default_factory=list)


@dataclass(frozen=True)
class ProviderConfig:
    kind: Kind
    base_url: URL
    key: str | None = field(repr=False)


@dataclass(frozen=True)
class Config:
    providers: dict[str, ProviderConfig]
    models: list[Model]
    """Those that are switched on, in order of preference."""


class _Fault(Exception):
    pass


def load(path: Path | None, environment: Mapping[str, str], capabilities: Mapping[str, AnyCapability]) -> Config:
    shipped = _shipped()
    try:
        own = _validate(_File, _read(path) if path else {}, "")
        providers, switched_on = _providers(shipped["providers"], own.providers, environment)
        return Config(providers, _Models(shipped, providers, capabilities).merged_with(own.models, switched_on))
    except _Fault as fault:
        raise StartupError(f"{path} (CAPGATE_CONFIG): {fault}" if path else str(fault)) from None


def variables_for(capability: str) -> list[str]:
    """The variables that switch on a shipped model for it."""
    serving = (entry for entry in _shipped()["providers"].values() if capability in KINDS[entry["kind"]].capabilities)
    return [_switch(entry) for entry in serving]


def _shipped() -> Entry:
    return tomllib.loads(files(__package__).joinpath("shipped.toml").read_text(encoding="utf-8"))


def _switch(shipped_provider: Entry) -> str:
    return str(shipped_provider.get("api_key_env") or shipped_provider["base_url_env"])


def _read(path: Path) -> Entry:
    try:
        content = path.read_bytes()
        # Windows editors add a byte-order mark, and PowerShell writes UTF-16.
        return tomllib.loads(content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except OSError as error:
        raise _Fault(f"it cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _Fault(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise _Fault(f"it is not valid TOML: {error}") from None


def _validate(shape: type[Shape], entry: Entry, where: str) -> Shape:
    try:
        return shape.model_validate(entry)
    except ValidationError as error:
        faults = "; ".join(f"{place}: {message}" for place, message in field_errors(error.errors(), shape))
        raise _Fault(f"{where}: {faults}" if where else faults) from None


def _providers(
    shipped: dict[str, Entry], own: dict[str, Entry], environment: Mapping[str, str]
) -> tuple[dict[str, ProviderConfig], set[str]]:
    """Those that can be called, and the names of those whose shipped models are switched on."""

    def variable(name: str | None) -> str | None:
        return environment.get(name or "", "").strip() or None

    providers, switched_on = {}, set()
    for name in shipped | own:
        where, given, base = f"[providers.{name}]", own.get(name), shipped.get(name, {})
        if given and given.get("kind", base.get("kind")) != base.get("kind"):
            base = {}
        if base and variable(_switch(base)):
            switched_on.add(name)
        elif given is None:
            continue
        entry = _validate(_ProviderEntry, base | (given or {}), where)
        if (kind := KINDS.get(entry.kind)) is None:
            raise _Fault(f"{where}: unknown kind '{entry.kind}'. {suggest(entry.kind, KINDS)}")
        key = variable(entry.api_key_env)
        url = entry.base_url or _url_in(entry.base_url_env, variable(entry.base_url_env)) or kind.base_url
        if url is None:
            raise _Fault(f"{where}: a provider of kind '{entry.kind}' needs a base_url")
        if key is None and ("api_key_env" in (given or {}) or url == kind.base_url):
            raise _Fault(
                f"{where}: set the variable {entry.api_key_env}"
                if entry.api_key_env
                else f"{where}: api_key_env must name the variable that holds its key"
            )
        if key and not (key.isascii() and key.isprintable()):
            raise _Fault(f"the variable {entry.api_key_env} holds characters that no key has")
        providers[name] = ProviderConfig(kind, URL(url), key)
    return providers, switched_on


def _url_in(name: str | None, value: str | None) -> str | None:
    try:
        return value and TypeAdapter(BaseUrl).validate_python(value)
    except ValidationError:
        raise _Fault(f"the variable {name} must be a URL that starts with http:// or https://") from None


class _Models:
    def __init__(
        self, shipped: Entry, providers: dict[str, ProviderConfig], capabilities: Mapping[str, AnyCapability]
    ) -> None:
        self._providers, self._capabilities = providers, capabilities
        self._shipped_providers: dict[str, Entry] = shipped["providers"]
        self._usual_fields: dict[str, Entry] = shipped["usual_fields"]
        self._shipped: dict[str, Entry] = {}
        for entry in shipped["models"]:
            self._shipped[entry["name"]] = self._shipped.get(entry.get("like"), {}) | entry

    def merged_with(self, own: list[Entry], switched_on: set[str]) -> list[Model]:
        entries: dict[str, Entry] = {}
        for number, entry in enumerate(own, start=1):
            if not isinstance(name := entry.get("name"), str):
                raise _Fault(f"[[models]] number {number} needs a name")
            if name in entries:
                raise _Fault(f"two models are named '{name}'")
            entries[name] = entry
        new = [self._model(self._completed(entry)) for name, entry in entries.items() if name not in self._shipped]
        changed = [
            self._model(
                base | entries.get(name, {}),
                required=base["provider"] in switched_on or "provider" in entries.get(name, {}),
            )
            for name, base in self._shipped.items()
        ]
        return [model for model in (*new, *changed) if model]

    def _completed(self, entry: Entry) -> Entry:
        """A new model, with what it inherits."""
        if (like := entry.get("like")) is not None:
            if not isinstance(like, str) or like not in self._shipped:
                raise _Fault(
                    f"model '{entry['name']}': like: no such shipped model. {suggest(str(like), self._shipped)}"
                )
            return self._shipped[like] | entry
        if not entry.keys() & {"capability", "provider"}:
            raise _Fault(f"'{entry['name']}' is not a shipped model. {suggest(entry['name'], self._shipped)}")
        for twin in self._shipped.values():
            if "upstream" in twin and (twin["upstream"], twin["capability"]) == (
                entry.get("upstream"),
                entry.get("capability"),
            ):
                return {name: twin[name] for name in _MAPPING if name in twin} | entry
        provider = self._providers.get(str(entry.get("provider")))
        usual = self._usual_fields.get(provider.kind.name, {}) if provider else {}
        return {"fields": usual.get(str(entry.get("capability")))} | entry

    def _model(self, values: Entry, *, required: bool = True) -> Model | None:
        where = f"model '{values['name']}'"
        entry = _validate(_ModelEntry, values, where)
        if not (entry.enabled and required):
            return None
        if (capability := self._capabilities.get(entry.capability)) is None:
            raise _Fault(f"{where}: unknown capability. {suggest(entry.capability, self._capabilities)}")
        if (provider := self._providers.get(entry.provider)) is None:
            off = self._shipped_providers.get(entry.provider)
            remedy = f"Set {_switch(off)}." if off else suggest(entry.provider, self._providers)
            raise _Fault(f"{where}: there is no provider '{entry.provider}'. {remedy}")
        if entry.capability not in provider.kind.capabilities:
            raise _Fault(
                f"{where}: the kind '{provider.kind.name}' serves only {', '.join(provider.kind.capabilities)}"
            )
        if provider.kind.needs_upstream and not entry.upstream:
            raise _Fault(f"{where}: upstream must give the vendor's id for it")
        for name in (entry.fields or {}).keys() - capability.input.model_fields.keys():
            raise _Fault(f"{where}: fields.{name} is not in its input. {suggest(name, capability.input.model_fields)}")
        return Model(**entry.model_dump(include=set(Model.model_fields)))
