"""A mounted tool as a capability."""

import asyncio
from functools import partial
from typing import Any, Self

import sqlalchemy as sa
from pydantic import ConfigDict, model_validator

from capgate.capabilities.mounted import results, wire
from capgate.capabilities.mounted.repository import Servers, Tools
from capgate.capabilities.mounted.results import ToolOutput
from capgate.capabilities.mounted.schemas import PREFIX, MountedTool
from capgate.capabilities.mounted.service import headers_of
from capgate.capabilities.workflow import passwords
from capgate.content import foreign_schemas
from capgate.infra.errors import (
    Conflict,
    FieldError,
    InvalidInput,
    OutcomeUnknown,
    ProviderUnavailable,
    StorageUnavailable,
    StoreUnavailable,
    TooLarge,
    ToolError,
)
from capgate.infra.schema import Input
from capgate.infra.text import shorten
from capgate.runtime.artifacts.inputs import field_name
from capgate.runtime.catalog.capability import AnyCapability, Capability, Effect, Failed, Tool
from capgate.runtime.catalog.intent import Pins
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import summary
from capgate.runtime.jobs.record import MAY_HAVE_ACTED
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.schemas import Caller

TIME_LIMIT = 300


class ToolInput(Input):
    model_config = ConfigDict(extra="allow")

    @model_validator(mode="after")
    def _mark_passwords(self) -> Self:
        passwords.mark([], self.model_extra or {})
        return self


def _arguments(given: ToolInput) -> dict[str, Any]:
    arguments: dict[str, Any] = passwords.revealed(given.model_extra or {})
    return arguments


async def find(rt: Runtime, tenant_id: str, name: str) -> AnyCapability:
    server_name, _, short_name = name.removeprefix(PREFIX).partition(".")
    async with rt.db.connect(tenant_id) as db:
        return as_capability(await Servers(db).get(server_name), await Tools(db).get(server_name, short_name))


def as_capability(server: sa.Row[Any], tool: MountedTool) -> Capability[ToolInput, ToolOutput]:
    name = f"{PREFIX}{server.name}.{tool.short_name}"
    return Capability(
        name=name,
        summary=tool.description,
        effect=Effect.READ if tool.is_read_only else Effect.EXTERNAL,
        long=False,
        unit=None,
        input=ToolInput,
        output=ToolOutput,
        example=_example(tool.input_schema),
        tool=Tool(server.name, tool.name, tool.input_schema),
        vet=partial(_vet, name, tool),
        pin=partial(_pin, server, tool),
        summarise=lambda given, _: summary.with_fields(
            f"Call {summary.named(tool.name)} on the server {server.name}", given
        ),
        run=partial(_call, server, tool),
        time_limit=TIME_LIMIT,
    )


def _example(schema: dict[str, Any]) -> dict[str, Any]:
    """Only the shape: a server gives no example."""
    blanks = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}

    def blank(field: Any) -> Any:
        field = field if isinstance(field, dict) else {}
        given = next((values for word in ("enum", "examples") if isinstance(values := field.get(word), list)), [])
        return next(iter(given), blanks.get(str(field.get("type")), "…"))

    return {name: blank(schema.get("properties", {}).get(name)) for name in schema.get("required", ())}


async def _vet(name: str, tool: MountedTool, rt: Runtime, _caller: Caller, given: ToolInput) -> ToolInput:
    check = partial(foreign_schemas.faults, tool.input_schema, _arguments(given))
    try:
        faults = await (
            asyncio.to_thread(check)
            if foreign_schemas.is_quick(tool.input_schema, _arguments(given))
            else rt.parsers.run(check)
        )
    except TooLarge:
        raise TooLarge("Checking this input against the tool's schema takes too much time or memory.") from None
    if faults:
        errors = (FieldError(shorten(field_name(place), 200), message) for place, message in faults)
        raise InvalidInput.of(
            *errors, hint=f"Correct the input. GET /v1/capabilities/{name} has its schema and an example."
        )
    return given


def _identity(server: sa.Row[Any], tool: MountedTool) -> dict[str, Any]:
    return {"server": server.id, "tool": tool.name}


async def _pin(
    server: sa.Row[Any], tool: MountedTool, _rt: Runtime, _caller: Caller, _given: ToolInput, will_wait: bool
) -> Pins:
    return Pins(facts=_identity(server, tool) if will_wait else {})


async def _call(server: sa.Row[Any], tool: MountedTool, run: Run, given: ToolInput) -> ToolOutput | Failed[ToolOutput]:
    if (await run.pinned()).facts not in ({}, _identity(server, tool)):
        raise Conflict(f"The server {server.name} was replaced after this call was asked for.", hint="Ask again.")
    result = await _ask(server, tool, run, _arguments(given))
    if result.get("resultType") not in (None, "complete"):
        raise ToolError("The tool asks for more input, which cannot be given through the gateway.")
    try:
        output = await results.output_of(run, result)
    except StoreUnavailable:
        if tool.is_read_only:
            raise
        hint = "The tool has done its work. Do not repeat it only for its files."
        raise StorageUnavailable(
            "The tool answered, but its files could not be stored.", hint=hint, retryable=False
        ) from None
    if result.get("isError") is True:
        return Failed(ToolError(shorten(results.said(output.content), 1000) or None), output)
    return output


async def _ask(server: sa.Row[Any], tool: MountedTool, run: Run, arguments: dict[str, Any]) -> dict[str, Any]:
    rt, headers = run.rt, headers_of(run.rt, server)
    try:
        async with rt.tool_calls.take(server.id), wire.opened(rt, server.url, headers) as session:
            if not tool.is_read_only:
                await run.begin_acting()
            try:
                return await session.request(
                    "tools/call", {"name": tool.name, "arguments": arguments}, tool.input_schema
                )
            finally:
                if not tool.is_read_only:
                    run.heard_back()
    except TooLarge as error:
        raise TooLarge(error.detail, hint="Ask the tool for less." if tool.is_read_only else MAY_HAVE_ACTED) from None
    except wire.Refused as refusal:
        raise ToolError(f"The server {server.name} refused the call: {refusal}") from None
    except (wire.NotTaken, wire.NoAnswer) as failure:
        if isinstance(failure, wire.NoAnswer) and not tool.is_read_only:
            raise OutcomeUnknown(
                f"The server {server.name} was sent the call, but gave no answer: {failure}.", hint=MAY_HAVE_ACTED
            ) from None
        hint = "Nothing was done. Try again later, or tell your owner."
        raise ProviderUnavailable(f"The server {server.name} cannot be used: {failure}.", hint=hint) from None
