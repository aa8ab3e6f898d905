"""`on_failure: undo`. Each write is taken back by a `job.undo` child, newest first, and judged like any other."""

from capgate.capabilities.undo import UNDO
from capgate.capabilities.workflow.schemas import Step, StepNotUndone
from capgate.capabilities.workflow.standing import Standing
from capgate.infra.errors import GatewayError, Unavailable
from capgate.runtime.jobs import undo
from capgate.runtime.jobs.children import NotYet
from capgate.runtime.jobs.family import UNDOING
from capgate.runtime.jobs.inverses import Inverses
from capgate.runtime.jobs.schemas import Progress
from capgate.runtime.jobs.states import Status


async def roll_back(standing: Standing) -> tuple[set[str], list[StepNotUndone]]:
    """The steps that were taken back, and those that could not be. Until that is known, it ends the parent's step."""
    steps = {child.id: step for step in standing.workflow.steps if (child := standing.child(step))}
    async with standing.run.rt.db.connect(standing.run.tenant_id) as db:
        traces = await Inverses(db).traces(steps)
    undone, not_undone = set(), []
    for trace in traces:
        step = steps[trace.job_id]
        if reason := undo.EXTERNAL if trace.is_external else await _take_back(standing, step, trace.job_id):
            not_undone.append(StepNotUndone(step=step.id, job_id=trace.job_id, reason=reason))
        else:
            undone.add(step.id)
    return undone, not_undone


async def _take_back(standing: Standing, step: Step, job_id: str) -> str | None:
    """Why it could not be. None once it is undone, by whomever."""
    children, label = standing.children, UNDOING + standing.label(step)
    progress = Progress(message=f"undoing: {standing.label(step)}")
    child = children.by_label.get(label)
    if child and child.status is Status.SUCCEEDED:
        return None
    if child is None or child.status.is_final:
        async with standing.run.rt.db.connect(standing.run.tenant_id) as db:
            if await undo.undone_by(db, job_id):
                return None
    if refusal := standing.verdict(label):
        return refusal.detail
    if child is None:
        try:
            await children.admit(label, UNDO.name, {"job_id": job_id})
        except NotYet as limit:
            await children.wait(progress, at_latest=limit.seconds)
        except Unavailable:
            raise
        except GatewayError as error:
            standing.note(label, error)
            return error.detail
    if not children.by_label[label].status.is_final:
        await children.wait(progress)
    failure = (await children.record(label)).error
    return failure.detail if failure else "Its undo was canceled."
