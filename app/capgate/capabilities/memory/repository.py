from collections.abc import Collection, Mapping, Sequence

import sqlalchemy as sa

from capgate.capabilities.memory.schemas import SHELF, Memory
from capgate.capabilities.memory.tables import memories
from capgate.infra.errors import NotFound, StorageExceeded
from capgate.infra.postgres import Repository, any_of
from capgate.infra.text import shorten
from capgate.runtime.context import Runtime
from capgate.runtime.search import shelves
from capgate.runtime.search.embedder import Vector
from capgate.runtime.search.entry import Entry
from capgate.runtime.tenants.lock import LockedTenant

EXPIRED = memories.c.expires_at <= sa.func.clock_timestamp()
_LIVE = memories.c.expires_at.is_(None) | ~EXPIRED


def _among(ids: Collection[str]) -> sa.ColumnElement[bool]:
    return memories.c.id == any_of(ids)


def no_such_memory(memory_id: str) -> NotFound:
    return NotFound(f"There is no memory '{shorten(memory_id)}'.", hint="It may have expired or been deleted.")


class Memories(Repository):
    """No read of it gives one that has expired."""

    table = memories

    async def get(self, memory_id: str) -> Memory:
        if found := await self.among([memory_id]):
            return found[memory_id]
        raise no_such_memory(memory_id)

    async def among(self, ids: Collection[str]) -> dict[str, Memory]:
        return {
            row.id: Memory.model_validate(row) for row in await self._execute(self._select().where(_among(ids), _LIVE))
        }

    async def newest(self, limit: int, *, before: str | None = None, tags: Sequence[str] = ()) -> list[Memory]:
        query = self._select().where(_LIVE, memories.c.tags.contains(list(tags))).order_by(memories.c.id.desc())
        query = query.where(memories.c.id < before) if before else query
        return [Memory.model_validate(row) for row in await self._execute(query.limit(limit))]

    async def count(self) -> int:
        return int((await self._execute(self._select(sa.func.count()).where(_LIVE))).scalar_one())

    async def expired_ids(self, limit: int) -> Sequence[str]:
        return (await self._execute(self._select(memories.c.id).where(EXPIRED).limit(limit))).scalars().all()

    async def replace(self, ids: Collection[str], new: Sequence[Memory]) -> None:
        await self._execute(self._delete(_among(ids)))
        if new:
            await self._execute(self._insert(), [dict(each) for each in new])


async def write(
    rt: Runtime, tx: LockedTenant, states: Mapping[str, Memory | None], vectors: Mapping[str, Vector] | None = None
) -> None:
    """Make each of these ids hold that memory, or none, in the table and in the search alike."""
    kept, before = [each for each in states.values() if each], await Memories(tx).count()
    await Memories(tx).replace(states, kept)
    if (count := await Memories(tx).count()) > max(before, most := rt.settings.max_memories):
        raise StorageExceeded(
            f"That would make {count:,} memories, and a tenant can keep {most:,}.", hint="Delete some, or merge them."
        )
    await shelves.remove(tx, SHELF, [memory_id for memory_id, each in states.items() if each is None])
    entries = [Entry(id=each.id, text=each.text, card={"tags": each.tags}) for each in kept]
    await shelves.put(rt, tx, SHELF, entries, vectors)
