"""Erasing a deleted memory's text, in every version, from the jobs and deliveries that carried it."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pydantic_core
import sqlalchemy as sa

from capgate.infra.postgres import Repository, any_of
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.inverses import Inverses
from capgate.runtime.jobs.states import Status
from capgate.runtime.jobs.tables import jobs
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.webhooks.tables import deliveries

ERASED = "[deleted]"
_SHORTEST_QUOTED = 12
"""A shorter text is erased only where it stands alone: within others, it may be there by chance."""
_CARRIERS = ("memory.save", "memory.search", "memory.import", "job.undo")
_PARTS = ("input", "output", "error", "approval")
_AT_ONCE = 200


class _Jobs(Repository):
    table = jobs

    async def naming(self, memory_id: str, text: str | None, capabilities: Sequence[str]) -> Sequence[sa.Row[Any]]:
        named = [
            sa.func.strpos(sa.cast(jobs.c[part], sa.Text), memory_id) > 0 for part in ("input", "output", "inverse")
        ]
        if text:  # a save that was denied or failed has the text, and no id
            named.append((jobs.c.input["text"].astext == text) & (jobs.c.status != Status.SUCCEEDED))
        query = self._select(jobs.c.id, jobs.c.parent_id, jobs.c.is_parent).where(jobs.c.capability.in_(capabilities))
        return (await self._execute(query.where(sa.or_(*named)))).all()

    async def adopters_of(self, job_ids: Collection[str], parents: Sequence[str]) -> Sequence[str]:
        adoptions = sa.func.jsonb_each_text(jobs.c.attempt["adopted"]).table_valued("value")
        has_one = sa.exists().select_from(adoptions).where(adoptions.c.value == any_of(job_ids))
        return (
            (await self._execute(self._select(jobs.c.id).where(jobs.c.capability.in_(parents), has_one)))
            .scalars()
            .all()
        )

    async def children_of(self, parent_ids: Collection[str]) -> Sequence[str]:
        return (
            (await self._execute(self._select(jobs.c.id).where(jobs.c.parent_id == any_of(parent_ids)))).scalars().all()
        )

    async def contents(self, ids: Collection[str]) -> Sequence[sa.Row[Any]]:
        query = self._select(jobs.c.id, jobs.c.parent_id, jobs.c.inverse, *(jobs.c[part] for part in _PARTS))
        return (await self._execute(query.where(jobs.c.id == any_of(ids)))).all()

    async def rewrite(self, job_id: str, values: dict[str, Any]) -> None:
        await self._execute(self._update(jobs.c.id == job_id).values(values))


class _Deliveries(Repository):
    table = deliveries

    async def erase(self, job_ids: Collection[str], memory_id: str, texts: Collection[str]) -> None:
        query = self._select(deliveries.c.id, deliveries.c.body).where(deliveries.c.job_id == any_of(job_ids))
        for row in (await self._execute(query)).all():
            if (erased := _without(body := json.loads(row.body), memory_id, texts)) != body:
                await self._execute(self._update(deliveries.c.id == row.id).values(body=pydantic_core.to_json(erased)))


async def erase(rt: Runtime, tx: LockedTenant, memory_id: str, present_text: str | None) -> bool:
    """Answers whether there was any text to erase.

    A run may have passed the text from step to step, so all the jobs of a run that had it are gone through.
    """
    parents = [each.name for each in rt.catalog.capabilities.values() if each.is_parent]
    naming = await _Jobs(tx).naming(memory_id, present_text, [*_CARRIERS, *parents])
    runs = {row.parent_id or row.id for row in naming if row.parent_id or row.is_parent}
    runs.update(await _Jobs(tx).adopters_of([row.id for row in naming if row.parent_id], parents))
    ids = sorted({row.id for row in naming} | runs | set(await _Jobs(tx).children_of(runs)))
    batches = [ids[start : start + _AT_ONCE] for start in range(0, len(ids), _AT_ONCE)]
    versions = {present_text} if present_text else set()
    for batch in batches:
        for job in await _Jobs(tx).contents(batch):
            versions.update(text for text in _texts_of(memory_id, [job.output, job.inverse]) if text != ERASED)
    texts = sorted(versions, key=len, reverse=True)
    for batch in batches:
        for job in await _Jobs(tx).contents(batch):
            before = {part: getattr(job, part) for part in _PARTS}
            after = _without(before, memory_id, texts)
            if memory_id in json.dumps(job.inverse):
                after |= {"inverse": None, "undoable": False}
            if after != before:  # and so it is no longer the work that a resumed run could reuse
                await _Jobs(tx).rewrite(job.id, after | ({"digest": ERASED} if job.parent_id else {}))
        await _Deliveries(tx).erase(batch, memory_id, texts)
    if runs:
        await Inverses(tx).review_runs(rt, runs)
    return bool(texts)


def _texts_of(memory_id: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict) and value.get("id") == memory_id and isinstance(value.get("text"), str):
        yield value["text"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_of(memory_id, item)


def _without(value: Any, memory_id: str, texts: Collection[str], key: str = "") -> Any:
    if isinstance(value, list):
        return [_without(item, memory_id, texts, key) for item in value]
    if isinstance(value, dict):
        if value.get("id") == memory_id and "text" in value:
            return value | {"text": ERASED}
        if str(value.get("id")).startswith("mem_") and "version" in value:
            return value  # another memory, which may say the same
        return {name: _without(item, memory_id, texts, name) for name, item in value.items()}
    if not isinstance(value, str):
        return value
    for text in texts:
        if len(text) >= _SHORTEST_QUOTED or (value == text and key in ("text", "query", "result")):
            value = value.replace(text, ERASED)
    return value
