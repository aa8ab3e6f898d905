"""Jobs for a list. A row leaves out the input and the output, which may each be megabytes."""

from collections.abc import Sequence
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field

from capgate.infra.postgres import Repository
from capgate.infra.schema import PageQuery
from capgate.runtime.jobs.repository import UNFINISHED
from capgate.runtime.jobs.states import Status
from capgate.runtime.jobs.tables import jobs

_SHOWN = ("id", "capability", "status", "goal", "actor", "agent", "reserved", "charged", "created_at", "finished_at")
_FAMILY = ("is_parent", "children_reserved", "children_charged", "parent_id", "label")


class RowQuery(PageQuery):
    """Each filter is a whole value, so that an index finds even a rare one."""

    status: Status | None = None
    capability: str | None = Field(None, max_length=200)
    agent: str | None = Field(None, max_length=200)
    steps: Literal["hidden"] | None = None


class JobRows(Repository):
    table = jobs

    async def page(self, asked: RowQuery, *also: str) -> tuple[Sequence[sa.Row[Any]], str | None]:
        query = self._select(*(jobs.c[name] for name in (*_SHOWN, *_FAMILY, *also)))
        query = self._matching(query, asked.model_dump(include={"status", "capability", "agent"}))
        if asked.steps:
            query = query.where(jobs.c.parent_id.is_(None))
        if asked.status:
            query = query.where(~UNFINISHED if asked.status.is_final else UNFINISHED)  # each has its index
        return await self._page(query, asked)
