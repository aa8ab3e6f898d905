"""What features put up to be found. A change commits with its cause, and is found by keywords from then on."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pydantic_core
import sqlalchemy as sa

from capgate.infra.postgres import TENANT, Repository, TenantConnection, TenantTransaction, any_of
from capgate.infra.prepared import Prepared
from capgate.runtime.context import Runtime
from capgate.runtime.search.embedder import Vector, digest_of, packed
from capgate.runtime.search.entry import Entry
from capgate.runtime.search.tables import search_entries as entries
from capgate.runtime.search.tables import search_shelves as shelves

TO_EMBED = "entries to embed"
WAITING = entries.c.embedded_by.is_(None)
_VERSION = Prepared(
    sa.select(shelves.c.version).where(shelves.c.tenant_id == TENANT, shelves.c.shelf == sa.bindparam("shelf"))
)
_EMBEDDING = ("embedded_by", "vector", "source_vector")


def among(ids: Collection[str]) -> sa.ColumnElement[bool]:
    return entries.c.id == any_of(ids)


class Versions(Repository):
    table = shelves

    async def of(self, shelf: str) -> int:
        """0 for a shelf that has never held anything."""
        return next((int(row["version"]) for row in await self._run(_VERSION, shelf=shelf)), 0)

    async def lock(self, shelf: str) -> None:
        await self._execute(self._select(shelves.c.version).where(shelves.c.shelf == shelf).with_for_update())

    async def raise_for(self, shelf: str) -> None:
        """This, or `lock`, comes before any change to the shelf's entries."""
        raised = {"version": shelves.c.version + 1}
        await self._execute(
            self._insert(shelf=shelf, version=1).on_conflict_do_update(constraint=shelves.primary_key, set_=raised)
        )


class Shelf(Repository):
    table = entries

    def __init__(self, db: TenantConnection, name: str) -> None:
        super().__init__(db)
        self._name, self._here = name, entries.c.shelf == name

    async def sources_waiting(self) -> set[str]:
        """Those with entries that are not embedded yet."""
        return set(
            (await self._execute(self._select(entries.c.source).where(self._here, WAITING).distinct())).scalars()
        )

    async def stamps(self) -> dict[str, tuple[bytes, str | None]]:
        """For each entry, what changes whenever it does."""
        query = self._select(entries.c.id, entries.c.digest, entries.c.embedded_by).where(self._here)
        return {row.id: (row.digest, row.embedded_by) for row in await self._execute(query)}

    async def rows(self, ids: Collection[str]) -> Sequence[sa.Row[Any]]:
        return (await self._execute(self._select().where(self._here, among(ids)))).all()

    async def upsert(self, new: Sequence[Entry], model: str, vectors: Mapping[str, Vector]) -> None:
        insert = self._insert(shelf=self._name)
        means_the_same = (entries.c.meaning_digest == insert.excluded.meaning_digest) & insert.excluded.vector.is_(None)
        changes = {
            name: insert.excluded[name]
            for name in ("source", "title", "text", "details", "card", "digest", "meaning_digest")
        }
        kept = {name: sa.case((means_the_same, entries.c[name]), else_=insert.excluded[name]) for name in _EMBEDDING}
        upsert = insert.on_conflict_do_update(
            constraint=entries.primary_key, set_=changes | kept, where=entries.c.digest != insert.excluded.digest
        )
        rows = [
            vars(entry)
            | {"digest": digest_of(pydantic_core.to_json(entry).decode()), "meaning_digest": digest_of(entry.meaning)}
            | {"embedded_by": model if entry.id in vectors else None}
            | {"vector": packed(vectors[entry.id]) if entry.id in vectors else None}
            for entry in new
        ]
        await self._execute(upsert, rows)

    async def delete(self, which: sa.ColumnElement[bool]) -> None:
        await self._execute(self._delete(self._here, which))


async def put(
    rt: Runtime, tx: TenantTransaction, shelf: str, new: Sequence[Entry], vectors: Mapping[str, Vector] | None = None
) -> None:
    """`vectors` are those that the caller already has, by id. A worker makes the others."""
    if new:
        await Versions(tx).raise_for(shelf)
        await Shelf(tx, shelf).upsert(new, rt.embedder.source, vectors or {})
        if len(vectors or {}) < len(new):
            tx.after_commit(lambda: rt.signals.announce(TO_EMBED))


async def remove(tx: TenantTransaction, shelf: str, ids: Collection[str]) -> None:
    if ids:
        await Versions(tx).raise_for(shelf)
        await Shelf(tx, shelf).delete(among(ids))


async def replace_source(rt: Runtime, tx: TenantTransaction, shelf: str, source: str, new: Sequence[Entry]) -> None:
    await Versions(tx).raise_for(shelf)
    await Shelf(tx, shelf).delete((entries.c.source == source) & ~among([entry.id for entry in new]))
    await put(rt, tx, shelf, new)
