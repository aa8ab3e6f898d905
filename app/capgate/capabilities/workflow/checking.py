"""What can be known to be wrong with a workflow before anything is spent."""

import asyncio

from capgate.capabilities.workflow import fitness
from capgate.capabilities.workflow.references import References
from capgate.capabilities.workflow.schemas import Workflow
from capgate.infra.errors import FieldError, GatewayError, InvalidInput, PolicyDenied, TooLarge
from capgate.runtime.catalog import lookup
from capgate.runtime.context import Runtime
from capgate.runtime.tenants.schemas import Tenant


async def require_sound(rt: Runtime, tenant: Tenant, workflow: Workflow, *, knows_inputs: bool = True) -> None:
    if (count := len(workflow.steps)) > (most := rt.settings.max_workflow_steps):
        raise TooLarge(f"The workflow has {count} steps, and the limit is {most}.", hint="Split it into several runs.")
    faults: list[FieldError] = []
    denials: list[FieldError] = []
    for index, step in enumerate(workflow.steps):
        place = f"input.steps.{index}"
        try:
            capability = await lookup.capability(rt, tenant.id, step.capability)
        except GatewayError as refusal:
            if refusal.retryable:
                raise
            faults.append(FieldError(f"{place}.capability", refusal.detail))
        else:
            faults += await asyncio.to_thread(list, fitness.faults(rt.catalog, capability, step, place))
            denials += fitness.denial(tenant.policy, capability, place)
    faults += await asyncio.to_thread(References(workflow, knows_inputs=knows_inputs).faults)
    if faults:
        raise InvalidInput.of(*faults, *denials)
    if denials:
        raise PolicyDenied("; ".join(f"{field}: {message}" for field, message in denials), errors=denials)
