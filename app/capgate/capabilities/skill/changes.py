"""Every change to a skill, and every undo of one, is a move from one `State` to another."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from capgate.capabilities.skill import listing
from capgate.capabilities.skill.repository import Skills, State, Versions, state_of
from capgate.capabilities.skill.tables import skill_versions
from capgate.infra import clock
from capgate.infra.errors import Conflict, NoSuchTenant
from capgate.runtime.artifacts import holding
from capgate.runtime.audit.repository import Events
from capgate.runtime.audit.schemas import Event
from capgate.runtime.catalog.capability import Inverse
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.repository import Jobs
from capgate.runtime.tenants.lock import LockedTenant, locked


class SkillInverse(Inverse):
    name: str
    before: State
    left_by: str | None


async def move(rt: Runtime, tx: LockedTenant, name: str, before: State, after: State) -> SkillInverse:
    await Skills(tx).set(name, after)
    await Versions(tx).keep_only(name, after.versions)
    await listing.shelve(rt, tx, name, after)
    old, new = set(before.versions), set(after.versions)
    # What moving back amounts to.
    kinds = {"delete": new - old, "save": old - new, "activate": before.active != after.active or old == new}
    first, *also = (f"skill.{kind}" for kind, applies in kinds.items() if applies)
    stands = f"Version {before.active} will be active." if before.active else "No version will be active."
    return SkillInverse(capability=first, also=also, outcome=stands, name=name, before=before, left_by=after.left_by)


async def note(tx: LockedTenant, what: str, job: JobRecord, name: str, **facts: Any) -> None:
    await Events(tx).add([Event.new(f"skill.{what}", job.id, actor=job.actor, agent=job.agent, skill=name, **facts)])


async def undo(rt: Runtime, tx: LockedTenant, job_id: str, stored: Mapping[str, Any]) -> SkillInverse:
    inverse = SkillInverse.model_validate(stored)
    name, present = inverse.name, await state_of(tx, inverse.name)
    if present.left_by != inverse.left_by:
        raise Conflict(f"{present.left_by} has changed the skill {name} since.", hint="Undo that job first.")
    if not set(inverse.before.versions) <= set(await Versions(tx).numbers(name, withdrawn_too=True)):
        raise Conflict(f"The deleted versions of {name} are no longer kept.", hint="Save the skill again.")
    await note(tx, "restored", await Jobs(tx).get(job_id), name, version=inverse.before.active, before=present.active)
    return await move(rt, tx, name, present, inverse.before)


async def purge(tx: LockedTenant) -> None:
    await holding.release(tx, await Versions(tx).drop(skill_versions.c.withdrawn_at.is_not(None)))


async def drop_old(rt: Runtime) -> None:
    old = skill_versions.c.withdrawn_at < clock.now() - timedelta(days=rt.settings.retention_days)
    async with rt.db.across_tenants() as connection:
        tenant_ids = (
            await connection.scalars(sa.select(skill_versions.c.tenant_id).where(old).distinct().limit(20))
        ).all()
    for tenant_id in tenant_ids:
        with suppress(NoSuchTenant):
            async with locked(rt.db, tenant_id) as tx:
                await holding.release(tx, await Versions(tx).drop(old))
