import asyncio
from urllib.parse import quote

from fastapi import APIRouter, Response

from capgate.capabilities.skill import managing, reading
from capgate.capabilities.skill.repository import Versions
from capgate.capabilities.skill.schemas import SkillVersionInput, VersionNumber
from capgate.console.access import Owner, OwnerPage
from capgate.console.acting import act, lead_to, run_once
from capgate.console.view import PREFIX, parse
from capgate.infra.schema import Input
from capgate.runtime.jobs.schemas import RunRequest

router = APIRouter(prefix=f"{PREFIX}/skills", route_class=OwnerPage, include_in_schema=False)


class _Comparison(Input):
    against: VersionNumber | None = None


@router.get("")
async def skills_page(view: Owner) -> Response:
    asked = view.query(reading.SkillListInput)
    return await view.page(
        "owner/skills.html", **dict(await reading.list_skills(view.rt, view.tenant.id, asked)), asked=asked
    )


@router.get("/{name}")
async def skill_page(view: Owner, name: str) -> Response:
    skill = await reading.get_skill(
        view.rt, view.tenant.id, view.query(reading.SkillGetInput, name=name), as_owner=True
    )
    earlier = next((each.version for each in skill.versions if each.version < skill.version), None)
    changes = []
    if against := view.query(_Comparison).against or earlier:
        async with view.rt.db.connect(view.tenant.id) as db:
            old, new = [await Versions(db).get(skill.name, number) for number in (against, skill.version)]
        changes = await asyncio.to_thread(managing.differences, old, new)
    return await view.page("owner/skill.html", skill=skill, against=against, changes=changes)


@router.post("/{name}/activate")
async def activate_skill_version(view: Owner, name: str) -> Response:
    given = parse(SkillVersionInput, {"name": name, "version": view.form.get("version")})
    notice = f"Version {given.version} is active."
    return await act(view, "skill.activate", dict(given), then=f"/skills/{quote(given.name)}", notice=notice)


@router.post("/{name}/test")
async def run_skill_tests(view: Owner, name: str) -> Response:
    given = parse(SkillVersionInput, {"name": name, "version": view.form.get("version")})
    return lead_to(view, await run_once(view, "skill.test", RunRequest(input=dict(given))))


@router.post("/{name}/delete")
async def remove_skill(view: Owner, name: str) -> Response:
    return await act(
        view, "skill.delete", {"name": name}, then="/skills", notice="The skill is deleted. Its job can be undone."
    )
