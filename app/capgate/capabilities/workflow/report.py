"""A run's output: each step's job, state and output."""

from collections.abc import Collection, Mapping
from typing import Any

import pydantic_core

from capgate.capabilities.workflow.schemas import SKIPPED, StepNotUndone, StepResult, WorkflowOutput
from capgate.capabilities.workflow.standing import Standing
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.family import UNDOING, Child, Family
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.schemas import JobError
from capgate.runtime.jobs.states import Status
from capgate.runtime.tenants.lock import LockedTenant

_OUTPUTS_AT_ONCE = 10


async def steps(standing: Standing, *, outputs: bool, undone: Collection[str] = ()) -> dict[str, StepResult]:
    run, labels = standing.run, {step.id: standing.label(step) for step in standing.workflow.steps}
    async with run.rt.db.connect(run.tenant_id) as db:
        found = await _results(run.rt, Family(db), run.job, labels, standing.children.by_label, outputs=outputs)
    for step_id in undone:
        found[step_id].undone = True
    return found


async def salvage(rt: Runtime, tx: LockedTenant, parent: JobRecord) -> WorkflowOutput:
    """For a run that was ended from outside."""
    children = await Family(tx).children(parent)
    planned = [step["id"] for step in (parent.input or {}).get("steps", ())]
    labels = {label: label for label in (*planned, *children) if not label.startswith(UNDOING)}
    found = await _results(rt, Family(tx), parent, labels, children, outputs=True)
    for label, result in found.items():
        if (undo := children.get(UNDOING + label)) and undo.status is Status.SUCCEEDED:
            result.undone = True
    if not any(label.startswith(UNDOING) for label in children):
        return WorkflowOutput(steps=found)
    reason = "The run was stopped before it had taken this back. job.undo of the run still can."
    left = [
        StepNotUndone(step=label, job_id=children[label].id, reason=reason)
        for label in labels
        if label in children and children[label].undoable
    ]
    return WorkflowOutput(steps=found, not_undone=left)


def masked(value: Any) -> Any:
    """With stars in the place of each password."""
    return pydantic_core.to_jsonable_python(value)


async def _results(
    rt: Runtime,
    jobs: Family,
    parent: JobRecord,
    labels: Mapping[str, str],
    children: Mapping[str, Child],
    *,
    outputs: bool,
) -> dict[str, StepResult]:
    found = {}
    for step_id, label in labels.items():
        verdict = JobError.model_validate(noted) if (noted := parent.attempt.memo.get(label)) else None
        if (child := children.get(label)) is None:
            found[step_id] = StepResult(job_id=None, status=Status.FAILED if verdict else SKIPPED, error=verdict)
            continue
        error = (await jobs.get(child.id)).error if child.status is Status.FAILED else verdict
        reused = label in parent.attempt.adopted or None
        found[step_id] = StepResult(job_id=child.id, status=child.status, error=error, reused=reused)
    if outputs:
        await _add_outputs(jobs, found.values(), room=rt.settings.max_json_bytes)
    return found


async def _add_outputs(jobs: Family, results: Collection[StepResult], *, room: int) -> None:
    """One that does not fit is left out; its own job has it."""
    ran = {result.job_id: result for result in results if result.job_id}
    ids = list(ran)
    for start in range(0, len(ids), _OUTPUTS_AT_ONCE):
        for job_id, output in (await jobs.outputs(ids[start : start + _OUTPUTS_AT_ONCE])).items():
            if (size := len(pydantic_core.to_json(output))) <= room:
                ran[job_id].output, room = output, room - size
