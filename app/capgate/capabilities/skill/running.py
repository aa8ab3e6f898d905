"""`skill.run` and `skill.test`: a version's steps, conducted as any workflow's are."""

from typing import Any, Self

from pydantic import Field, model_validator

from capgate.capabilities.skill import changes
from capgate.capabilities.skill.repository import Runs, Versions, existing
from capgate.capabilities.skill.schemas import SkillName, SkillTest, SkillVersionInput, Version
from capgate.capabilities.workflow import checking, failures, inline_files, passwords, report, resuming
from capgate.capabilities.workflow.conductor import Conductor
from capgate.capabilities.workflow.schemas import StepResult, WorkflowOutput
from capgate.content.expressions.evaluation import is_truthy
from capgate.infra.errors import Conflict, FieldError, GatewayError
from capgate.infra.schema import Input, Output, omitted_when_null
from capgate.infra.text import shorten
from capgate.runtime.catalog.capability import Capability, Effect, Failed, Write
from capgate.runtime.catalog.intent import Pins
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import stop
from capgate.runtime.jobs.children import Children
from capgate.runtime.jobs.run import Run
from capgate.runtime.jobs.schemas import LONGEST_TIMEOUT
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.tenants.schemas import Caller


class SkillRunInput(Input):
    name: SkillName
    """A skill that has steps. Its active version runs."""
    inputs: dict[str, Any] = Field(default_factory=dict)
    """What its steps read as `inputs.<name>`."""
    resume_from: str | None = Field(None, max_length=100)
    """An earlier run. Its succeeded steps are not run again where their input is the same."""

    @model_validator(mode="after")
    def _mark_passwords(self) -> Self:
        passwords.mark([], self.inputs)
        return self


class SkillTestResult(Output):
    passed: bool
    reason: str | None = omitted_when_null()
    """Why it did not pass."""
    steps: dict[str, StepResult]
    """Without their outputs, which their jobs have."""


class SkillTestOutput(Output):
    passed: bool
    results: list[SkillTestResult]
    """In the order of the tests."""


async def _version(rt: Runtime, tenant_id: str, name: str, number: int | None) -> Version:
    """With no number, the active one."""
    async with rt.db.connect(tenant_id) as db:
        if (number := number or (await existing(db, name)).active) is None:
            raise Conflict(f"The skill {name} has no active version.", hint="Activate one with skill.activate.")
        return await Versions(db).get(name, number)


async def _accepted(run: Run, name: str, number: int) -> Version:
    """A job that has begun its steps goes on with its version, though that is deleted meanwhile."""
    async with run.rt.db.connect(run.tenant_id) as db:
        return await Versions(db).get(name, number, withdrawn_too=run.job.progress is not None)


async def _vet_run(rt: Runtime, caller: Caller, given: SkillRunInput) -> SkillRunInput:
    version = await _version(rt, caller.tenant.id, given.name, None)
    if not version.steps:
        raise Conflict(
            f"The skill {given.name} has no steps.", hint="Read it with skill.get, and follow its instructions."
        )
    workflow = version.workflow(given.inputs)
    try:
        files = await checking.require_sound(rt, caller.tenant, workflow)
    except GatewayError as refusal:
        refusal.detail = (
            f"The skill's steps cannot run with these inputs. {refusal.detail.replace('input.steps.', 'steps.')}"
        )
        refusal.errors = [FieldError("input.inputs", message) for _, message in refusal.errors]
        raise
    resumed = await resuming.require_resumable(rt, caller, given.resume_from) if given.resume_from else None
    await inline_files.mark(rt, workflow, files, resumed)
    return given.model_copy(update={"inputs": workflow.inputs})


async def _pin(rt: Runtime, caller: Caller, given: SkillRunInput, _will_wait: bool) -> Pins:
    return Pins(facts={"version": (await _version(rt, caller.tenant.id, given.name, None)).version})


async def _run(run: Run, given: SkillRunInput) -> WorkflowOutput | Failed[WorkflowOutput]:
    version = await _accepted(run, given.name, (await run.pinned()).facts["version"])
    children = await Children.of(run)
    if not children.by_label:
        async with run.rt.db.connect(run.tenant_id) as db:
            await Runs(db).add(run.job.id, version)
    return await Conductor(run, children, version.workflow(given.inputs, resume_from=given.resume_from)).advance()


async def _vet_test(rt: Runtime, caller: Caller, given: SkillVersionInput) -> SkillVersionInput:
    await _version(rt, caller.tenant.id, given.name, given.version)
    return given


async def _test(run: Run, given: SkillVersionInput) -> Write[SkillTestOutput]:
    """One test after another, because their steps may write the same things."""
    version, children = await _accepted(run, given.name, given.version), await Children.of(run)
    results = [
        await _result(run, children, version, test, f"test-{number}/")
        for number, test in enumerate(version.tests, start=1)
    ]
    passed = all(result.passed for result in results)

    async def apply(tx: LockedTenant) -> tuple[SkillTestOutput, None]:
        await Versions(tx).note_tests(version.name, version.version, passed=passed)
        await changes.note(tx, "tested", run.job, version.name, version=version.version, passed=passed)
        return SkillTestOutput(passed=passed, results=results), None

    return Write(apply)


async def _result(run: Run, children: Children, version: Version, test: SkillTest, prefix: str) -> SkillTestResult:
    if noted := run.memo.get(prefix):
        return SkillTestResult.model_validate(noted)
    if run.job.attempt.overdue:
        raise stop.why_late(run.job)
    outcome = await Conductor(run, children, version.workflow(test.inputs, output=test.check), prefix).advance()
    reason: str | None
    if isinstance(outcome, Failed):
        reason, outcome = outcome.error.detail.replace("`output`", "its check"), outcome.output
    else:
        reason = (
            None
            if is_truthy(outcome.result)
            else f"Its check, {shorten(test.check, 200)}, {failures.gave(outcome.result)}."
        )
    steps = {step_id: step.model_copy(update={"output": None}) for step_id, step in outcome.steps.items()}
    result = SkillTestResult(passed=reason is None, reason=reason, steps=steps)
    run.remember(**{prefix: result.model_dump(mode="json")})
    return result


RUN: Capability[SkillRunInput, WorkflowOutput] = Capability(
    name="skill.run",
    summary="Run the steps of a skill's active version.",
    effect=Effect.BY_STEP,
    long=True,
    unit=None,
    input=SkillRunInput,
    output=WorkflowOutput,
    example={"name": "keep-note", "inputs": {"text": "Ship on Friday."}},
    vet=_vet_run,
    pin=_pin,
    run=_run,
    summarise=lambda given, pins: (
        f"Run version {pins.facts['version']} of the skill {given.name}. Each step is judged for itself."
    ),
    salvage=report.salvage,
    time_limit=LONGEST_TIMEOUT,
)
TEST: Capability[SkillVersionInput, SkillTestOutput] = Capability(
    name="skill.test",
    summary="Run the tests of a skill's version, so that it can be activated. Their steps really run, and are charged.",
    effect=Effect.BY_STEP,
    long=True,
    unit=None,
    input=SkillVersionInput,
    output=SkillTestOutput,
    example={"name": "keep-note", "version": 1},
    vet=_vet_test,
    run=_test,
    time_limit=LONGEST_TIMEOUT,
)
