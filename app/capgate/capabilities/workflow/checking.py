"""All that can be known to be wrong with a workflow before anything is spent."""

from graphlib import CycleError

from capgate.capabilities.workflow import graph
from capgate.capabilities.workflow.schemas import Workflow
from capgate.content.expressions.templates import BadTemplate
from capgate.infra.errors import FieldError, InvalidInput
from capgate.runtime.context import Runtime
from capgate.runtime.tenants.schemas import Tenant


async def require_sound(rt: Runtime, tenant: Tenant, workflow: Workflow, *, knows_inputs: bool = True) -> None:
    try:
        graph.layers(workflow.steps)
    except (CycleError, BadTemplate) as fault:
        raise InvalidInput.of(FieldError("input.steps", str(fault))) from None
