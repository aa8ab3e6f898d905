from itertools import islice

from pydantic import Field

from capgate.capabilities.fields import offset_in
from capgate.capabilities.memory.repository import Memories
from capgate.capabilities.memory.schemas import SHELF, Memory, Tags
from capgate.infra.postgres import TenantConnection
from capgate.infra.schema import Input, Output
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.run import Run
from capgate.runtime.search import service
from capgate.runtime.tenants.lock import LockedTenant


class MemorySearchInput(Input):
    query: str | None = Field(None, max_length=10_000)
    """What you want to know. Left out, all memories come, newest first."""
    tags: Tags | None = None
    """Only memories that have all of these."""
    cursor: str | None = Field(None, max_length=100)
    """The `next_cursor` of the page before."""
    limit: int = Field(20, ge=1, le=200)
    """The most to give."""


class MemorySearchOutput(Output):
    memories: list[Memory]
    """Best first."""
    next_cursor: str | None


async def ranked(rt: Runtime, tenant_id: str, given: MemorySearchInput) -> list[str] | None:
    """The ids from the cursor on, one more than a page holds. None without a query."""
    if not (query := (given.query or "").strip()):
        return None
    start, wanted = offset_in(given.cursor), set(given.tags or ())
    found = (hit.document for hit in await service.search(rt, tenant_id, SHELF, query))
    return list(islice((each.id for each in found if wanted <= set(each.card["tags"])), start, start + given.limit + 1))


async def page(db: TenantConnection, given: MemorySearchInput, ids: list[str] | None) -> MemorySearchOutput:
    if ids is None:
        newest = await Memories(db).newest(given.limit + 1, before=given.cursor, tags=given.tags or ())
        cursor = newest[given.limit - 1].id if len(newest) > given.limit else None
        return MemorySearchOutput(memories=newest[: given.limit], next_cursor=cursor)
    live = await Memories(db).among(ids[: given.limit])
    cursor = str(offset_in(given.cursor) + given.limit) if len(ids) > given.limit else None
    return MemorySearchOutput(memories=[live[each] for each in ids if each in live], next_cursor=cursor)


async def _search(run: Run, given: MemorySearchInput) -> Write[MemorySearchOutput]:
    ids = await ranked(run.rt, run.tenant_id, given)

    async def read(tx: LockedTenant) -> tuple[MemorySearchOutput, None]:
        # As the job ends, so that a deletion either comes before it, or finds its output to erase.
        return await page(tx, given, ids), None

    return Write(read)


SEARCH = Capability(
    name="memory.search",
    summary="Recall what was remembered earlier: search the saved facts, preferences and lessons, or list them.",
    effect=Effect.READ,
    long=False,
    unit=None,
    input=MemorySearchInput,
    output=MemorySearchOutput,
    example={"query": "which colours does the brand use?"},
    run=_search,
)
