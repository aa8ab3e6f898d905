from pydantic import Field

from capgate.capabilities.feedback.repository import Feedback, FeedbackListInput, FeedbackListOutput, Feedbacks, Rating
from capgate.capabilities.skill import reading
from capgate.capabilities.skill.repository import Runs
from capgate.infra import clock
from capgate.infra.ids import new_id
from capgate.infra.postgres import TenantConnection
from capgate.infra.schema import Input, Output
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.catalog.feature import Feature
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.repository import Jobs
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.tenants.schemas import Caller


class FeedbackSendInput(Input):
    job_id: str = Field(min_length=1, max_length=100)
    """The job whose result is rated."""
    rating: Rating
    """How it turned out."""
    note: str | None = Field(None, max_length=4000)
    """What was good or bad, for the people who read it."""


class FeedbackSendOutput(Output):
    id: str


async def _vet(rt: Runtime, caller: Caller, given: FeedbackSendInput) -> FeedbackSendInput:
    async with rt.db.connect(caller.tenant.id) as db:
        await Jobs(db).get(given.job_id)
    return given


async def _skill_of(db: TenantConnection, job: JobRecord) -> tuple[str, int] | None:
    if job.capability == reading.GET.name and job.output:
        return job.output["name"], job.output["version"]
    return await Runs(db).of_job(job.parent_id or job.id)


async def _send(run: Run, given: FeedbackSendInput) -> Write[FeedbackSendOutput]:
    async def apply(tx: LockedTenant) -> tuple[FeedbackSendOutput, None]:
        rated = await Jobs(tx).get(given.job_id)
        skill, version = await _skill_of(tx, rated) or (None, None)
        new = Feedback(
            **dict(given),
            id=new_id("fbk"),
            capability=rated.capability,
            skill=skill,
            version=version,
            actor=run.job.actor,
            agent=run.job.agent,
            created_at=clock.now(),
        )
        await Feedbacks(tx).add(new)
        return FeedbackSendOutput(id=new.id), None

    return Write(apply)


async def _list(run: Run, given: FeedbackListInput) -> FeedbackListOutput:
    async with run.rt.db.connect(run.tenant_id) as db:
        return await Feedbacks(db).page(given)


SEND = Capability(
    name="feedback.send",
    summary="Rate a job's result as good or bad, with a note, for its owner and for its skill's record.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=FeedbackSendInput,
    output=FeedbackSendOutput,
    example={"job_id": "job_0650f1c2a3b4c5d6e7f8091a2b3c4d", "rating": "bad", "note": "The logo is cut off."},
    vet=_vet,
    run=_send,
)
LIST = Capability(
    name="feedback.list",
    summary="List the feedback and ratings that were given, of a job, of a skill or of all.",
    effect=Effect.READ,
    long=False,
    unit=None,
    input=FeedbackListInput,
    output=FeedbackListOutput,
    example={"skill": "keep-note"},
    run=_list,
)
FEATURE = Feature(capabilities=[SEND, LIST])
