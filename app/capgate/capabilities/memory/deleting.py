from contextlib import suppress

import sqlalchemy as sa

from capgate.capabilities.memory.erasing import erase
from capgate.capabilities.memory.repository import EXPIRED, Memories, no_such_memory, write
from capgate.capabilities.memory.schemas import MemoryId, is_an_id
from capgate.capabilities.memory.tables import memories
from capgate.infra.errors import NoSuchTenant
from capgate.infra.schema import Input, Output
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import summary
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant, locked

_BATCH = 500


class MemoryDeleteInput(Input):
    id: MemoryId
    """The memory to delete. This cannot be undone."""


class MemoryDeleteOutput(Output):
    id: str


async def _delete(run: Run, given: MemoryDeleteInput) -> Write[MemoryDeleteOutput]:
    async def apply(tx: LockedTenant) -> tuple[MemoryDeleteOutput, None]:
        # One that has expired or was undone is still in past jobs.
        present = (await Memories(tx).among([given.id])).get(given.id)
        if not (is_an_id(given.id) and await erase(run.rt, tx, given.id, present.text if present else None)):
            raise no_such_memory(given.id)
        await write(run.rt, tx, {given.id: None})
        return MemoryDeleteOutput(id=given.id), None

    return Write(apply)


async def drop_expired(rt: Runtime) -> None:
    async with rt.db.across_tenants() as connection:
        tenant_ids = (
            await connection.scalars(sa.select(memories.c.tenant_id).where(EXPIRED).distinct().limit(20))
        ).all()
    for tenant_id in tenant_ids:
        with suppress(NoSuchTenant):
            async with locked(rt.db, tenant_id) as tx:
                await write(rt, tx, dict.fromkeys(await Memories(tx).expired_ids(_BATCH)))


DELETE = Capability(
    name="memory.delete",
    summary="Forget a memory for good, and erase its text from past jobs and deliveries. Files and exports stay.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=MemoryDeleteInput,
    output=MemoryDeleteOutput,
    example={"id": "mem_0650f1c2a3b4c5d6e7f8091a2b3c4d"},
    run=_delete,
    summarise=lambda given, _: f"Delete the memory {summary.named(given.id)} for good.",
)
