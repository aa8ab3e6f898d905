from collections.abc import Iterable, Sequence

from pydantic import Field

from capgate.infra.schema import Input, Output
from capgate.runtime.catalog.capability import Act, AnyCapability, Capability, Effect, Inverse, Write
from capgate.runtime.catalog.feature import Feature
from capgate.runtime.catalog.intent import Pins
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import summary, undo
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.repository import Jobs
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.tenants.schemas import Caller

_NAMES_A_TARGET = ("site", "path", "folder", "job_id")


class JobUndoInput(Input):
    job_id: str = Field(min_length=1, max_length=100)
    """A job or a whole run whose `undoable` is true. If later jobs changed the same files or site, undo those first."""


class NotUndone(Output):
    job_id: str
    reason: str


class JobUndoOutput(Output):
    undone: list[str]
    """The ids of the jobs that were taken back, newest first."""
    not_undone: list[NotUndone]
    """The steps of a run that were not. Empty for a single write, which is either undone or fails this job."""


async def _run(run: Run, given: JobUndoInput) -> Write[JobUndoOutput]:
    async def apply(tx: LockedTenant) -> tuple[JobUndoOutput, Inverse]:
        taken = await undo.take_back(run.rt, tx, given.job_id, by=run.job)
        left = [NotUndone(job_id=job_id, reason=reason) for job_id, reason in taken.not_undone.items()]
        return JobUndoOutput(undone=taken.undone, not_undone=left), taken.redo

    return Write(apply)


async def _vet(rt: Runtime, caller: Caller, given: JobUndoInput) -> JobUndoInput:
    """A run of the API key's has no step of the owner's, for it cannot resume the owner's runs."""
    async with rt.db.connect(caller.tenant.id) as db:
        caller.require_may_change((await Jobs(db).get(given.job_id)).actor, "job")
    return given


async def _find(rt: Runtime, tenant_id: str, given: JobUndoInput) -> undo.Plan:
    async with rt.db.connect(tenant_id) as db:
        return await undo.plan(rt, db, given.job_id)


async def _judged_as(rt: Runtime, tenant_id: str, given: JobUndoInput) -> Sequence[Act]:
    """It refuses a job that has not ended, which might else get an inverse that nobody has judged."""
    acts = (await _find(rt, tenant_id, given)).acts(rt)
    return list(dict.fromkeys(each for act in acts for each in (Act(UNDO.name, act.effect), act)))


def _ways(capabilities: Iterable[AnyCapability]) -> Sequence[Sequence[Act]]:
    writes = (each for each in capabilities if each.undo and each is not UNDO)
    return [[Act(UNDO.name, each.effect), Act(each.name, each.effect)] for each in writes]


async def _pin(rt: Runtime, caller: Caller, given: JobUndoInput, will_wait: bool) -> Pins:
    if not will_wait:
        return Pins()
    return Pins(facts={"summary": _in_words(rt, await _find(rt, caller.tenant.id, given))})


def _in_words(rt: Runtime, plan: undo.Plan) -> str:
    """A long summary is cut, so the list of a run's writes comes last."""
    amounts_to = " and a ".join(dict.fromkeys(act.capability for act in plan.acts(rt)))
    said = [f"Undo the {_with_target(plan.job)} ({plan.job.id}), which amounts to a {amounts_to}."]
    outcomes = {each.about or each.outcome: each.outcome for write in plan.writes for each in write.parts}
    said += filter(None, outcomes.values())
    if plan.job.is_parent:
        said.append(f"It takes back {len(plan.writes)} of the run's {len(plan.steps)} change(s), newest first:")
        said.append("; ".join(_with_target(write.job) for write in plan.writes) + ".")
    return " ".join(said)


def _with_target(job: JobRecord) -> str:
    given = job.input or {}
    named = [given[name] for name in _NAMES_A_TARGET if given.get(name)][:1]
    paths = (each.get("path") for each in given.get("files") or () if isinstance(each, dict))
    if not (targets := named or list(filter(None, paths))):
        return job.capability
    more = f" and {len(targets) - 1} more" if len(targets) > 1 else ""
    return f"{job.capability} of {summary.named(str(targets[0]))}{more}"


def _summarise(given: JobUndoInput, pins: Pins) -> str:
    return str(pins.facts.get("summary", f"Undo {given.job_id}."))


async def _purge(tx: LockedTenant) -> None:
    """It keeps no history of its own, but its inverses rest on that of the others, and must go with it."""


UNDO: Capability[JobUndoInput, JobUndoOutput] = Capability(
    name="job.undo",
    summary="Undo, revert or roll back an earlier job that wrote or published, by its id.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=JobUndoInput,
    output=JobUndoOutput,
    example={"job_id": "job_0650f1c2a3b4c5d6e7f8091a2b3c4d"},
    vet=_vet,
    run=_run,
    judged_as=_judged_as,
    ways=_ways,
    pin=_pin,
    summarise=_summarise,
    undo=undo.redo,
)
FEATURE = Feature(capabilities=[UNDO], purge=_purge)
