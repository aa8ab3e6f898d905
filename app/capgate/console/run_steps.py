"""How a run's steps stand, for drawing. It reads their own jobs, so it is as true in mid-run as at the end."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from capgate.capabilities.skill.repository import Runs, Versions
from capgate.capabilities.workflow import RUN, graph
from capgate.capabilities.workflow.schemas import SKIPPED, Step
from capgate.console import showing
from capgate.console.run_layout import Layer, lay_out
from capgate.infra.errors import NotFound
from capgate.infra.postgres import Repository
from capgate.runtime.artifacts.schemas import Artifact
from capgate.runtime.audit.tables import events
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.family import UNDOING
from capgate.runtime.jobs.inverses import UNDONE
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.states import Status
from capgate.runtime.jobs.tables import jobs

Row = sa.Row[Any]

LARGEST_OUTPUT = 128 * 1024
"""A live page reads every step's output every few seconds, so a larger one is left to its job's page."""
_READ = ("id", "label", "capability", "status", "reserved", "charged", "error", "started_at", "finished_at")


@dataclass(frozen=True)
class Card:
    id: str
    capability: str
    needs: list[str]
    state: str
    """Its job's status; else `refused`, `skipped`, or `not_started`."""
    job: Row | None
    took: str | None
    check: str | None
    verdict: Literal["passed", "failed"] | None
    fault: str | None
    is_reused: bool
    undo: Row | None
    """The job with which the run itself takes it back."""
    why_not_undone: str | None
    files: list[Artifact]
    links: list[showing.Link]
    gist: list[str]

    @property
    def has_failed(self) -> bool:
        return self.fault is not None

    @property
    def asking(self) -> str | None:
        """The job about which a person must decide."""
        return next((job.id for job in (self.job, self.undo) if job and job.status == Status.AWAITING_APPROVAL), None)


@dataclass(frozen=True)
class DrawnRun:
    layers: list[Layer]
    cards: dict[str, Card]

    @property
    def tally(self) -> Counter[str]:
        return Counter("failed_its_check" if card.verdict == "failed" else card.state for card in self.cards.values())


class _StepJobs(Repository):
    table = jobs

    async def by_label(self, parent: JobRecord) -> dict[str, Row]:
        adopted = {job_id: label for label, job_id in parent.attempt.adopted.items()}
        # The stored size is known without reading the value, but it is the compressed one.
        output = sa.case(
            (sa.func.pg_column_size(jobs.c.output) > LARGEST_OUTPUT, sa.null()),
            (sa.func.octet_length(sa.cast(jobs.c.output, sa.Text)) <= LARGEST_OUTPUT, jobs.c.output),
        )
        undone = sa.exists().where(
            events.c.tenant_id == self.tenant_id, events.c.job_id == jobs.c.id, events.c.type == UNDONE
        )
        query = self._select(
            *(jobs.c[name] for name in _READ),
            sa.type_coerce(output, jobs.c.output.type).label("output"),
            jobs.c.output.is_not(None).label("has_output"),
            undone.label("is_undone"),
        )
        theirs = (jobs.c.parent_id == parent.id) | jobs.c.id.in_(adopted)
        return {adopted.get(row.id, row.label): row for row in await self._execute(query.where(theirs).order_by("id"))}


async def of_job(rt: Runtime, job: JobRecord) -> DrawnRun | None:
    """None unless it is a run. One whose steps are not known is drawn from its children, without edges."""
    if not job.is_parent:
        return None
    found = await _jobs_of(rt, job)
    if not (steps := await _planned(rt, job) or _as_they_ran(found)):
        return None
    ids = [step.id for step in steps]
    return DrawnRun(lay_out(steps), {step.id: _card(rt, job, step, ids, found) for step in steps})


def _as_they_ran(found: Mapping[str, Row]) -> list[Step]:
    return [
        Step.model_construct(id=label, capability=row.capability)
        for label, row in found.items()
        if not (label.startswith(UNDOING) and label.removeprefix(UNDOING) in found)
    ]


async def _planned(rt: Runtime, job: JobRecord) -> list[Step]:
    """Its own steps, or those of its skill."""
    if job.capability == RUN.name and job.input:
        return [Step.model_validate(step) for step in job.input["steps"]]
    async with rt.db.connect(job.tenant_id) as db:
        if ran := await Runs(db).of_job(job.id):
            with suppress(NotFound):  # the skill has been deleted
                return (await Versions(db).get(*ran)).workflow({}).steps
    return []


async def _jobs_of(rt: Runtime, parent: JobRecord) -> dict[str, Row]:
    async with rt.db.connect(parent.tenant_id) as db:
        return await _StepJobs(db).by_label(parent)


def _card(rt: Runtime, run: JobRecord, step: Step, ids: Collection[str], found: Mapping[str, Row]) -> Card:
    label, memo, needs = step.id, run.attempt.memo, graph.needs(step)
    job = found.get(label)
    objection = memo.get(label)
    fault = objection or (job and job.error)
    output = rt.links.refresh(run.tenant_id, job.output) if job and job.output else {}
    files, links = showing.files_and_links(output)
    left = (each["reason"] for each in (run.output or {}).get("not_undone") or () if job and each["job_id"] == job.id)
    return Card(
        id=step.id,
        capability=step.capability,
        needs=[each for each in ids if each in needs],
        state=job.status if job else "refused" if objection else SKIPPED if run.has_ended else "not_started",
        job=job,
        took=showing.span(job.finished_at - job.started_at) if job and job.started_at and job.finished_at else None,
        check=step.check,
        verdict=None if not job or label not in memo else "failed" if objection else "passed",
        fault=fault["detail"] if fault else None,
        is_reused=label in run.attempt.adopted,
        undo=found.get(UNDOING + label),
        why_not_undone=next(left, None) if job and not job.is_undone else None,
        files=files,
        links=links,
        gist=[] if files or links else showing.gist(output),
    )
