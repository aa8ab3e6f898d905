from collections.abc import Mapping, Sequence
from itertools import groupby

from fastapi import APIRouter, Response

from capgate.console import schema_form
from capgate.console.access import Owner, OwnerPage
from capgate.console.acting import lead_to, run_once
from capgate.console.schema_form import FormField
from capgate.console.view import PREFIX, parse
from capgate.infra.errors import GatewayError, IdempotencyConflict
from capgate.runtime.catalog import describe, lookup
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.jobs.quote import quote
from capgate.runtime.jobs.schemas import Quote, RunRequest

router = APIRouter(prefix=f"{PREFIX}/try", route_class=OwnerPage, include_in_schema=False)

_PATIENCE = 2
"""Enough for most quick jobs to end before their page opens, which then follows the others."""


@router.get("")
async def capabilities_page(view: Owner) -> Response:
    capabilities = sorted(view.rt.catalog.configured(), key=_family)
    families = {family: list(members) for family, members in groupby(capabilities, _family)}
    return await view.page("owner/try.html", families=families)


@router.get("/{name}")
async def trial_page(view: Owner, name: str) -> Response:
    capability = await lookup.capability(view.rt, view.tenant.id, name)
    example = capability.example if "example" in view.request.query_params else {}
    return await _form(view, capability, schema_form.filled_with(_fields(capability), example))


@router.post("/{name}")
async def try_capability(view: Owner, name: str) -> Response:
    capability, form = await lookup.capability(view.rt, view.tenant.id, name), view.form
    try:
        terms = {field: form.get(field, "").strip() or None for field in ("model", "goal")}
        given = schema_form.read(_fields(capability), form, view.rt.settings.max_json_depth)
        request = parse(RunRequest, {"input": given, "wait": 0 if capability.long else _PATIENCE, **terms})
        if form.get("do") == "run":
            return lead_to(view, await run_once(view, name, request))
        return await _form(view, capability, form, quoted=await quote(view.rt, view.caller, capability, request))
    except IdempotencyConflict:
        changed = IdempotencyConflict("This form has already run a job.", hint="Run it again to start another.")
        return await _form(view, capability, form, fault=changed)
    except GatewayError as fault:
        return await _form(view, capability, form, fault=fault)


def _family(capability: AnyCapability) -> str:
    return capability.name.rpartition(".")[0] or capability.name


def _fields(capability: AnyCapability) -> list[FormField]:
    return schema_form.fields_of(describe.input_schema(capability), capability.input.clearable)


async def _form(
    view: Owner,
    capability: AnyCapability,
    typed: Mapping[str, str],
    *,
    quoted: Quote | None = None,
    fault: GatewayError | None = None,
) -> Response:
    fields = _fields(capability)
    # A password that was typed is asked for again, or Quote and then Run would quietly publish without it.
    withheld = {field.key for field in fields if field.secret and view.form.get(field.key)}
    return await view.page(
        "owner/trial.html",
        status=fault.status if fault else 200,
        capability=capability,
        models=[describe.summarise_model(capability, model) for model in view.rt.catalog.models_for(capability)],
        fields=fields,
        typed={key: text for key, text in typed.items() if key not in withheld},
        withheld=withheld,
        quote=quoted,
        fault=fault,
        faults={field.key: _faults_in(field, fault.errors) for field in fields} if fault else {},
    )


def _faults_in(field: FormField, errors: Sequence[tuple[str, str]]) -> str:
    """One that lies deep in the field, as in a workflow's steps, says where."""
    return "; ".join(
        message if place == field.key else f"{place.removeprefix('input.')}: {message}"
        for place, message in errors
        if f"{place}.".startswith(f"{field.key}.")
    )
