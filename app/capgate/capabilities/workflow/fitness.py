"""Whether one step could be admitted, as far as can be told without the others' output."""

from collections.abc import Iterator

from pydantic import ValidationError

from capgate.capabilities.workflow.passwords import revealed
from capgate.capabilities.workflow.schemas import Step
from capgate.content.expressions import templates
from capgate.infra.errors import FieldError
from capgate.infra.schema import field_errors
from capgate.infra.text import shorten, suggest
from capgate.runtime.catalog.capability import Act, AnyCapability
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.policy.bands import bands
from capgate.runtime.policy.rules import judge
from capgate.runtime.policy.schemas import Action, Policy


def faults(catalog: Catalog, capability: AnyCapability, step: Step, place: str) -> Iterator[FieldError]:
    models = [model.name for model in catalog.models_for(capability)]
    if capability.is_parent:
        yield FieldError(f"{place}.capability", f"{capability.name} runs steps, so it cannot be one")
        return
    if capability.name in catalog.lacking or (capability.unit is not None and not models):
        yield FieldError(f"{place}.capability", f"{capability.name} is not configured on this gateway")
    elif step.model is not None and step.model not in models:
        yield FieldError(f"{place}.model", f"there is no model '{shorten(step.model)}'. {suggest(step.model, models)}")
    yield from _in_input(capability, step, place)


def denial(policy: Policy, capability: AnyCapability, place: str) -> Iterator[FieldError]:
    """Only what no price would let in. What is judged by its input waits for that input."""
    act = Act(capability.name, capability.effect)
    if capability.judged_as or capability.is_parent:
        return
    if all(band.action is Action.DENY for band in bands(policy, act)):
        yield FieldError(f"{place}.capability", judge(policy, [act], 0).refusal().detail)


def _in_input(capability: AnyCapability, step: Step, place: str) -> Iterator[FieldError]:
    given = revealed(step.input)
    try:
        capability.input.model_validate(given)
    except ValidationError as error:
        found = error.errors()
        if any("${{" in text for _, text in templates.strings(given)):  # then only its fields' names are sure
            found = [each for each in found if len(each["loc"]) == 1 and each["type"] in ("extra_forbidden", "missing")]
        yield from field_errors(found, capability.input, under=[*place.split("."), "input"])
