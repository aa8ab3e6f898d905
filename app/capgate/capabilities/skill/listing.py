"""Skills in search: each on a shelf for `skill.list`, and the active ones in the catalog too."""

import json

from capgate.capabilities.skill.repository import State, Versions, state_of
from capgate.capabilities.skill.schemas import LISTED_AS, Version
from capgate.capabilities.workflow.passwords import revealed
from capgate.content.expressions import templates
from capgate.infra.errors import NotFound
from capgate.infra.text import shorten
from capgate.runtime.catalog import describe
from capgate.runtime.catalog.capability import Effect
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.catalog.describe import CapabilityDetail, CapabilitySummary
from capgate.runtime.context import Runtime
from capgate.runtime.search import shelves
from capgate.runtime.search.entry import CATALOG, Entry
from capgate.runtime.tenants.lock import LockedTenant

SHELF = "skills"


async def shelve(rt: Runtime, tx: LockedTenant, name: str, state: State) -> None:
    shown = await Versions(tx).get(name, state.active or state.versions[-1]) if state.versions else None
    if shown and state.active:
        card = _summary(shown).model_dump() | {"through": _through(shown)}
        await shelves.put(rt, tx, CATALOG, [Entry(id=LISTED_AS + name, title=name, text=shown.description, card=card)])
    else:
        await shelves.remove(tx, CATALOG, [LISTED_AS + name])
    if shown:
        await shelves.put(rt, tx, SHELF, [Entry(id=name, title=name, text=shown.description)])
    else:
        await shelves.remove(tx, SHELF, [name])


async def in_full(rt: Runtime, tenant_id: str, catalog: Catalog, listed_as: str) -> CapabilityDetail | None:
    """A skill's bare name will do: every capability's has a full stop, and no skill's has."""
    if "." in (name := listed_as.removeprefix(LISTED_AS)):
        return None
    async with rt.db.connect(tenant_id) as db:
        if (active := (await state_of(db, name)).active) is None:
            if name == listed_as:
                return None
            raise NotFound(f"There is no active skill '{shorten(name)}'.", hint="skill.list lists them all.")
        version = await Versions(db).get(name, active)
    through = catalog.capability(_through(version))
    example = {"name": name} | ({"inputs": dict.fromkeys(input_names(version), "…")} if version.steps else {})
    own = {
        "summary": version.description,
        "example": example,
        "through": through.name,
        "instructions": version.skill_md,
    }
    return describe.describe(catalog, through).model_copy(update=dict(_summary(version)) | own)


def input_names(version: Version) -> list[str]:
    read = templates.expressions([revealed(step.get("input", {})) for step in version.steps or ()])
    return sorted({path[1] for _, expression in read for path in expression.names if path[:-1] == ("inputs",)})


def _through(version: Version) -> str:
    return "skill.run" if version.steps else "skill.get"


def _summary(version: Version) -> CapabilitySummary:
    name = json.dumps(version.name, ensure_ascii=False)
    runs = f"skill.run(name={name}, inputs={{{shorten(', '.join(input_names(version)), 200)}}}) -> {{steps}}"
    return CapabilitySummary(
        name=LISTED_AS + version.name,
        summary=shorten(" ".join(version.description.split()), describe.LONGEST_SUMMARY),
        effect=Effect.BY_STEP if version.steps else Effect.READ,
        signature=runs if version.steps else f"skill.get(name={name}) -> {{skill_md, files}}",
    )
