from capgate.infra.schema import Output
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.repository import Jobs
from capgate.runtime.limits.repository import StorageUsed
from capgate.runtime.tenants.lock import locked


class Purged(Output):
    freed_bytes: int


async def purge(rt: Runtime, tenant_id: str) -> Purged:
    """Drop every feature's history, and with it the undo of the writes that made it."""
    async with locked(rt.db, tenant_id) as tx:
        before = await StorageUsed(tx).bytes()
        for feature in rt.features:
            if feature.purge:
                await feature.purge(tx)
                await Jobs(tx).drop_inverses([capability.name for capability in feature.capabilities])
        return Purged(freed_bytes=before - await StorageUsed(tx).bytes())
