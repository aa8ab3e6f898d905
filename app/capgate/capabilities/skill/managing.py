import asyncio
import json
from collections.abc import Mapping
from typing import Literal

from capgate.capabilities.files.diffs import unified
from capgate.capabilities.skill import changes
from capgate.capabilities.skill.repository import State, Versions, existing, state_of
from capgate.capabilities.skill.schemas import SkillName, SkillVersionInput, SkillVersionOutput, Version
from capgate.infra.errors import Conflict
from capgate.infra.schema import Input
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.catalog.intent import Change, Pins, Preview
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant


class SkillDeleteInput(Input):
    name: SkillName
    """The skill to delete, with all its versions."""


async def _activate(run: Run, given: SkillVersionInput) -> Write[SkillVersionOutput]:
    async def apply(tx: LockedTenant) -> tuple[SkillVersionOutput, changes.SkillInverse]:
        version, before = await Versions(tx).get(given.name, given.version), await existing(tx, given.name)
        if version.tests and not version.passed_at:
            how = "have failed" if version.failed_at else "have not been run"
            hint = (
                "Save a mended version, and pass skill.test with that."
                if version.failed_at
                else "Run skill.test first."
            )
            raise Conflict(f"The tests of {given.name} version {given.version} {how}.", hint=hint)
        await changes.note(tx, "activated", run.job, given.name, version=given.version, before=before.active)
        after = State(versions=before.versions, active=given.version, left_by=run.job.id)
        return SkillVersionOutput(**dict(given)), await changes.move(run.rt, tx, given.name, before, after)

    return Write(apply)


async def _preview(rt: Runtime, job: JobRecord, given: SkillVersionInput, _pins: Pins) -> Preview:
    async with rt.db.connect(job.tenant_id) as db:
        if given.version not in (state := await state_of(db, given.name)).versions:
            return Preview(notes=["There is no such version, so this will fail."])
        active = await Versions(db).get(given.name, state.active) if state.active else None
        return Preview(
            changes=await asyncio.to_thread(differences, active, await Versions(db).get(given.name, given.version))
        )


def differences(old: Version | None, new: Version) -> list[Change]:
    def texts(version: Version | None) -> dict[str, str]:
        if version is None:
            return {}
        parts = version.model_dump(mode="json", include={"steps", "tests"})
        return {"SKILL.md": version.skill_md} | {
            name: json.dumps(part, indent=2, ensure_ascii=False) for name, part in parts.items() if part
        }

    def kind(name: str, before: Mapping[str, str], after: Mapping[str, str]) -> Literal["added", "changed", "removed"]:
        return "added" if name not in before else "removed" if name not in after else "changed"

    before, after, files = texts(old), texts(new), old.files if old else {}
    return [
        Change(name, kind(name, before, after), unified(before.get(name, ""), after.get(name, "")))
        for name in before | after
        if before.get(name) != after.get(name)
    ] + [
        Change(path, kind(path, files, new.files))
        for path in sorted(files | new.files)
        if files.get(path) != new.files.get(path)
    ]


async def _delete(run: Run, given: SkillDeleteInput) -> Write[SkillVersionOutput]:
    async def apply(tx: LockedTenant) -> tuple[SkillVersionOutput, changes.SkillInverse]:
        before = await existing(tx, given.name)
        await changes.note(tx, "deleted", run.job, given.name, before=before.active)
        output = SkillVersionOutput(name=given.name, version=before.active or before.versions[-1])
        return output, await changes.move(run.rt, tx, given.name, before, State(left_by=run.job.id))

    return Write(apply)


ACTIVATE = Capability(
    name="skill.activate",
    summary="Make a version of a skill the one that is found and run. An older version is the rollback.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=SkillVersionInput,
    output=SkillVersionOutput,
    example={"name": "keep-note", "version": 1},
    run=_activate,
    summarise=lambda given, _: f"Make version {given.version} of the skill {given.name} the active one.",
    preview=_preview,
    undo=changes.undo,
)
DELETE = Capability(
    name="skill.delete",
    summary="Delete a skill, with all its versions.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=SkillDeleteInput,
    output=SkillVersionOutput,
    example={"name": "keep-note"},
    run=_delete,
    summarise=lambda given, _: f"Delete the skill {given.name}, with all its versions.",
    undo=changes.undo,
)
