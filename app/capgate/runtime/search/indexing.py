"""A worker's background duty: embed what waits on the shelves, a batch from each tenant in turn."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from capgate.infra.errors import NoSuchTenant
from capgate.infra.postgres import Repository, from_now
from capgate.runtime.context import Runtime
from capgate.runtime.search import words
from capgate.runtime.search.embedder import RETRY_SECONDS, packed
from capgate.runtime.search.entry import Entry
from capgate.runtime.search.shelves import TO_EMBED, WAITING, Shelf, Versions, among
from capgate.runtime.search.tables import search_entries as entries

BATCH = 64
PATIENCE = 120
"""For the model's download. After it, entries count as indexed by keywords, and are embedded once it is there."""
KEYWORDS_ONLY = ""
_UNCLAIMED = entries.c.claimed_until.is_(None) | (entries.c.claimed_until < sa.func.now())


class _Waiting(Repository):
    table = entries

    async def claim(self, shelf: str, seconds: float) -> Sequence[sa.Row[Any]]:
        free = (
            self._select(entries.c.id).where(entries.c.shelf == shelf, WAITING, _UNCLAIMED).order_by(entries.c.source)
        )
        batch = free.limit(BATCH).with_for_update(skip_locked=True).correlate(None).cte().prefix_with("MATERIALIZED")
        claim = self._update(entries.c.shelf == shelf, entries.c.id.in_(sa.select(batch.c.id)))
        return (await self._execute(claim.values(claimed_until=from_now(seconds)).returning(entries))).all()

    async def known(self, model: str, rows: Sequence[sa.Row[Any]]) -> dict[bytes, bytes]:
        """The vectors that the tenant already has for these texts."""
        same = entries.c.meaning_digest.in_([row.meaning_digest for row in rows]) & (entries.c.embedded_by == model)
        found = await self._execute(self._select(entries.c.meaning_digest, entries.c.vector).where(same))
        return {row.meaning_digest: row.vector for row in found}

    async def source_vector(self, model: str, shelf: str, source: str) -> bytes | None:
        same = (entries.c.shelf == shelf) & (entries.c.source == source) & (entries.c.embedded_by == model)
        return (await self._execute(self._select(entries.c.source_vector).where(same).limit(1))).scalar()

    async def settle(self, shelf: str, model: str, found: Sequence[dict[str, Any]]) -> None:
        """An entry whose text has changed meanwhile goes on waiting."""
        same = (entries.c.id == sa.bindparam("entry")) & (entries.c.meaning_digest == sa.bindparam("meaning"))
        await self._execute(self._update(entries.c.shelf == shelf, same).values(embedded_by=model), found)
        claimed = among([each["entry"] for each in found])
        await self._execute(self._update(entries.c.shelf == shelf, claimed).values(claimed_until=None))


async def embed_for_ever(rt: Runtime) -> None:
    stale, look_at = _stale(rt), 0.0
    with rt.signals.watch(TO_EMBED) as watch:
        while True:
            if time.monotonic() >= look_at:
                if await _any(rt, stale) and await rt.embedder.is_ready(PATIENCE):
                    await _requeue(rt, stale)
                    # Another model's work only once, or two workers that differ would undo each other's for ever.
                    stale = entries.c.embedded_by == KEYWORDS_ONLY
                look_at = time.monotonic() + RETRY_SECONDS + 1
            async with rt.db.across_tenants() as connection:
                shelves = sa.select(entries.c.tenant_id, entries.c.shelf).where(WAITING, _UNCLAIMED).distinct()
                waiting = (await connection.execute(shelves)).all()
            for row in waiting:
                with suppress(NoSuchTenant):
                    await _embed_a_batch(rt, row.tenant_id, row.shelf)
            if not waiting:
                await watch.wait(rt.signals.patience)


def _stale(rt: Runtime) -> sa.ColumnElement[bool]:
    """Embedded by another model, or by none."""
    return entries.c.embedded_by != rt.embedder.source


async def _any(rt: Runtime, which: sa.ColumnElement[bool]) -> bool:
    async with rt.db.across_tenants() as connection:
        return bool(await connection.scalar(sa.select(sa.exists().where(which))))


async def _requeue(rt: Runtime, which: sa.ColumnElement[bool]) -> None:
    async with rt.db.across_tenants() as connection:
        await connection.execute(entries.update().where(which).values(embedded_by=None))


async def _embed_a_batch(rt: Runtime, tenant_id: str, shelf: str) -> None:
    has_model = await rt.embedder.is_ready(PATIENCE)
    async with rt.db.connect(tenant_id) as db:
        rows = await _Waiting(db).claim(shelf, 2 * rt.settings.lease_seconds)
    if not rows:
        return
    by_text, by_source = await _vectors(rt, tenant_id, shelf, rows) if has_model else ({}, {})
    found = [
        {"entry": row.id, "meaning": row.meaning_digest}
        | {"vector": by_text.get(row.meaning_digest), "source_vector": by_source.get(row.source)}
        for row in rows
    ]
    async with rt.db.transaction(tenant_id) as tx:
        await Versions(tx).lock(shelf)
        await _Waiting(tx).settle(shelf, rt.embedder.source if has_model else KEYWORDS_ONLY, found)
        # Only then, or every process would build the index again for each batch.
        if has_model and {row.source for row in rows} - await Shelf(tx, shelf).sources_waiting():
            await Versions(tx).raise_for(shelf)


async def _vectors(
    rt: Runtime, tenant_id: str, shelf: str, rows: Sequence[sa.Row[Any]]
) -> tuple[dict[bytes, bytes], dict[str, bytes | None]]:
    model, sources = rt.embedder.source, {row.source for row in rows if row.source}
    async with rt.db.connect(tenant_id) as db:
        by_text = await _Waiting(db).known(model, rows)
        by_source = {source: await _Waiting(db).source_vector(model, shelf, source) for source in sources}
    texts = {
        row.meaning_digest: Entry(id=row.id, title=row.title, text=row.text, details=row.details).meaning
        for row in rows
        if row.meaning_digest not in by_text
    }
    by_text |= zip(texts, map(packed, await rt.embedder.embed(list(texts.values()))), strict=True)
    unnamed = [source for source in sources if by_source[source] is None]
    by_source |= zip(
        unnamed, map(packed, await rt.embedder.embed([words.spaced(each) for each in unnamed])), strict=True
    )
    return by_text, by_source
