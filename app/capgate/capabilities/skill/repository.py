from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from capgate.capabilities.skill.schemas import Version
from capgate.capabilities.skill.tables import skill_runs, skill_versions, skills
from capgate.infra.errors import NotFound
from capgate.infra.postgres import Repository, TenantConnection
from capgate.infra.text import suggest
from capgate.runtime.jobs.states import Status
from capgate.runtime.jobs.tables import jobs

_LIVE = skill_versions.c.withdrawn_at.is_(None)
_MOST_COMPARED = 2000


class State(BaseModel):
    """All of a skill that can change."""

    versions: list[int] = []
    active: int | None = None
    left_by: str | None = None


class Skills(Repository):
    table = skills

    async def next_number(self, name: str) -> int:
        new = self._insert(name=name, last_version=1)
        counted = new.on_conflict_do_update(
            constraint=skills.primary_key, set_={"last_version": skills.c.last_version + 1}
        )
        return int((await self._execute(counted.returning(skills.c.last_version))).scalar_one())

    async def find(self, name: str) -> sa.Row[Any] | None:
        return (await self._execute(self._select().where(skills.c.name == name))).first()

    async def set(self, name: str, state: State) -> None:
        await self._execute(
            self._update(skills.c.name == name).values(active_version=state.active, left_by=state.left_by)
        )

    async def listed(
        self, limit: int, *, after: str | None = None, names: Collection[str] | None = None
    ) -> Sequence[sa.Row[Any]]:
        """By name. Each has the description of its active version, or else of its newest."""
        its = (skill_versions.c.tenant_id == skills.c.tenant_id) & (skill_versions.c.name == skills.c.name) & _LIVE
        is_active = skill_versions.c.version.is_not_distinct_from(skills.c.active_version)
        newest = sa.func.max(skill_versions.c.version).over(partition_by=skills.c.name).label("newest")
        shown = (skill_versions.c.description, skill_versions.c.steps.is_not(None).label("has_steps"))
        query = self._select(skills.c.name, skills.c.active_version, newest, *shown).join(skill_versions, its)
        query = query.where(skills.c.name > (after or ""), sa.true() if names is None else skills.c.name.in_(names))
        first = query.distinct(skills.c.name).order_by(skills.c.name, is_active.desc(), skill_versions.c.version.desc())
        return (await self._execute(first.limit(limit))).all()


class Versions(Repository):
    table = skill_versions

    async def add(self, version: Version) -> None:
        await self._execute(self._insert(**version.model_dump()))

    async def get(self, name: str, number: int, *, withdrawn_too: bool = False) -> Version:
        this = (
            skill_versions.c.name == name,
            skill_versions.c.version == number,
            sa.true() if withdrawn_too else _LIVE,
        )
        if row := (await self._execute(self._select().where(*this))).first():
            return Version.model_validate(row)
        if numbers := await self.numbers(name):
            raise NotFound(
                f"The skill {name} has no version {number}. Its newest is {numbers[-1]}.", hint="skill.get lists them."
            )
        raise await self.no_such_skill(name)

    async def no_such_skill(self, name: str) -> NotFound:
        names = (
            (await self._execute(self._select(skill_versions.c.name).where(_LIVE).distinct().limit(_MOST_COMPARED)))
            .scalars()
            .all()
        )
        nearest = suggest(name, names) if names else "None has been saved."
        return NotFound(f"There is no skill '{name}'. {nearest}", hint="skill.list lists them.")

    async def numbers(self, name: str, *, withdrawn_too: bool = False) -> list[int]:
        query = self._select(skill_versions.c.version).where(
            skill_versions.c.name == name, sa.true() if withdrawn_too else _LIVE
        )
        return sorted((await self._execute(query)).scalars())

    async def facts(self, name: str) -> Sequence[sa.Row[Any]]:
        """Of each version, newest first, without its content."""
        light = (
            skill_versions.c[each]
            for each in ("version", "job_id", "actor", "agent", "created_at", "passed_at", "failed_at")
        )
        query = self._select(*light, sa.func.jsonb_array_length(skill_versions.c.tests).label("tests"))
        return (
            await self._execute(
                query.where(skill_versions.c.name == name, _LIVE).order_by(skill_versions.c.version.desc())
            )
        ).all()

    async def keep_only(self, name: str, numbers: Collection[int]) -> None:
        withdrawn = sa.case(
            (skill_versions.c.version.in_(numbers), sa.null()),
            else_=sa.func.coalesce(skill_versions.c.withdrawn_at, sa.func.now()),
        )
        await self._execute(self._update(skill_versions.c.name == name).values(withdrawn_at=withdrawn))

    async def note_tests(self, name: str, number: int, *, passed: bool) -> None:
        this = self._update(skill_versions.c.name == name, skill_versions.c.version == number)
        await self._execute(
            this.values(passed_at=sa.func.now() if passed else None, failed_at=None if passed else sa.func.now())
        )

    async def drop(self, which: sa.ColumnElement[bool]) -> list[str]:
        """Answers the artifacts that they held."""
        dropped = await self._execute(self._delete(which).returning(skill_versions.c.files))
        return [artifact_id for files in dropped.scalars() for artifact_id in files.values()]


class Runs(Repository):
    table = skill_runs

    async def add(self, job_id: str, version: Version) -> None:
        await self._execute(
            self._insert(job_id=job_id, skill=version.name, version=version.version).on_conflict_do_nothing()
        )

    async def of_job(self, job_id: str) -> tuple[str, int] | None:
        row = (await self._execute(self._select().where(skill_runs.c.job_id == job_id))).first()
        return (row.skill, row.version) if row else None

    async def totals(self, name: str) -> dict[int, sa.Row[Any]]:
        """By version, of the runs that have ended."""
        sums = (
            sa.func.count().label("runs"),
            sa.func.count().filter(jobs.c.status == Status.SUCCEEDED).label("succeeded"),
            sa.func.sum(jobs.c.children_charged).label("credits"),
        )
        query = self._select(skill_runs.c.version, *sums).join(jobs, jobs.c.id == skill_runs.c.job_id)
        query = query.where(skill_runs.c.skill == name, jobs.c.finished_at.is_not(None)).group_by(skill_runs.c.version)
        return {row.version: row for row in await self._execute(query)}


async def state_of(db: TenantConnection, name: str) -> State:
    if (skill := await Skills(db).find(name)) is None:
        return State()
    return State(versions=await Versions(db).numbers(name), active=skill.active_version, left_by=skill.left_by)


async def existing(db: TenantConnection, name: str) -> State:
    if not (state := await state_of(db, name)).versions:
        raise await Versions(db).no_such_skill(name)
    return state
