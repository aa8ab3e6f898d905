from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from capgate.capabilities.workflow import passwords
from capgate.infra.schema import Input, Output, omitted_when_null
from capgate.runtime.jobs.schemas import JobError

StepId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$")]
SKIPPED = "skipped"


class Step(Input):
    id: StepId
    """Later steps read its output as `steps.<id>`."""
    capability: str = Field(max_length=300)
    """What it runs: any capability that does not itself run steps."""
    input: dict[str, Any] = Field(default_factory=dict)
    """In any string, `${{ steps.hero.images[0].id }}` is JMESPath over `{inputs, steps}`; `html(x)` escapes."""
    model: str | None = Field(None, max_length=100)
    """Use this model and no other."""
    after: list[str] = Field(default_factory=list, max_length=1000)
    """Steps to wait for, besides those that its input refers to."""
    check: str | None = None
    """JMESPath over this step's own output. Unless it is truthy, the run fails."""


class Workflow(Input):
    steps: list[Step] = Field(min_length=1)
    """Those that do not depend on each other run side by side."""
    inputs: dict[str, Any] = Field(default_factory=dict)
    """Values that steps read as `inputs.<name>`. They are never scanned for expressions."""
    on_failure: Literal["stop", "continue", "undo"] = "stop"
    """`continue` still runs what does not depend on the failed step; `undo` takes back the run's writes."""
    output: str | None = None
    """JMESPath over `{inputs, steps}`. Its value becomes `result`, and the steps' outputs are left out."""
    resume_from: str | None = Field(None, max_length=100)
    """An earlier run. Its succeeded steps are not run again where their input is the same."""

    @model_validator(mode="after")
    def _mark_passwords(self) -> Self:
        passwords.mark((step.input for step in self.steps), self.inputs)
        return self


class StepResult(Output):
    job_id: str | None
    """Null where the step was refused or never started."""
    status: str
    """That of its job; else `failed` if it was refused, or `skipped`."""
    output: dict[str, Any] | None = omitted_when_null()
    error: JobError | None = omitted_when_null()
    """Why it failed, was refused, or did not pass its check."""
    reused: bool | None = omitted_when_null()
    """Its job is one of an earlier run."""
    undone: bool | None = omitted_when_null()


class StepNotUndone(Output):
    step: str
    job_id: str
    reason: str


class WorkflowOutput(Output):
    steps: dict[str, StepResult]
    """By id."""
    result: Any = None
    """The value of `output`."""
    not_undone: list[StepNotUndone] | None = omitted_when_null()
    """After a failure with `on_failure: undo`: what was done and could not be taken back."""
