"""What can be known to be wrong with a workflow before anything is spent."""

import asyncio
from collections.abc import Iterator

from capgate.capabilities.workflow.references import References
from capgate.capabilities.workflow.schemas import Step, Workflow
from capgate.infra.errors import FieldError, GatewayError, InvalidInput, TooLarge
from capgate.runtime.catalog import lookup
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.context import Runtime
from capgate.runtime.tenants.schemas import Tenant


async def require_sound(rt: Runtime, tenant: Tenant, workflow: Workflow, *, knows_inputs: bool = True) -> None:
    if (count := len(workflow.steps)) > (most := rt.settings.max_workflow_steps):
        raise TooLarge(f"The workflow has {count} steps, and the limit is {most}.", hint="Split it into several runs.")
    faults: list[FieldError] = []
    for index, step in enumerate(workflow.steps):
        place = f"input.steps.{index}"
        try:
            capability = await lookup.capability(rt, tenant.id, step.capability)
        except GatewayError as refusal:
            if refusal.retryable:
                raise
            faults.append(FieldError(f"{place}.capability", refusal.detail))
        else:
            faults += _unfit(rt, capability, step, place)
    faults += await asyncio.to_thread(References(workflow, knows_inputs=knows_inputs).faults)
    if faults:
        raise InvalidInput.of(*faults)


def _unfit(rt: Runtime, capability: AnyCapability, step: Step, place: str) -> Iterator[FieldError]:
    if capability.is_parent:
        yield FieldError(f"{place}.capability", f"{capability.name} runs steps, so it cannot be one")
    elif capability.unit is not None and not rt.catalog.models_for(capability):
        yield FieldError(f"{place}.capability", f"{capability.name} is not configured on this gateway")
