"""All that can be known to be wrong with a workflow before anything is spent, said at once."""

import asyncio
from collections.abc import Mapping

from capgate.capabilities.workflow import fitness
from capgate.capabilities.workflow.fitness import Fault
from capgate.capabilities.workflow.foresight import foresee
from capgate.capabilities.workflow.passwords import revealed
from capgate.capabilities.workflow.references import References
from capgate.capabilities.workflow.schemas import Workflow
from capgate.content import json_schemas
from capgate.content.expressions.templates import Place
from capgate.infra.errors import FieldError, InvalidInput, NotFound, TooLarge
from capgate.runtime.catalog import describe, lookup
from capgate.runtime.context import Runtime
from capgate.runtime.tenants.schemas import Tenant


async def require_sound(
    rt: Runtime,
    tenant: Tenant,
    workflow: Workflow,
    *,
    knows_inputs: bool = True,
    verdicts: Mapping[str, str] | None = None,
) -> dict[Place, str]:
    """Answers the files that it names, by their places. `verdicts` are more expressions like `output`, by place."""
    if (count := len(workflow.steps)) > (most := rt.settings.max_workflow_steps):
        raise TooLarge(f"The workflow has {count} steps, and the limit is {most}.", hint="Split it into several runs.")
    faults: list[Fault] = []
    files: dict[Place, str] = {}
    outputs, known = {}, revealed(workflow.inputs) if knows_inputs else None
    for index, step in enumerate(workflow.steps):
        try:
            capability = await lookup.capability(rt, tenant.id, step.capability)
        except NotFound as unknown:
            found = [Fault(FieldError("capability", unknown.detail))]
        else:
            outputs[step.id] = json_schemas.plain(describe.output_schema(capability))
            foreseen = await asyncio.to_thread(foresee, step, known, int(rt.settings.max_json_bytes))
            found = [fault async for fault in fitness.faults(rt, tenant, capability, step, foreseen)]
            named = foreseen.files(json_schemas.plain(describe.input_schema(capability)))
            files |= {("steps", index, "input", *place): file for place, file in named}
        faults += [Fault(FieldError(f"input.steps.{index}.{field}", why), kind) for (field, why), kind in found]
    references = References(workflow, outputs, knows_inputs=knows_inputs)
    faults += map(Fault, await asyncio.to_thread(references.faults))
    faults += [Fault(error) for place, text in (verdicts or {}).items() for error in references.in_verdict(text, place)]
    if faults:
        refusal = InvalidInput.of(*(fault.error for fault in faults), hint="Correct all of these. Nothing has run.")
        kind, *others = {fault.kind for fault in faults}
        raise refusal if others or kind is InvalidInput else kind(refusal.detail, errors=refusal.errors)
    return files
