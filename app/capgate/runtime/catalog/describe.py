"""The catalog as an agent reads it."""

from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, Field
from pydantic.json_schema import JsonSchemaMode

from capgate.infra.schema import Input, Output, omitted_when_null
from capgate.infra.text import shorten
from capgate.runtime.catalog.capability import PER_CALL, AnyCapability
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.catalog.model import FieldMap, Model, Scalar

LONGEST_SUMMARY = 300
_MOST_FIELDS_SIGNED = 12


class CapabilityQuery(Input):
    query: str | None = Field(None, max_length=10_000)
    """What you want to do, in a few words. Only the first 1,000 characters count."""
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
    through: str | None = omitted_when_null()
    """For a skill: the capability by which it is used. The schemas and the example are that one's."""
    instructions: str | None = omitted_when_null()
    """A skill's SKILL.md."""


def describe(catalog: Catalog, capability: AnyCapability) -> CapabilityDetail:
    return CapabilityDetail(
        **summarise(capability).model_dump() | {"summary": capability.summary},
        long=capability.long,
        input_schema=input_schema(capability),
        output_schema=output_schema(capability),
        example=dict(capability.example),
        models=[summarise_model(capability, model) for model in catalog.models_for(capability)],
    )


def input_schema(capability: AnyCapability) -> dict[str, Any]:
    """Shared between callers, so not to be changed."""
    return capability.tool.input_schema if capability.tool else _schema(capability.input, "validation")


def output_schema(capability: AnyCapability) -> dict[str, Any]:
    return _schema(capability.output, "serialization")


def _make_schema(model: type[BaseModel], mode: JsonSchemaMode) -> dict[str, Any]:
    return model.model_json_schema(mode=mode)


_schema: Callable[[type[BaseModel], JsonSchemaMode], dict[str, Any]] = lru_cache(maxsize=1024)(_make_schema)


def summarise(capability: AnyCapability) -> CapabilitySummary:
    if tool := capability.tool:
        fields = {
            name: name in tool.input_schema.get("required", ()) for name in tool.input_schema.get("properties", ())
        }
        takes = [
            shorten(name, 40) + "?" * (not needed)
            for name, needed in sorted(fields.items(), key=lambda each: not each[1])
        ]
        takes[_MOST_FIELDS_SIGNED:] = ["…"] * (len(takes) > _MOST_FIELDS_SIGNED)
    else:
        takes = [name + "?" * (not field.is_required()) for name, field in capability.input.model_fields.items()]
    return CapabilitySummary(
        name=capability.name,
        summary=shorten(" ".join(capability.summary.split()), LONGEST_SUMMARY),
        effect=capability.effect,
        signature=f"{capability.name}({', '.join(takes)}) -> {{{', '.join(capability.output.model_fields)}}}",
        server=tool and tool.server,
        tool=tool and tool.name,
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
