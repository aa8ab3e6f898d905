"""Whether one step could be admitted, as far as can be told without the others' output."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError

from capgate.capabilities.workflow.foresight import Foreseen
from capgate.capabilities.workflow.schemas import Step
from capgate.content import json_schemas
from capgate.infra.errors import Conflict, FieldError, GatewayError, InvalidInput, NotFound, PolicyDenied
from capgate.infra.schema import Input, field_errors
from capgate.infra.text import shorten, suggest
from capgate.runtime.artifacts import inputs
from capgate.runtime.audit.schemas import Actor
from capgate.runtime.catalog import describe
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import asking, judging
from capgate.runtime.policy.bounds import require_within
from capgate.runtime.policy.withholding import refusal_of
from capgate.runtime.tenants.schemas import Caller, Tenant


class Fault(NamedTuple):
    error: FieldError
    """Its place is within the step."""
    kind: type[GatewayError] = InvalidInput


async def faults(
    rt: Runtime, tenant: Tenant, capability: AnyCapability, step: Step, foreseen: Foreseen
) -> AsyncIterator[Fault]:
    if capability.is_parent:
        yield Fault(FieldError("capability", f"{capability.name} runs steps, so it cannot be one"))
        return
    if unserved := _unserved(rt, capability, step.model):
        yield Fault(unserved)
    if foreseen.fault:
        yield Fault(FieldError(inputs.field_name(foreseen.fault.place), str(foreseen.fault)))
    given, errors = await asyncio.to_thread(_validated, capability, foreseen)
    if given and not (unserved or foreseen.pending or capability.normalise):
        errors += _objections(rt, capability, given, step.model)
    if given and capability.tool:
        errors += await _against_its_schema(rt, tenant, capability, given, foreseen)
    for error in errors:
        yield Fault(error)
    if denial := await _denial(rt, tenant, capability, given, is_whole=not foreseen.pending):
        yield Fault(FieldError("capability", denial.detail), PolicyDenied)
    for place, file in foreseen.files(json_schemas.plain(describe.input_schema(capability))):
        if file.startswith("art_"):  # a path or an address may yet be made by an earlier step
            try:
                await inputs.stored_artifact(rt, tenant.id, file)
            except (NotFound, PolicyDenied) as refusal:
                yield Fault(FieldError(inputs.field_name(place), refusal.detail), type(refusal))


def _unserved(rt: Runtime, capability: AnyCapability, model: str | None) -> FieldError | None:
    models = [each.name for each in rt.catalog.models_for(capability)]
    if capability.name in rt.catalog.lacking or (capability.unit is not None and not models):
        return FieldError("capability", f"{capability.name} is not configured on this gateway")
    if model is not None and model not in models:
        return FieldError("model", f"there is no model '{shorten(model)}'. {suggest(model, models)}")
    return None


def _validated(capability: AnyCapability, foreseen: Foreseen) -> tuple[Input | None, list[FieldError]]:
    around_pending = {place[:length] for place in foreseen.pending for length in range(len(place) + 1)}

    def is_certain(fault: Mapping[str, Any]) -> bool:
        return fault["type"] in ("missing", "extra_forbidden") or fault["loc"] not in around_pending

    try:
        return capability.input.model_validate(foreseen.values), []
    except ValidationError as error:
        return None, field_errors(filter(is_certain, error.errors()), capability.input, under=["input"])


async def _against_its_schema(
    rt: Runtime, tenant: Tenant, capability: AnyCapability, given: Input, foreseen: Foreseen
) -> list[FieldError]:
    try:
        await asking.vetted(rt, Caller(tenant, Actor.SYSTEM), capability, given)
    except InvalidInput as refusal:
        unsure = {inputs.field_name(place[:length]) for place in foreseen.pending for length in range(len(place) + 1)}
        return [each for each in refusal.errors if each.field not in unsure or each.message.startswith("Unknown field")]
    return []


def _objections(rt: Runtime, capability: AnyCapability, given: Input, model: str | None) -> list[FieldError]:
    try:
        rt.catalog.offers(capability, given, model)
    except InvalidInput as refusal:
        return list(refusal.errors)
    return []


async def _denial(
    rt: Runtime, tenant: Tenant, capability: AnyCapability, given: Input | None, *, is_whole: bool
) -> PolicyDenied | None:
    """Only what no price and no earlier step would let in."""
    try:
        if given and is_whole:
            require_within(rt, tenant, capability, given, None)
        if given:
            with suppress(NotFound, Conflict):
                await judging.acts_of(rt, tenant, capability, given)
    except PolicyDenied as denial:
        return denial
    except InvalidInput:
        pass  # its own admission says so
    return refusal_of(rt.catalog, tenant.policy, capability)
