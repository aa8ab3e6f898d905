from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import Field

from capgate.capabilities.feedback.tables import feedback
from capgate.infra.ids import ID_PATTERN
from capgate.infra.postgres import Repository
from capgate.infra.schema import Input, Output, PageQuery
from capgate.runtime.audit.schemas import Actor

Rating = Literal["good", "bad"]


class Feedback(Output):
    id: str
    job_id: str
    capability: str
    """Of the job that is rated."""
    skill: str | None
    version: int | None
    """Of the skill that the job ran, was a step of, or read."""
    rating: Rating
    note: str | None
    actor: Actor
    agent: str | None
    created_at: datetime


class FeedbackListInput(Input):
    job_id: str | None = Field(None, max_length=100)
    """Only what was said of this job."""
    skill: str | None = Field(None, max_length=200)
    """Only what was said of this skill, in any version."""
    cursor: str | None = Field(None, pattern=ID_PATTERN)
    """The `next_cursor` of the page before."""


class FeedbackListOutput(Output):
    feedback: list[Feedback]
    """Newest first."""
    next_cursor: str | None


class Feedbacks(Repository):
    table = feedback

    async def add(self, new: Feedback) -> None:
        await self._execute(self._insert(**dict(new)))

    async def page(self, asked: FeedbackListInput) -> FeedbackListOutput:
        query = self._matching(self._select(), {"job_id": asked.job_id, "skill": asked.skill})
        rows, cursor = await self._page(query, PageQuery(cursor=asked.cursor))
        return FeedbackListOutput(feedback=[Feedback.model_validate(row) for row in rows], next_cursor=cursor)

    async def ratings(self, skill: str) -> dict[int, dict[str, int]]:
        """By version and rating. Only a sender's last word on a job counts."""
        sender = (feedback.c.job_id, feedback.c.actor, feedback.c.agent)
        said = self._select(feedback.c.version, feedback.c.rating).where(feedback.c.skill == skill)
        last = said.distinct(*sender).order_by(*sender, feedback.c.id.desc()).subquery()
        found: dict[int, dict[str, int]] = {}
        for row in await self._execute(sa.select(last, sa.func.count().label("times")).group_by(*last.c)):
            found.setdefault(row.version, {})[row.rating] = row.times
        return found
