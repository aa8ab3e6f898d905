from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from capgate.capabilities.workflow.schemas import Workflow
from capgate.content.skill_md import check_name
from capgate.infra.schema import NOT_BOOLEAN, Input, Output
from capgate.runtime.audit.schemas import Actor

LISTED_AS = "skill:"
"""In the catalog, before its name."""

SkillName = Annotated[str, Field(max_length=200, examples=["weekly-report"]), AfterValidator(check_name)]
VersionNumber = Annotated[int, Field(ge=1, le=2**31 - 1), NOT_BOOLEAN]


class SkillTest(Input):
    inputs: dict[str, Any] = Field(default_factory=dict)
    """What the steps are run with. All agents can read them, so any password must be a throwaway one."""
    check: str
    """JMESPath over `{inputs, steps}`. The test passes if it is truthy."""


class SkillVersionInput(Input):
    name: SkillName
    """The skill's name."""
    version: VersionNumber
    """One of its versions."""


class SkillVersionOutput(Output):
    name: str
    version: int


class Version(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    name: str
    version: int
    description: str
    skill_md: str
    files: dict[str, str]
    steps: list[dict[str, Any]] | None
    tests: list[SkillTest]
    job_id: str
    actor: Actor
    agent: str | None
    created_at: datetime
    passed_at: datetime | None = None
    failed_at: datetime | None = None

    def workflow(self, inputs: dict[str, Any], **more: Any) -> Workflow:
        return Workflow.model_validate({"steps": self.steps, "inputs": inputs, **more})
