"""A job as callers ask for it and see it."""

import difflib
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from capgate.infra.errors import GatewayError
from capgate.infra.http import HttpUrl
from capgate.infra.schema import Count, Input, Output, PageQuery, omitted_when_null
from capgate.infra.text import clean, shorten
from capgate.runtime.audit.schemas import Actor
from capgate.runtime.catalog.patterns import Pattern
from capgate.runtime.jobs.states import Status

LONGEST_WAIT = 50  # many clients give up at 60 s
LONGEST_TIMEOUT = 24 * 3600

Wait = Annotated[float, Field(ge=0, allow_inf_nan=False), AfterValidator(lambda seconds: min(seconds, LONGEST_WAIT))]
Metadata = dict[Annotated[str, Field(max_length=64)], Annotated[str, Field(max_length=500)]]


def _unless_blank(text: str) -> str | None:
    return text.strip() or None


class RunRequest(Input):
    input: dict[str, Any]
    """The capability's input."""
    model: str | None = Field(None, max_length=100)
    """Use this model and no other."""
    wait: Wait | None = None
    """Seconds to wait for the end, cut to 50. The default is 30 for a quick capability and 0 for a long one."""
    max_credits: Count | None = None
    """The most that it may cost."""
    timeout_seconds: float | None = Field(None, gt=0, le=LONGEST_TIMEOUT)
    """Counted from acceptance, or from approval where that is needed; then it fails with `timeout`."""
    webhook_url: HttpUrl | None = None
    """Gets this job's events, signed with the tenant's webhook secret."""
    goal: str | None = Field(None, max_length=2000)
    """Why you do this, for the people who read the record."""
    metadata: Metadata | None = Field(None, max_length=20)
    """Your own strings, handed back with the job."""

    @model_validator(mode="before")
    @classmethod
    def _has_its_input_inside(cls, body: Any) -> Any:
        if isinstance(body, dict) and "input" not in body and (strays := body.keys() - cls.model_fields.keys()):
            stray = shorten(min(strays))
            if not difflib.get_close_matches(stray, ["input"]):
                raise ValueError(f'the capability\'s own fields go inside "input", as in {{"input": {{"{stray}": …}}}}')
        return body


class Quote(Output):
    credits: int | None
    """The most that `model` will charge. Null for a workflow, whose steps are priced as they start."""
    model: str | None
    decision: Literal["allow", "approve", "deny"]
    """What the owner's policy makes of it."""
    reason: str | None = omitted_when_null()
    """Why it would be denied."""
    credits_with_fallback: int | None
    """The most that it can cost if `model` fails and a dearer one takes over. `max_credits` lowers this."""


class JobError(Output):
    code: str
    detail: str
    hint: str
    """What to do next."""
    retryable: bool
    """Whether the same request, as a new job, may succeed."""

    @classmethod
    def of(cls, error: GatewayError) -> Self:
        return cls(code=error.code, detail=clean(error.detail), hint=error.hint, retryable=error.retryable)


class Credits(Output):
    reserved: int
    """What was held while it ran."""
    charged: int


class Progress(Output):
    message: str
    done: int | None = omitted_when_null()
    total: int | None = omitted_when_null()


class Approval(Output):
    url: str
    """The console's page where the owner decides. It grants nothing by itself."""
    summary: str
    """What will happen, what it costs, who asks and why."""
    rule: dict[str, Any] | None
    """The policy's rule that asks for approval; null where its default does."""
    expires_at: datetime


class Decision(Input):
    by: Annotated[str, Field(max_length=200), AfterValidator(_unless_blank)] | None = None
    """Who decided, for the record."""
    reason: Annotated[str, Field(max_length=2000), AfterValidator(_unless_blank)] | None = None
    """Why. The agent is shown the reason for a denial."""


class Job(Output):
    id: str
    capability: str
    status: Status
    input: dict[str, Any] | None
    """Dropped, like `output`, 30 days after the job ends."""
    output: dict[str, Any] | None
    error: JobError | None
    model: str | None
    provider: str | None
    credits: Credits
    """A workflow's are the sum of its steps'. Only the steps are charged."""
    progress: Progress | None
    parent_id: str | None
    step: str | None = omitted_when_null()
    """The id of the step that it runs for its parent."""
    actor: Actor
    agent: str | None
    goal: str | None
    metadata: dict[str, str]
    approval: Approval | None = None
    """What a person is asked, or was. `status` says whether they have yet to decide. A running workflow shows that
    of a step that waits."""
    undoable: bool = False
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class JobQuery(PageQuery):
    status: Status | None = None
    capability: Pattern | None = None
    parent_id: str | None = Field(None, max_length=100)
    agent: str | None = Field(None, max_length=200)
