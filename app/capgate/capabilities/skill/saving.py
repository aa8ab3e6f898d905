import asyncio
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from capgate.capabilities.files.bundle import Bundle, gather
from capgate.capabilities.files.entries import Entries
from capgate.capabilities.skill import changes
from capgate.capabilities.skill.repository import Skills, State, Versions, state_of
from capgate.capabilities.skill.schemas import SkillTest, SkillVersionOutput, Version
from capgate.capabilities.workflow import checking
from capgate.capabilities.workflow.schemas import Step, Workflow
from capgate.content import saved_text
from capgate.content.skill_md import front_of
from capgate.infra import clock
from capgate.infra.errors import FieldError, InvalidInput, TooLarge
from capgate.infra.schema import Input
from capgate.runtime.artifacts import holding, inputs
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.catalog.intent import Pins
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import passwords
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.tenants.schemas import Caller

MAIN_FILE = "SKILL.md"
LONGEST, MOST_FILES, MOST_VERSIONS = 200_000, 500, 1000


def _is_a_skill(text: str) -> str:
    front_of(text := saved_text.tidied(text))
    return text


class SkillSaveInput(Input):
    skill_md: Annotated[str, Field(max_length=LONGEST), AfterValidator(_is_a_skill)] | None = None
    """The SKILL.md: `name:` and `description:` between two lines of `---`, then instructions."""
    files: Entries | None = None
    """Its other files, such as `references/style.md`. They are laid over `archive`."""
    archive: inputs.File | None = None
    """A zip or tar of a skill's folder: an artifact id, `drive:/path`, an http(s) URL or a data URI."""
    steps: list[Step] | None = Field(None, min_length=1)
    """A workflow for `skill.run`, as in `workflow.run`. It reads its arguments as `inputs.<name>`."""
    tests: list[SkillTest] = Field(default_factory=list, max_length=20)
    """Runs of the steps that must pass, in `skill.test`, before this version can be activated."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.skill_md is None) == (self.archive is None):
            raise ValueError("needs exactly one of skill_md and archive")
        if self.tests and not self.steps:
            raise ValueError("has tests, and no steps for them to run")
        return self


async def _vet(rt: Runtime, caller: Caller, given: SkillSaveInput) -> SkillSaveInput:
    if given.steps:
        workflow = Workflow(steps=[step.model_copy(deep=True) for step in given.steps])
        if literal := passwords.passwords_in(workflow):
            why = "would be kept with the skill, for all to read; pass it as ${{ inputs.password }}"
            raise InvalidInput.of(*(FieldError(inputs.field_name(place), why) for place, _ in literal))
        checks = {f"input.tests.{number}.check": test.check for number, test in enumerate(given.tests)}
        await checking.require_sound(rt, caller.tenant, workflow, knows_inputs=False, verdicts=checks)
    return given


async def _save(run: Run, given: SkillSaveInput) -> Write[SkillVersionOutput]:
    async with gather(run, files=given.files, archive=given.archive) as bundle:
        skill_md = await _take_main_file(bundle, given)
        if len(bundle.contents) > MOST_FILES:
            raise TooLarge(f"The skill has {len(bundle.contents):,} files; the limit is {MOST_FILES}.")
        files = {path: stored.id for path, stored in (await bundle.store()).items()}
    name, description = front_of(skill_md)

    async def apply(tx: LockedTenant) -> tuple[SkillVersionOutput, changes.SkillInverse]:
        if len((before := await state_of(tx, name)).versions) >= MOST_VERSIONS:
            raise TooLarge(f"The skill {name} has {MOST_VERSIONS:,} versions.", hint="Delete it, and save it anew.")
        version = Version(
            name=name,
            version=await Skills(tx).next_number(name),
            description=description,
            skill_md=skill_md,
            files=files,
            steps=given.steps and [step.model_dump(mode="json", exclude_defaults=True) for step in given.steps],
            tests=given.tests,
            job_id=run.job.id,
            actor=run.job.actor,
            agent=run.job.agent,
            created_at=clock.now(),
        )
        await holding.hold(tx, files.values())
        await Versions(tx).add(version)
        await changes.note(tx, "saved", run.job, name, version=version.version)
        after = State(versions=[*before.versions, version.version], active=before.active, left_by=run.job.id)
        return SkillVersionOutput(name=name, version=version.version), await changes.move(
            run.rt, tx, name, before, after
        )

    return Write(apply)


async def _take_main_file(bundle: Bundle, given: SkillSaveInput) -> str:
    found = [path for path in bundle.paths() if path.lower() == MAIN_FILE.lower()]
    if given.skill_md is not None:
        if found:
            raise InvalidInput.of(FieldError("input.files", f"has a {MAIN_FILE}, which is what skill_md is"))
        return given.skill_md
    if not found:
        deeper = [path for path in bundle.paths() if path.lower().endswith(f"/{MAIN_FILE.lower()}")]
        where = f"; it has {', '.join(deeper[:3])}, so pack one skill's folder" if deeper else ""
        raise InvalidInput.of(FieldError("input.archive", f"has no {MAIN_FILE} at its top{where}"))
    if bundle.size(found[0]) > LONGEST:
        raise TooLarge(
            f"{MAIN_FILE} is larger than the limit of {LONGEST:,} bytes.", hint="Move a part to other files."
        )
    try:
        text = await asyncio.to_thread(_is_a_skill, saved_text.decoded(await bundle.read(found[0])))
    except ValueError as error:
        raise InvalidInput.of(FieldError("input.archive", f"its {MAIN_FILE}: {error}")) from None
    del bundle.contents[found[0]]
    return text


def _summarise(given: SkillSaveInput, _pins: Pins) -> str:
    which = f"the skill {front_of(given.skill_md).name}" if given.skill_md else "a skill, from an archive"
    return f"Save a new version of {which}. It is not used until it is activated."


SAVE = Capability(
    name="skill.save",
    summary="Save a reusable procedure or playbook as a new version of a skill, with optional steps and tests.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=SkillSaveInput,
    output=SkillVersionOutput,
    example={
        "skill_md": "---\nname: keep-note\ndescription: Keeps a note on the drive.\n---\nPass the note as `text`.\n",
        "steps": [
            {
                "id": "keep",
                "capability": "drive.upload",
                "input": {"files": [{"path": "note.txt", "text": "${{ inputs.text }}"}]},
            }
        ],
        "tests": [{"inputs": {"text": "hello"}, "check": "steps.keep.files[0].artifact.size == `5`"}],
    },
    vet=_vet,
    run=_save,
    summarise=_summarise,
    undo=changes.undo,
    time_limit=300,
)
