"""Reading and pricing a request, for a quote and for admission alike."""

from pydantic import ValidationError

from capgate.infra.errors import InvalidInput, MaxCreditsExceeded
from capgate.infra.schema import Input, field_errors
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.catalog import Offer
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.schemas import RunRequest
from capgate.runtime.tenants.schemas import Caller
from capgate.runtime.webhooks.service import check_receiver


def validated(rt: Runtime, capability: AnyCapability, request: RunRequest) -> Input:
    if request.webhook_url:
        check_receiver(rt, "webhook_url", request.webhook_url)
    try:
        given: Input = capability.input.model_validate(request.input)
    except ValidationError as error:
        hint = f"Correct the input. GET /v1/capabilities/{capability.name} has its schema and an example."
        raise InvalidInput.of(*field_errors(error.errors(), capability.input, under=["input"]), hint=hint) from None
    return given


async def vetted(rt: Runtime, caller: Caller, capability: AnyCapability, given: Input) -> Input:
    return await capability.vet(rt, caller, given) if capability.vet else given


async def normalised(rt: Runtime, tenant_id: str, capability: AnyCapability, given: Input) -> Input:
    return await capability.normalise(rt, tenant_id, given) if capability.normalise else given


def within(offers: list[Offer], max_credits: int | None) -> list[Offer]:
    return [offer for offer in offers if max_credits is None or offer.credits <= max_credits]


def affordable(rt: Runtime, capability: AnyCapability, request: RunRequest, given: Input) -> list[Offer]:
    """The preferred model must fit: a cheaper one is offered in the hint, never swapped in unasked."""
    offers = rt.catalog.offers(capability, given, request.model)
    first, fitting = offers[0], within(offers, request.max_credits)
    if first not in fitting:
        hint = f"Raise max_credits, or set model to '{fitting[0].model}' ({fitting[0].credits})." if fitting else None
        raise MaxCreditsExceeded(
            f"On {first.model} this costs {first.credits} credits, and max_credits is {request.max_credits}.", hint=hint
        )
    return offers
