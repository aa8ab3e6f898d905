from capgate.infra.schema import Output
from capgate.runtime.audit.record import record
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.inverses import Inverses
from capgate.runtime.limits.repository import StorageUsed
from capgate.runtime.tenants.lock import locked
from capgate.runtime.tenants.schemas import Caller


class Purged(Output):
    freed_bytes: int


async def purge(rt: Runtime, caller: Caller) -> Purged:
    """Drop every feature's history, and with it the undo of the writes that made it."""
    async with locked(rt.db, caller.tenant.id) as tx:
        before = await StorageUsed(tx).bytes()
        for feature in rt.features:
            if feature.purge:
                await feature.purge(tx)
                await Inverses(tx).drop([capability.name for capability in feature.capabilities])
        await Inverses(tx).review_runs(rt)
        after = await StorageUsed(tx).bytes()
        await record(tx, "storage.purged", caller, before={"bytes": before}, after={"bytes": after})
    return Purged(freed_bytes=before - after)
