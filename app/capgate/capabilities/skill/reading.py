from datetime import datetime
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from capgate.capabilities.feedback.repository import Feedbacks
from capgate.capabilities.fields import offset_in
from capgate.capabilities.skill.listing import SHELF
from capgate.capabilities.skill.repository import Runs, Skills, Versions, existing
from capgate.capabilities.skill.schemas import SkillName, SkillTest, VersionNumber
from capgate.infra.schema import Input, Output
from capgate.runtime.artifacts import service as artifacts
from capgate.runtime.artifacts.repository import Artifacts
from capgate.runtime.artifacts.schemas import Artifact
from capgate.runtime.audit.schemas import Actor
from capgate.runtime.catalog.capability import Capability, Effect
from capgate.runtime.context import Runtime
from capgate.runtime.search import service

PAGE = 50


class SkillListInput(Input):
    query: str | None = Field(None, max_length=10_000)
    """What you want to do. Left out, all skills come, by name."""
    cursor: str | None = Field(None, max_length=100)
    """The `next_cursor` of the page before."""


class SkillListed(Output):
    name: str
    description: str
    active_version: int | None
    newest_version: int
    has_steps: bool


class SkillListOutput(Output):
    skills: list[SkillListed]
    next_cursor: str | None


class SkillGetInput(Input):
    name: SkillName
    """The skill's name."""
    version: VersionNumber | None = None
    """Left out: the active version, or else the newest."""


class SkillStats(Output):
    """Of `skill.run` jobs that have ended, and of feedback. Tests do not count."""

    runs: int = 0
    succeeded: int = 0
    credits: int = 0
    good: int = 0
    bad: int = 0


class SkillVersion(Output):
    version: int
    active: bool
    tests: Literal["none", "not_run", "failed", "passed"]
    job_id: str
    actor: Actor
    agent: str | None
    created_at: datetime
    stats: SkillStats


class SkillFile(Output):
    path: str
    artifact: Artifact


class SkillGetOutput(Output):
    name: str
    version: int
    active: bool
    versions: list[SkillVersion]
    """Newest first, each with its record."""
    skill_md: str
    files: list[SkillFile]
    """Read one with `artifact.read`. One from a part of the drive that agents may not read is left out."""
    steps: list[dict[str, Any]] | None
    tests: list[SkillTest]
    stats: SkillStats
    """Of this version."""


async def list_skills(rt: Runtime, tenant_id: str, given: SkillListInput) -> SkillListOutput:
    if query := (given.query or "").strip():
        start = offset_in(given.cursor)
        names = [
            hit.document.id
            for hit in islice(await service.search(rt, tenant_id, SHELF, query), start, start + PAGE + 1)
        ]
        async with rt.db.connect(tenant_id) as db:
            rows = sorted(await Skills(db).listed(PAGE + 1, names=names), key=lambda row: names.index(row.name))
        cursor = str(start + PAGE)
    else:
        async with rt.db.connect(tenant_id) as db:
            rows = list(await Skills(db).listed(PAGE + 1, after=given.cursor))
        cursor = rows[:PAGE][-1].name if rows else ""
    listed = [SkillListed.model_validate(row._asdict() | {"newest_version": row.newest}) for row in rows[:PAGE]]
    return SkillListOutput(skills=listed, next_cursor=cursor if len(rows) > PAGE else None)


async def get_skill(rt: Runtime, tenant_id: str, given: SkillGetInput, *, as_owner: bool) -> SkillGetOutput:
    async with rt.db.connect(tenant_id) as db:
        state = await existing(db, given.name)
        shown = await Versions(db).get(given.name, given.version or state.active or state.versions[-1])
        facts, totals = await Versions(db).facts(given.name), await Runs(db).totals(given.name)
        ratings, readable = await Feedbacks(db).ratings(given.name), await artifacts.allowed(rt, db, as_owner=as_owner)
        stored = await Artifacts(db).get_many(shown.files.values(), *readable)

    def stats(number: int) -> SkillStats:
        return SkillStats.model_validate(
            (totals[number]._asdict() if number in totals else {}) | ratings.get(number, {})
        )

    def version(row: Any) -> SkillVersion:
        tests = "none" if not row.tests else "passed" if row.passed_at else "failed" if row.failed_at else "not_run"
        return SkillVersion.model_validate(
            row._asdict() | {"tests": tests, "active": row.version == state.active, "stats": stats(row.version)}
        )

    return SkillGetOutput(
        **shown.model_dump(include={"name", "version", "skill_md", "steps", "tests"}),
        active=shown.version == state.active,
        versions=[version(row) for row in facts],
        files=[
            SkillFile(path=path, artifact=rt.links.present(tenant_id, stored[each]))
            for path, each in sorted(shown.files.items())
            if each in stored
        ],
        stats=stats(shown.version),
    )


LIST: Capability[SkillListInput, SkillListOutput] = Capability(
    name="skill.list",
    summary="List or search the saved skills, active or not.",
    effect=Effect.READ,
    long=False,
    unit=None,
    input=SkillListInput,
    output=SkillListOutput,
    example={"query": "keep a note"},
    run=lambda run, given: list_skills(run.rt, run.tenant_id, given),
)
GET: Capability[SkillGetInput, SkillGetOutput] = Capability(
    name="skill.get",
    summary="Read a skill: its instructions, files and steps, and each version's runs, success, cost and ratings.",
    effect=Effect.READ,
    long=False,
    unit=None,
    input=SkillGetInput,
    output=SkillGetOutput,
    example={"name": "keep-note"},
    run=lambda run, given: get_skill(run.rt, run.tenant_id, given, as_owner=False),
)
