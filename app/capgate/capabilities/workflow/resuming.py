"""What a run may take over from earlier ones."""

from capgate.infra.errors import Conflict, FieldError, Forbidden, InvalidInput, NotFound
from capgate.runtime.audit.schemas import Actor
from capgate.runtime.catalog.capability import Effect
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import undo
from capgate.runtime.jobs.family import Family
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.states import Status
from capgate.runtime.tenants.schemas import Caller

MOST_RUNS_BACK = 20
_LEAVE_NO_STATE = (Effect.READ, Effect.CREATE)


async def require_resumable(rt: Runtime, caller: Caller, job_id: str) -> JobRecord:
    async with rt.db.connect(caller.tenant.id) as db:
        try:
            earlier = await Family(db).get(job_id)
        except NotFound as error:
            raise NotFound(error.detail, errors=[FieldError("input.resume_from", error.detail)]) from None
    if not earlier.is_parent:
        whose = f" Its run is {earlier.parent_id}." if earlier.parent_id else ""
        raise InvalidInput.of(FieldError("input.resume_from", f"{job_id} is a {earlier.capability}, not a run.{whose}"))
    if caller.actor is not Actor.OWNER and earlier.actor is Actor.OWNER:
        raise Forbidden("The owner key made that run, so the API key cannot resume it.")
    if not earlier.has_ended:
        raise Conflict(f"{job_id} has not ended, so it cannot be resumed.", hint="Wait for its end, or cancel it.")
    if earlier.input is None:
        raise Conflict(f"{job_id} is too old: its outputs are no longer kept.", hint="Leave resume_from out.")
    return earlier


class Inheritance:
    """The succeeded steps of the run that is resumed, and of those that it resumed in turn."""

    def __init__(self, rt: Runtime, tenant_id: str, resume_from: str | None) -> None:
        self._rt, self._tenant_id, self._resume_from = rt, tenant_id, resume_from
        self._candidates: dict[str, list[str]] | None = None

    async def same_work(self, step_id: str, digest: str) -> JobRecord | None:
        if self._resume_from is None:
            return None
        async with self._rt.db.connect(self._tenant_id) as db:
            if self._candidates is None:
                self._candidates = await self._succeeded(Family(db))
            for job_id in self._candidates.get(step_id, ()):
                job = await Family(db).get(job_id)
                if job.output is None or await undo.undone_by(db, job.id):
                    continue
                if job.digest == digest:
                    return job
                if any(act.effect not in _LEAVE_NO_STATE for act in job.acts or ()):
                    break  # it may have written over what this step did in an older run
        return None

    async def _succeeded(self, jobs: Family) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        run_id = self._resume_from
        for _ in range(MOST_RUNS_BACK):
            if run_id is None:
                break
            run = await jobs.get(run_id)
            for label, child in (await jobs.children(run)).items():
                if child.status is Status.SUCCEEDED:
                    found.setdefault(label, []).append(child.id)
            run_id = (run.input or {}).get("resume_from")
        return found
