"""`on_failure: undo`. Each write is taken back by a `job.undo` child, newest first, and judged like any other."""

from capgate.capabilities.undo import UNDO
from capgate.capabilities.workflow.schemas import NotUndone, Step
from capgate.capabilities.workflow.standing import Standing
from capgate.infra.errors import GatewayError, OutcomeUnknown, Unavailable
from capgate.runtime.catalog.capability import Effect
from capgate.runtime.jobs import undo
from capgate.runtime.jobs.children import NotYet
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.schemas import Progress
from capgate.runtime.jobs.states import Status

_LASTING = (Effect.WRITE, Effect.PUBLISH, Effect.EXTERNAL)


async def roll_back(standing: Standing) -> tuple[set[str], list[NotUndone]]:
    """The steps that were taken back, and those that could not be. Until that is known, it ends the parent's step."""
    ended = [
        (child.finished_at, step)
        for step in standing.workflow.steps
        if (child := standing.child(step)) and child.finished_at
    ]
    undone, not_undone = set(), []
    for _, step in sorted(ended, key=lambda each: each[0], reverse=True):
        if (child := standing.children.by_label.get(_label(standing, step))) and child.status is Status.SUCCEEDED:
            undone.add(step.id)
        elif _may_have_lasted(job := await standing.children.record(standing.label(step))):
            if reason := await _take_back(standing, step, job):
                not_undone.append(NotUndone(step=step.id, job_id=job.id, reason=reason))
            else:
                undone.add(step.id)
    return undone, not_undone


def _label(standing: Standing, step: Step) -> str:
    return f"undo:{standing.label(step)}"


def _may_have_lasted(job: JobRecord) -> bool:
    effects = {act.effect for act in job.acts or ()}
    if job.status is Status.SUCCEEDED:
        return not effects.isdisjoint(_LASTING)
    return Effect.EXTERNAL in effects and job.error is not None and job.error.code == OutcomeUnknown.code


async def _take_back(standing: Standing, step: Step, job: JobRecord) -> str | None:
    """Why it could not be. None if someone else has already done it."""
    children, label = standing.children, _label(standing, step)
    progress = Progress(message=f"undoing: {standing.label(step)}")
    if any(act.effect is Effect.EXTERNAL for act in job.acts or ()):
        return "It acts in another system, where the gateway cannot take it back."
    if refusal := standing.verdict(label):
        return refusal.detail
    if label not in children.by_label:
        async with standing.run.rt.db.connect(job.tenant_id) as db:
            if await undo.undone_by(db, job.id):
                return None
        try:
            await children.admit(label, UNDO.name, {"job_id": job.id})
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
