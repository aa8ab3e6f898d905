"""The catalog as an agent reads it."""

import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, Field
from pydantic.json_schema import JsonSchemaMode

from capgate.infra.errors import FieldError, InvalidInput
from capgate.infra.schema import Input, Output, Page, omitted_when_null
from capgate.infra.text import suggest
from capgate.runtime.catalog.capability import PER_CALL, AnyCapability, Effect
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.catalog.model import FieldMap, Model, Scalar

_STEM_LENGTH = 5
_FILLER = frozenset({"a", "an", "and", "for", "from", "in", "of", "or", "the", "to", "with"})


class CapabilityQuery(Input):
    query: str | None = Field(None, max_length=1000)
    """What you want to do, in a few words."""
    server: str | None = Field(None, max_length=200)
    effect: str | None = Field(None, examples=["create"])
    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,9}$")


class CapabilitySummary(Output):
    name: str
    summary: str
    effect: str
    """`read`, `create`, `write`, `publish` or `external`; `by_step` for one that runs others."""
    signature: str
    server: str | None = None
    """Null for a built-in capability, as is `tool`."""
    tool: str | None = None


class FieldTaken(Output):
    required: bool
    values: list[str] | None = omitted_when_null()
    default: Scalar | None = omitted_when_null()
    min: int | None = omitted_when_null()
    max: int | None = omitted_when_null()
    """The largest number, or the longest list."""
    min_length: int | None = omitted_when_null()
    max_length: int | None = omitted_when_null()
    accepts: list[str] | None = omitted_when_null()
    """For files: the media types that the vendor takes. Others are converted, where they can be."""
    max_bytes: int | None = omitted_when_null()


class ModelSummary(Output):
    name: str
    provider: str
    credits: int
    """Per unit."""
    unit: str
    takes: dict[str, FieldTaken] | None
    """The input fields that it takes; null where it takes them all."""
    options: dict[str, dict[str, Any]]
    """What `input.options` may hold, each with its JSON Schema."""
    ends_on: date | None
    """The day on which its vendor stops serving it, where that is known."""


class CapabilityDetail(CapabilitySummary):
    long: bool
    """A long capability answers at once unless you pass `wait`."""
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]
    example: dict[str, Any]
    """An input."""
    models: list[ModelSummary]
    """In order of preference and fallback."""


def search(catalog: Catalog, asked: CapabilityQuery) -> Page[CapabilitySummary]:
    if asked.effect is not None and asked.effect not in set(Effect):
        raise InvalidInput.of(FieldError("effect", f"Unknown effect. {suggest(asked.effect, Effect)}"))
    found = [
        summary
        for summary in map(_summarise, catalog.configured())
        if asked.effect in (None, summary.effect) and asked.server in (None, summary.server)
    ]
    if wanted := _stems(asked.query or ""):
        scores = {each.name: 2 * len(wanted & _stems(each.name)) + len(wanted & _stems(each.summary)) for each in found}
        found = sorted((each for each in found if scores[each.name]), key=lambda each: -scores[each.name])
    start = int(asked.cursor or 0)
    end = start + asked.limit
    return Page(data=found[start:end], next_cursor=str(end) if end < len(found) else None)


def describe(catalog: Catalog, name: str) -> CapabilityDetail:
    capability = catalog.capability(name)
    return CapabilityDetail(
        **_summarise(capability).model_dump(),
        long=capability.long,
        input_schema=input_schema(capability),
        output_schema=output_schema(capability),
        example=dict(capability.example),
        models=[summarise_model(capability, model) for model in catalog.models_for(capability)],
    )


def input_schema(capability: AnyCapability) -> dict[str, Any]:
    """Shared between callers, so not to be changed."""
    return _schema(capability.input, "validation")


def output_schema(capability: AnyCapability) -> dict[str, Any]:
    return _schema(capability.output, "serialization")


def _make_schema(model: type[BaseModel], mode: JsonSchemaMode) -> dict[str, Any]:
    return model.model_json_schema(mode=mode)


_schema: Callable[[type[BaseModel], JsonSchemaMode], dict[str, Any]] = lru_cache(maxsize=1024)(_make_schema)


def _summarise(capability: AnyCapability) -> CapabilitySummary:
    takes = (name if field.is_required() else f"{name}?" for name, field in capability.input.model_fields.items())
    signature = f"{capability.name}({', '.join(takes)}) -> {{{', '.join(capability.output.model_fields)}}}"
    return CapabilitySummary(
        name=capability.name, summary=capability.summary, effect=capability.effect, signature=signature
    )


def summarise_model(capability: AnyCapability, model: Model) -> ModelSummary:
    by_all = {name: FieldTaken(required=False) for name in capability.own_fields}
    return ModelSummary(
        name=model.name,
        provider=model.provider,
        credits=model.credits,
        unit=(capability.unit or PER_CALL).name,
        takes=model.fields and {name: _taken(field) for name, field in model.fields.items()} | by_all,
        options=model.option_schemas(),
        ends_on=model.ends_on,
    )


def _taken(field: FieldMap) -> FieldTaken:
    shown = field.model_dump(include=FieldTaken.model_fields.keys() - {"values"})
    return FieldTaken(**shown, values=list(field.values) if field.values else None)


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM_LENGTH] for word in re.findall(r"\w+", text.lower()) if word not in _FILLER}
