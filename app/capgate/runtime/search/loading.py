"""Bringing a process's index of a shelf up to date."""

import asyncio
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from capgate.runtime.catalog import describe
from capgate.runtime.context import Runtime
from capgate.runtime.search.cache import Cached
from capgate.runtime.search.embedder import Vector, digest_of, packed, unpacked
from capgate.runtime.search.entry import CATALOG, Entry
from capgate.runtime.search.ranking import Document, Index
from capgate.runtime.search.shelves import Shelf, Versions
from capgate.runtime.search.tables import common_embeddings

_ROWS_AT_ONCE = 500


async def index_of(rt: Runtime, tenant_id: str, shelf: str, *, has_model: bool) -> Index:
    async with rt.db.connect(tenant_id) as db:
        number = await Versions(db).of(shelf)
    common = await _common(rt, has_model) if shelf == CATALOG else None
    if common and not number:
        return common.index
    key, version = (tenant_id, shelf), (number, common and common.version)
    if (cached := rt.indexes.get(key)) is None or cached.version != version:
        async with rt.indexes.building.take(tenant_id):
            if (cached := rt.indexes.get(key)) is None or cached.version != version:
                stamps, own = await _documents(rt, tenant_id, shelf, cached)
                index = await asyncio.to_thread(Index, [*(common.index.documents if common else ()), *own])
                rt.indexes.put(key, cached := Cached(index, version, stamps))
    return cached.index


async def _documents(
    rt: Runtime, tenant_id: str, shelf: str, before: Cached | None
) -> tuple[dict[str, tuple[bytes, str | None]], list[Document]]:
    async with rt.db.connect(tenant_id) as db:
        stamps = await Shelf(db, shelf).stamps()
    documents = {
        each.id: each
        for each in (before.index.documents if before else ())
        if before and each.id in stamps and stamps[each.id] == before.stamps.get(each.id)
    }
    changed = [entry_id for entry_id in stamps if entry_id not in documents]
    for start in range(0, len(changed), _ROWS_AT_ONCE):
        async with rt.db.connect(tenant_id) as db:
            rows = await Shelf(db, shelf).rows(changed[start : start + _ROWS_AT_ONCE])
        documents |= await asyncio.to_thread(_read, rows, rt.embedder.source)
    return stamps, [documents[entry_id] for entry_id in sorted(documents)]


def _read(rows: Sequence[sa.Row[Any]], model: str) -> dict[str, Document]:
    shared = {stored: unpacked(stored) for stored in {row.source_vector for row in rows} if stored}
    return {
        row.id: Document.of(
            Entry(id=row.id, source=row.source, title=row.title, text=row.text, details=row.details, card=row.card),
            *((unpacked(row.vector), shared.get(row.source_vector)) if row.embedded_by == model else ()),
        )
        for row in rows
    }


async def _common(rt: Runtime, has_model: bool) -> Cached:
    """The built-in capabilities."""
    if (cached := rt.indexes.common) and (cached.version or not has_model):
        return cached
    async with rt.indexes.building.take(CATALOG):
        if (cached := rt.indexes.common) is None or (has_model and not cached.version):
            built_in = [
                Entry(id=each.name, title=each.name, text=each.summary, card=describe.summarise(each).model_dump())
                for each in rt.catalog.configured()
            ]
            vectors = await _common_vectors(rt, [each.meaning for each in built_in]) if has_model else {}
            index = await asyncio.to_thread(Index, [Document.of(each, vectors.get(each.meaning)) for each in built_in])
            cached = rt.indexes.common = Cached(index, has_model)
        return cached


async def _common_vectors(rt: Runtime, texts: Sequence[str]) -> dict[str, Vector]:
    model = rt.embedder.source
    async with rt.db.across_tenants() as connection:
        rows = await connection.execute(common_embeddings.select().where(common_embeddings.c.embedded_by == model))
    stored = {row.meaning_digest: row.vector for row in rows}
    if new := [text for text in texts if digest_of(text) not in stored]:
        made = dict(zip(map(digest_of, new), map(packed, await rt.embedder.embed(new)), strict=True))
        values = [{"embedded_by": model, "meaning_digest": digest, "vector": vector} for digest, vector in made.items()]
        async with rt.db.across_tenants() as connection:
            await connection.execute(insert(common_embeddings).on_conflict_do_nothing(), values)
        stored |= made
    return {text: unpacked(stored[digest_of(text)]) for text in texts}
